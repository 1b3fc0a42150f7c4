"""Lists the images of a CSV of paths and labels, as people, spreadsheets and sites save one."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from randms.train_lib.data import pictures
from randms.train_lib.data.readers import label_studio, table_columns
from randms.train_lib.data.readers.class_names import class_name, means_unlabelled, twins
from randms.train_lib.data.readers.files import some
from randms.train_lib.data.readers.listing import Example, Listing
from randms.train_lib.data.readers.split_names import split_named
from randms.train_lib.data.readers.table_columns import Table
from randms.train_lib.data.readers.table_paths import direct_path, locate
from randms.train_lib.errors import UsageError

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 50
# These can be classes, as a grade or a symbol is, unless they are much rarer than any other.
_MAYBE_MISSING = {"None", "none", "na", "?", "-", "--"}

Rows = list[tuple[int, list[str]]]  # Each with the number of its first line.


def list_table(path: Path) -> Listing:
    """The table's rows. A relative path starts from the table's own folder."""
    table, examples, notes = _read(path)
    return Listing.of_files(path.parent, examples, table.header, notes)


def list_paths(path: Path) -> Listing:
    """Every file that the table names, whatever else it says of them."""
    with _reading(path) as text:
        table = _find_table(text, path.parent, table_columns.has_path)
        files = locate(table_columns.paths(table), None, path)
    rows = dict(zip(files, table.rows, strict=True))
    examples = (Example(file, "", cells=row) for file, row in rows.items())
    return Listing.of_files(path.parent, examples, table.header)


def read_plain(path: Path) -> tuple[Table, list[str] | None, str]:
    """A table that begins with its header, any splits that it has under another name than `split`,
    and its delimiter.
    """
    with _reading(path) as text:
        for delimiter in _DELIMITERS if path.suffix.lower() != ".json" else "":
            (_, header), *rows = _rows(text, delimiter) or [(1, ["path", "label"])]
            if table_columns.names_path_and_label(header):
                for kind in ("path", "label"):  # Neither may be in doubt.
                    table_columns.column(header, kind)
                found = _table(header, rows, delimiter) if rows else Table(header, [], [])
                return found, table_columns.unheaded_splits(found), delimiter
        raise ValueError("its first line must name the columns `path` and `label`")


def roboflow_tables(root: Path) -> list[Path]:
    """Roboflow exports a folder for each split, which holds the images and their table."""
    tables = [*root.glob("_classes.csv"), *root.glob("*/_classes.csv")]
    return sorted(t for t in tables if t.parent == root or split_named(t.parent.name))


def list_roboflow(root: Path) -> Listing:
    examples, notes = [], []
    for path in roboflow_tables(root):
        split = "train" if path.parent == root else split_named(path.parent.name)
        _, own, own_notes = _read(path)
        examples += [Example(example.path, example.label, split or "") for example in own]
        notes += own_notes
    return Listing.of_files(root, examples, notes=notes)


def _read(path: Path) -> tuple[Table, list[Example], list[str]]:
    with _reading(path) as text:
        table = _find_table(text, path.parent, table_columns.names_path)
        return table, *_examples(table, path)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[str]:
    """The table's text."""
    with refusing(path):
        text = path.read_text("utf-8-sig")
        yield label_studio.as_csv(text) if path.suffix.lower() == ".json" else text


@contextlib.contextmanager
def refusing(path: Path) -> Iterator[None]:
    """What goes wrong with a table is refused in its name."""
    try:
        yield
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


def _examples(table: Table, path: Path) -> tuple[list[Example], list[str]]:
    cells, labels, splits, notes = table_columns.read_columns(table)
    labels = [class_name(label) for label in labels]
    _check_labels(table, labels)
    files = locate(cells, splits, path)
    splits = splits or splits_of_folders(files, labels, path.parent)
    examples: dict[tuple[Path, str], Example] = {}
    unlabelled, repeated = [], []
    for line, example in zip(
        table.lines, map(Example, files, labels, splits, table.rows), strict=True
    ):
        if not example.label or means_unlabelled(example.label):
            unlabelled.append(f"line {line}")
        elif (first := examples.setdefault((example.path, example.split), example)) is not example:
            repeated.append(f"line {line}")
            if first.label != example.label:
                raise ValueError(
                    f"on line {line}, {first.path} is both {first.label!r} and {example.label!r}"
                )
    if not examples:
        raise ValueError("all its rows are unlabelled")
    for what, lines in {"have no label": unlabelled, "are repeated": repeated}.items():
        if lines:
            notes.append(
                f"Passing over the rows of {path} that {what}, {len(lines)} in all: {some(lines)}."
            )
    return list(examples.values()), notes


def splits_of_folders(files: Sequence[Path], labels: Sequence[str], root: Path) -> list[str]:
    """A table without a split column may still list the files of train/ and test/."""
    pairs = [(file.parts[:-1], label) for file, label in zip(files, labels, strict=True)]
    found = {}
    for folder, label in set(pairs):
        inside = folder[len(root.parts) :] if folder[: len(root.parts)] == root.parts else folder
        splits = (split_named(name) for name in reversed(inside) if name != label)
        found[folder, label] = next(filter(None, splits), None)
    if len(set(found.values()) - {None}) < 2 or "train" not in found.values():
        return ["train"] * len(files)
    if stray := [folder for (folder, _), split in found.items() if split is None]:
        raise ValueError(
            f"its paths lie in folders of splits, but {Path(*min(stray))} is in none. Add a "
            "`split` column"
        )
    return [found[pair] or "" for pair in pairs]


def _check_labels(table: Table, labels: Sequence[str]) -> None:
    counts = Counter(filter(None, labels))
    fewest = min((n for label, n in counts.items() if label not in _MAYBE_MISSING), default=0)
    for label in sorted(_MAYBE_MISSING & counts.keys()):
        if counts[label] < fewest / 2:
            raise ValueError(
                f"on line {table.lines[labels.index(label)]}, the label {label!r} looks like a "
                "missing one. Give the image a class, remove the row, or rename the class"
            )
    for first, second in twins(counts):
        if len(first) > 1 or len(second) > 1:  # A and a are two letters.
            raise ValueError(
                f"the labels {first!r} and {second!r} look like one class. Spell them alike, or "
                "rename one"
            )


def _find_table(text: str, folder: Path, will_do: Callable[[list[str]], bool]) -> Table:
    """Finds the delimiter and the header, above which a title may stand."""
    start = "".join(io.StringIO(text).readlines(2**16))
    tops = {delimiter: _rows(start, delimiter)[:_TITLE_ROWS] for delimiter in _DELIMITERS}
    for is_header in table_columns.names_path_and_label, will_do:
        for delimiter, top in tops.items():
            for position, (_, header) in enumerate(top):
                if is_header(header):
                    rows = _rows(text, delimiter)[position + 1 :]
                    return _table(header, [row for row in rows if row[1] != header], delimiter)
            if top and len(first := top[0][1]) == 2 and direct_path(first[0], folder).is_file():
                return _table(["path", "label"], _rows(text, delimiter), delimiter)
    if rows := _spaced(text):
        return _table(["path", "label"], rows, ",")
    raise ValueError(
        "it needs a header with the columns `path` and `label`, and optionally `split`. "
        f"It begins: {text.lstrip()[:80].partition(chr(10))[0]!r}"
    )


def _spaced(text: str) -> Rows:
    """A path, a space and a label on each line, as in ImageNet's lists. Either may hold spaces."""
    suffixes = "|".join(map(re.escape, pictures.SUFFIXES))
    pattern = re.compile(rf"(.+?(?:{suffixes}))(?:\s+(.*))?", re.IGNORECASE)
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    found = [(n, [*match.groups("")]) for n, line in lines if (match := pattern.fullmatch(line))]
    return found if len(found) == len(lines) else []


def _rows(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"on line {line}, a quote may not be closed ({error})") from None
    return rows


def _table(header: list[str], rows: Rows, delimiter: str) -> Table:
    if not rows:
        raise ValueError("it has no rows under its header")
    width = len(header)
    table = Table(header, [line for line, _ in rows], [(c + [""] * width)[:width] for _, c in rows])
    place = table_columns.column(header, "path")
    shapes = {_shape(row[place]) for row in table.rows}
    for line, cells in rows:
        for later in (text for cell in cells if "\n" in cell for text in cell.split("\n")[1:]):
            swallowed = later.split(delimiter)[place:] if delimiter in later else []
            if swallowed and (_shape(swallowed[0].strip(' "')) in shapes or len(rows) == 1):
                raise ValueError(
                    f"on line {line}, a quote is not closed, and swallows the rows after it. "
                    "Remove it, or put the cell in quotes and double the quote in it"
                )
        if any(cells[width:]):
            raise ValueError(
                f"on line {line}, there are more cells than headings. Put a cell with a comma in "
                "quotes"
            )
    return table


def _shape(cell: str) -> tuple[str, bool]:
    """What the paths or ids of one table have in common, and a line of a remark seldom has."""
    return Path(cell).suffix.lower(), bool(Path(cell).suffix or re.fullmatch(r"\S*\d\S*", cell))
