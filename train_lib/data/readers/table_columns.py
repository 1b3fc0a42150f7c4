"""Which columns of a table hold the path, the class and the split, and what they say."""

import ast
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from randms.train_lib.data.readers.split_names import SPLITS, find_split, split_named

# Headings from the likeliest down, without regard to case, spaces or punctuation.
_HEADINGS = {
    "path": [
        "path",
        r"(image|img|photo|file)?(path|file|name|filename|filepath)s?|images?|img|photo",
        r"(image|img|file)?(path(abs|rel)|(abs|rel)path)",
        r"(image|img|photo|file)(id|index)s?",
        r"ids?|idcode",
        r"(image|img|file)?url",
    ],
    "label": [
        "label",
        r"(label|class|category)(name)?|labels|target|choices?",
        r"(label|class|category)(id|index)|diagnosis|dx|breed|species",
    ],
    "split": ["split", r"subset|partition|(data|dataset)split|split(name|type)|traintest(split)?"],
}
_MISSING = re.compile(r"#(N/A|[A-Z/0]+[!?])|NA|N/A|n/a|<NA>|NaN|nan|NAN|NULL|null|\\N")
_TRUTH = {"1": True, "1.0": True, "1,0": True, "true": True, "yes": True}
_TRUTH |= {"0": False, "0.0": False, "0,0": False, "false": False, "no": False}


class Table(NamedTuple):
    header: list[str]
    lines: list[int]
    rows: list[list[str]]  # Each as wide as the header.

    def column(self, place: int) -> list[str]:
        return [row[place] for row in self.rows]


def heading(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def is_missing(cell: str) -> bool:
    return not cell or bool(_MISSING.fullmatch(cell))


def names_path_and_label(header: Sequence[str]) -> bool:
    return bool(_places(header, "path") and _places(header, "label"))


def names_path(header: Sequence[str]) -> bool:
    return has_path(header) and sum(map(bool, header)) > 1


def has_path(header: Sequence[str]) -> bool:
    return bool(_places(header, "path"))


def column(header: Sequence[str], kind: str) -> int:
    return _one(header, kind, _places(header, kind))


def has(header: Sequence[str], kind: str) -> bool:
    return bool(_places(header, kind))


def paths(table: Table) -> list[str]:
    return _cells(table, column(table.header, "path"), "path")


def read_columns(table: Table) -> tuple[list[str], list[str], list[str] | None, list[str]]:
    """Each row's path, label and split, if the table gives one, and any notes for the user.

    An image that has no label yet gets "".
    """
    path, labelled = column(table.header, "path"), _places(table.header, "label")
    rest = [i for i, name in enumerate(table.header) if name and i != path and i not in labelled]
    divided = _split_columns(table, rest, bool(labelled))
    if len({tuple(splits) for splits in divided.values()}) > 1:
        _one(table.header, "split", list(divided))
    splits = next(iter(divided.values()), None)
    rest = [place for place in rest if place not in divided and any(table.column(place))]
    files = paths(table)
    if labelled or len(rest) == 1:
        cells = _cells(table, _one(table.header, "label", labelled or rest), "label")
        labels = [*map(_unlisted, table.lines, cells)]
        notes = [] if labelled else [f"Taking the column {table.header[rest[0]]!r} as the label."]
        return files, labels, splits, notes
    labels, notes = _one_hot(table, rest)
    return files, labels, splits, notes


def unheaded_splits(table: Table) -> list[str] | None:
    if has(table.header, "split") or not table.rows:
        return None
    rest = {*range(len(table.header))} - {column(table.header, x) for x in ("path", "label")}
    return next(iter(_split_columns(table, sorted(rest), labelled=True).values()), None)


def _places(header: Sequence[str], column: str) -> list[int]:
    for pattern in _HEADINGS.get(column, [column]):
        if places := [i for i, name in enumerate(header) if re.fullmatch(pattern, heading(name))]:
            return places
    return []


def _one(header: Sequence[str], column: str, places: Sequence[int]) -> int:
    if len(places) > 1:
        rivals = " and ".join(repr(header[i]) for i in places)
        raise ValueError(f"{rivals} could each be the {column}. Name just one `{column}`")
    return places[0]


def _cells(table: Table, place: int, column: str) -> list[str]:
    cells = table.column(place)
    for line, cell in zip(table.lines, cells, strict=True):
        if is_missing(cell) and (cell or column != "label"):
            fault = f"{cell}, which stands for a missing one" if cell else "missing"
            raise ValueError(f"on line {line}, the {column} is {fault}")
        if re.search(r"[\x00-\x1f]", cell):
            raise ValueError(
                f"on line {line}, the {column} {cell[:80]!r} holds a control character"
            )
    return [re.sub(r"^'(?=[=+\-@])", "", cell) for cell in cells]  # As `predict` escapes a formula.


def _unlisted(line: int, cell: str) -> str:
    """Labelling tools write an image's labels as a list, or as `{"choices": [...]}`."""
    try:
        value = ast.literal_eval(cell) if cell.startswith(("[", "{")) else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
    labels = value.get("choices") if isinstance(value, dict) else value
    if not isinstance(labels, list):
        return cell
    if len(labels) > 1:
        several = " and ".join(map(repr, labels))
        raise ValueError(f"on line {line}, the image has {several}, and needs exactly one class")
    return str(*labels).strip()


def _one_hot(table: Table, places: Sequence[int]) -> tuple[list[str], list[str]]:
    """The heading of the one column of ones and zeros that each row marks."""
    classes = [i for i in places if {cell.lower() for cell in table.column(i)} <= {*_TRUTH, ""}]
    if len(classes) < 2:
        raise ValueError(
            f"it needs a `label` column, or a column of 0 and 1 for each class. It has: "
            f"{', '.join(table.header)}"
        )
    labels = []
    for line, row in zip(table.lines, table.rows, strict=True):
        marked = [table.header[i] for i in classes if _TRUTH.get(row[i].lower())]
        labels.append(_unlisted(line, repr(marked)))
    for place in sorted({*places} - {*classes}):
        _refuse_spoilt_class(table, place, labels)
    unused = ", ".join(sorted({table.header[i] for i in classes} - set(labels)))
    return labels, [f"Passing over columns that no row marks: {unused}."] if unused else []


def _refuse_spoilt_class(table: Table, place: int, labels: Sequence[str]) -> None:
    """A column mostly of zeros and ones, whose ones are in rows of no other class, is a class."""
    cells = table.column(place)
    marks = [_TRUTH.get(cell.lower() or "0") for cell in cells]
    is_class = not all(labels) and not any(itertools.compress(marks, labels))
    if is_class and marks.count(None) < len(marks) / 2:
        row = marks.index(None)
        raise ValueError(
            f"on line {table.lines[row]}, the column {table.header[place]!r} has "
            f"{cells[row][:80]!r}, where a class's column needs 0 or 1"
        )


def _split_columns(table: Table, places: Sequence[int], labelled: bool) -> dict[int, list[str]]:
    """The splits by the column that is headed so, or else by any whose cells name splits."""
    if headed := [place for place in _places(table.header, "split") if any(table.column(place))]:
        return {place: _splits(table, place) for place in headed}
    found = {}
    for place in places:
        cells = table.column(place)
        kinds = {cell: find_split(cell)[0] for cell in set(cells) - {""}}
        named = [kinds[cell] for cell in cells if cell and kinds[cell]]
        # Not ids such as Train_7, a column of "valid" and "invalid", or a lone remark.
        if (
            len(kinds) <= 8
            and len(named) > max(1, sum(map(bool, cells)) / 2)
            and set(named) not in ({"train"}, {"validation"})
        ):
            found[place] = _splits(table, place)
        elif flagged := _flagged_split(table.header[place], cells, labelled):
            found[place] = flagged
    return found


def _splits(table: Table, place: int) -> list[str]:
    cells = _cells(table, place, "split")
    splits = {cell: find_split(cell)[0] or "" for cell in set(cells)}
    for line, cell in zip(table.lines, cells, strict=True):
        if not splits[cell]:
            raise ValueError(
                f"on line {line}, the split {cell!r} is none of {', '.join(SPLITS)}. If the column "
                f"{table.header[place]!r} holds no split, rename it"
            )
    return [splits[cell] for cell in cells]


def _flagged_split(name: str, cells: Sequence[str], labelled: bool) -> list[str] | None:
    """The splits by a column of yes and no such as `is_valid`. A bare `train` may be a class."""
    bare = heading(name).removeprefix("is")
    split = split_named(bare)
    if not split or not (labelled or bare != heading(name)) or bare == heading(name) == "valid":
        return None
    if not all(cell.lower() in _TRUTH for cell in cells):
        return None
    other = "test" if split == "train" else "train"
    splits = [split if _TRUTH[cell.lower()] else other for cell in cells]
    return splits if len(set(splits)) > 1 else None
