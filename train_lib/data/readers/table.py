"""Lists the images of a CSV of paths and labels, as people and spreadsheets save one."""

import csv
import io
import re
import unicodedata
from pathlib import Path

from randms.train_lib.data.readers.listing import SPLITS, Example, class_name, split_named
from randms.train_lib.errors import UsageError

# The headings of each column, without regard to case, spaces or punctuation.
_HEADINGS = {
    "path": r"(image|img|photo|file)?(path|file|name|filename|filepath)s?|images?|img|photo",
    "label": r"(label|class|category)(name)?|labels|target",
    "split": r"split|subset|set|dataset",
}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")

Rows = list[tuple[int, list[str]]]  # Each with its line number.


def list_table(path: Path) -> list[Example]:
    """The table's rows. A relative path starts from the table's own folder."""
    try:
        columns, width, rows = _find_table(path.read_text("utf-8-sig"), path.parent)
        examples: dict[tuple[Path, str], Example] = {}
        for line, cells in rows:
            try:
                example = _example(cells, columns, width, path.parent)
                first = examples.setdefault((example.path, example.split), example)
                if first.label != example.label:
                    raise ValueError(f"{first.path} is both {first.label!r} and {example.label!r}")
            except ValueError as error:
                raise ValueError(f"on line {line}, {error}") from None
        if not examples:
            raise ValueError("it has no rows under its header")
        _check_spellings({example.label for example in examples.values()})
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (OSError, ValueError, csv.Error) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    return list(examples.values())


def _find_table(text: str, folder: Path) -> tuple[dict[str, int], int, Rows]:
    """Where each column is, how many there are, and the rows under the header."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        rows = [(line, cells) for line, cells in rows if any(cells)]
        for position, (_, header) in enumerate(rows[:50]):  # A title may come first.
            columns = _columns(header)
            if {"path", "label"} <= set(columns):
                return columns, len(header), [r for r in rows[position + 1 :] if r[1] != header]
        if rows and len(first := rows[0][1]) == 2 and _locate(first[0], folder).is_file():
            return {"path": 0, "label": 1}, 2, rows
    raise ValueError(
        "it needs a header with the columns `path` and `label`, and optionally `split`. "
        f"It begins: {text.lstrip()[:80].partition(chr(10))[0]!r}"
    )


def _columns(header: list[str]) -> dict[str, int]:
    words = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
    found = {}
    for column, pattern in _HEADINGS.items():
        exact = [i for i, word in enumerate(words) if word == column]
        found[column] = exact or [i for i, word in enumerate(words) if re.fullmatch(pattern, word)]
    for column, places in found.items():
        if len(places) > 1 and found["path"] and found["label"]:
            rivals = " and ".join(repr(header[i]) for i in places)
            raise ValueError(f"{rivals} could each be the {column}. Name just one `{column}`")
    return {column: places[0] for column, places in found.items() if places}


def _example(cells: list[str], columns: dict[str, int], width: int, folder: Path) -> Example:
    if any(cells[width:]):
        raise ValueError("there are more cells than headings. Put a cell with a comma in quotes")
    values = {}
    for column, place in columns.items():
        cell = cells[place] if place < len(cells) else ""
        if not cell or _SPREADSHEET_ERROR.fullmatch(cell):
            raise ValueError(f"the {column} is {cell or 'missing'}")
        if re.search(r"[\x00-\x1f]", cell):
            raise ValueError(f"the {column} {cell!r} holds a control character")
        values[column] = re.sub(r"^'(?=[=+\-@])", "", cell)  # As `predict` escapes a formula.
    split = split_named(values.get("split", "train"))
    if split is None:
        raise ValueError(f"the split {values['split']!r} is none of {', '.join(SPLITS)}")
    return Example(_locate(values["path"], folder), class_name(values["label"]), split)


def _locate(cell: str, folder: Path) -> Path:
    return folder / cell.replace("\\", "/")


def _check_spellings(labels: set[str]) -> None:
    """Refuses labels that are likely one class, as Cat and cat or 1 and 1.0. A and a are two."""
    seen: dict[object, str] = {}
    for label in sorted(labels):
        if re.fullmatch(r"\d+(\.0*)?", label):
            key: object = int(label.partition(".")[0])
        elif len(label) > 1:
            key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        else:
            key = label
        if seen.setdefault(key, label) != label:
            raise ValueError(
                f"the labels {seen[key]!r} and {label!r} look like one class. Spell them alike, "
                "or rename one"
            )
