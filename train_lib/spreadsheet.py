"""CSV in which a user's text stays text."""

import csv
import io
import itertools
import re
import sys
from collections.abc import Iterable

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def as_text(cell: str) -> str:
    """`cell`, after an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def csv_line(cells: Iterable[object]) -> str:
    """One row, ending in a line feed."""
    # The writer quotes just those line breaks that its own terminator, CR LF, is made of.
    csv.writer(line := io.StringIO()).writerow(as_text(str(cell)) for cell in cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def print_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """In UTF-8, with each row as soon as it is known, and fractions to six places."""
    for row in itertools.chain([header], rows):
        cells = (f"{cell:.6f}" if isinstance(cell, float) else cell for cell in row)
        sys.stdout.buffer.write(csv_line(cells).encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
