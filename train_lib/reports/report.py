"""A folder's report: the page, and its table in three more formats."""

import logging
import re
from pathlib import Path
from typing import Any

from randms.train_lib import outputs
from randms.train_lib.reports import formats, page
from randms.train_lib.reports.table import Table
from randms.train_lib.runs.plan import read_runs

logger = logging.getLogger(__name__)

OURS = re.compile(  # How each of the four files begins.
    rb"(% )?Final .* \(%\) on .* images: mean|method,data,scored_on,accuracy,spread,"
    rb"|\s*<!doctype html>(?s:.{0,1000}) \xc2\xb7 randms</title>"
)


def write_page(folder: Path, *, images: bool) -> Path:
    """A first `report.html` for a run, at no cost worth noticing."""
    runs = read_runs(folder)
    text = page.render(folder, runs, Table(runs), images=images, thorough=False)
    return _write(folder, "html", text)


def write_report(folder: Path, *, images: bool = True, **options: Any) -> str:
    """Writes `report.html`, `.md`, `.csv` and `.tex` in `folder`, and returns the Markdown.

    `options` are those of `Table`.
    """
    runs = read_runs(folder)
    table = Table(runs, **options)
    texts = {
        "html": page.render(folder, runs, table, images=images),
        "md": formats.captioned(table),
        "csv": formats.long_csv(table),
        "tex": formats.latex(table),
    }
    paths = [_write(folder, suffix, text) for suffix, text in texts.items()]
    logger.info("The report is %s.", paths[0])
    return texts["md"]


def _write(folder: Path, suffix: str, text: str) -> Path:
    content = text.encode(errors="replace")
    return outputs.write_beside_theirs(folder / f"report.{suffix}", content, OURS.match)
