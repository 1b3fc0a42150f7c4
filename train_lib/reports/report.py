"""A folder's report: the page, and its table in three more formats."""

import logging
import re
from pathlib import Path

from randms.train_lib import outputs
from randms.train_lib.reports import formats, page
from randms.train_lib.reports.table import Table
from randms.train_lib.runs.plan import read_runs

logger = logging.getLogger(__name__)

OURS = re.compile(  # How each of the four files begins.
    rb"(% )?Final .*accuracy.* \(%\) on .* images: mean|method,data,scored_on,accuracy,spread,"
    rb"|\s*<!doctype html>(?s:.{0,1000}) \xc2\xb7 randms</title>"
)


def write_report(folder: Path, *, images: bool = True, baseline: str | None = None) -> str:
    """Writes `report.html`, `.md`, `.csv` and `.tex` in `folder`, and returns the Markdown."""
    runs = read_runs(folder)
    table = Table(runs, baseline)
    texts = {
        "html": page.render(folder, runs, table, images=images),
        "md": f"{table.caption}\n\n{formats.markdown(formats.rows(table))}",
        "csv": formats.long_csv(table),
        "tex": f"% {formats.one_line(table.caption)}\n{formats.latex(formats.rows(table))}",
    }
    paths = [
        outputs.write_beside_theirs(
            folder / f"report.{suffix}", text.encode(errors="replace"), OURS.match
        )
        for suffix, text in texts.items()
    ]
    logger.info("The report is %s.", paths[0])
    return texts["md"]
