"""`labels.csv`: every decision, on disk before it counts. A spreadsheet may change it meanwhile."""

import contextlib
import csv
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import filelock

from randms.train_lib import outputs
from randms.train_lib.cache import stamp
from randms.train_lib.data.readers import table, table_columns
from randms.train_lib.data.readers.class_names import class_name, means_unlabelled
from randms.train_lib.data.readers.split_names import split_named
from randms.train_lib.data.readers.table_paths import direct_path, locate
from randms.train_lib.errors import UsageError

# How a row came about. One that another program wrote has no origin.
CHOSEN, CONFIRMED, RANDOM, FOLDER = "chosen", "confirmed", "random", "folder"
SKIPPED, NONE_OF_THEM = "skipped", "none of them"  # These have no label.
_ORIGINS = ("", CHOSEN, CONFIRMED, RANDOM, FOLDER, SKIPPED, NONE_OF_THEM)
DIGEST = "h[0-9a-f]{16}"


class Entry(NamedTuple):
    label: str
    split: str = "train"
    origin: str = ""
    digest: str = ""
    cells: tuple[str, ...] = ()  # The whole row as it was read, with any columns of the user's.

    @property
    def has_class(self) -> bool:
        """To be of none of the classes counts as one."""
        return bool(self.label) or self.origin == NONE_OF_THEM


Changes = Mapping[Path, Entry | None]  # None removes a row.
_NEEDED, _OURS = ("path", "label"), Entry._fields[:-1]


class LabelsFile:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.entries: dict[Path, Entry] = {}  # The oldest first.
        self._header, self._delimiter = ["path", *_OURS], ","
        self._places = [*range(len(self._header))]
        self._version: object = None
        self._lines: dict[tuple[Path, Entry], str] = {}
        self._lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(f"Another page is labelling into {path}.") from None
        except OSError as error:
            raise UsageError(f"Cannot write beside {path}: {error.strerror}.") from None
        try:
            self.refresh()
        except UsageError:
            self.close()
            raise

    def close(self) -> None:
        self._lock.release()

    def refresh(self) -> bool:
        """Reads it again if another program has changed it, and says whether one had."""
        if not self.path.exists() or (version := stamp(self.path)) == self._version:
            return False  # If it has been removed, the next change writes all of it again.
        (own, _, rows), splits, delimiter = table.read_plain(self.path)
        names, labels = ([row[table_columns.column(own, x)] for row in rows] for x in _NEEDED)
        labels = [*map(_label, labels)]
        files = self._located(names, splits)
        if not splits and not table_columns.has(own, "split"):
            with table.refusing(self.path):
                splits = table.splits_of_folders(files, labels, self.path.parent)

        # A column of ids stays as it is, since ours holds whole paths.
        are_paths = files == [direct_path(name, self.path.parent) for name in names]
        added = [] if are_paths or "path" in map(table_columns.heading, own) else ["path"]
        header = [*own, *added, *(name for name in _OURS if not table_columns.has(own, name))]
        places = [table_columns.column(header, name) for name in ("path", *_OURS)]
        entries = {}
        for number, row in enumerate(rows):
            cells = (*row, *[""] * (len(header) - len(row)))
            split, origin, digest = (cells[place] for place in places[2:])
            if (path := Path(os.path.abspath(files[number]))) in entries:  # noqa: PTH100
                raise UsageError(f"{self.path} has two rows for {names[number]}. Remove one.")
            if origin not in _ORIGINS or not re.fullmatch(f"(?:{DIGEST})?", digest):
                column = "digest" if origin in _ORIGINS else "origin"
                raise UsageError(
                    f"The page needs the column `{column}`, and {self.path} has other values in "
                    f"it, as for {names[number]}. Rename that column."
                )
            split = split_named(split) or split or (splits[number] if splits else "train")
            entries[path] = Entry(labels[number], split, origin, digest, cells)
        self.entries, self._version, self._lines = entries, version, {}
        self._header, self._delimiter, self._places = header, delimiter, places
        return True

    def change(self, changes: Changes) -> Changes:
        """Writes them all, or raises and changes nothing. Gives the changes that undo them."""
        self.refresh()
        undo = {path: self.entries.get(path) for path in changes}
        entries = {path: entry for path, entry in {**self.entries, **changes}.items() if entry}
        try:
            outputs.write_whole(self.path.resolve(), self.text(entries, self.path.parent).encode())
        except (OSError, UnicodeEncodeError) as error:
            cause = getattr(error, "strerror", None) or "a file's name is not UTF-8"
            raise UsageError(f"Cannot write {self.path}: {cause}. It is as it was.") from None
        self.entries, self._version = entries, stamp(self.path)
        return undo

    def text(self, entries: Mapping[Path, Entry], folder: Path) -> str:
        """As a table in `folder`. Its first character tells Excel that it is UTF-8."""
        known = self._lines if folder == self.path.parent else {}
        for row in entries.items():
            if row not in known:
                known[row] = self._line(self._cells(*row, folder))
        return "".join(
            ["\ufeff", self._line(self._header), *map(known.__getitem__, entries.items())]
        )

    def _located(self, names: list[str], splits: list[str] | None) -> list[Path]:
        """As training finds them. The rows of photos that are missing are kept."""
        with contextlib.suppress(ValueError):
            return locate(names, splits, self.path) if names else []
        return [direct_path(name, self.path.parent) for name in names]

    def _cells(self, path: Path, entry: Entry, folder: Path) -> list[str]:
        cells = [*entry.cells, *[""] * (len(self._header) - len(entry.cells))]
        name = Path(os.path.relpath(path, folder)).as_posix()
        name = name if name[0].isalnum() or name[0] == "." else f"./{name}"  # Never a formula.
        for place, cell in zip(self._places, (name, *entry[:-1]), strict=True):
            cells[place] = cell
        return cells

    def _line(self, cells: list[str]) -> str:
        csv.writer(line := io.StringIO(), delimiter=self._delimiter).writerow(cells)
        return line.getvalue()


def _label(cell: str) -> str:
    """As training reads it."""
    return "" if table_columns.is_missing(cell) or means_unlabelled(cell) else class_name(cell)
