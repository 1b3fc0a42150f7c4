"""A folder's report: the page, and its table in three more formats."""

import logging
from pathlib import Path

from randms.train_lib import outputs
from randms.train_lib.reports import formats, page
from randms.train_lib.reports.runs import read_runs
from randms.train_lib.reports.table import Table

logger = logging.getLogger(__name__)


def write_report(folder: Path, *, images: bool = True) -> str:
    """Writes `report.html`, `.md`, `.csv` and `.tex` in `folder`, and returns the Markdown."""
    runs = read_runs(folder)
    table = Table(runs)
    texts = {
        "html": page.render(folder, runs, table, images=images),
        "md": f"{table.caption}\n\n{formats.markdown(formats.rows(table))}",
        "csv": formats.long_csv(table),
        "tex": f"% {table.caption}\n{formats.latex(formats.rows(table))}",
    }
    for suffix, text in texts.items():
        outputs.write_whole(folder / f"report.{suffix}", text.encode(errors="replace"))
    logger.info("The report is %s.", folder / "report.html")
    return texts["md"]
