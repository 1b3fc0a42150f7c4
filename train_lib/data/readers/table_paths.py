"""Finds the files that a table's cells mean: paths, or names and ids as Kaggle gives them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from randms.train_lib.data import pictures
from randms.train_lib.data.readers.files import walk
from randms.train_lib.data.readers.masks import MASK_WORD
from randms.train_lib.data.readers.split_names import find_split

SEARCH_DEPTH = 3  # Folders below the table's.
MAX_NAMED = 5  # More missing files than this have one cause.


def direct_path(cell: str, folder: Path) -> Path:
    return folder / cell.replace("\\", "/")


def locate(cells: Sequence[str], splits: Sequence[str] | None, table: Path) -> list[Path]:
    """Each cell's file. What is not at its path is looked for in the folders beside the table."""
    files = [direct_path(cell, table.parent) for cell in cells]
    missing = [row for row, file in enumerate(files) if not file.is_file()]
    ids = [row for row in missing if files[row].suffix.lower() not in pictures.SUFFIXES]
    if sought := missing if len(missing) == len(files) else ids:
        own_split = find_split(table.stem)[0] or "train"
        wanted = [splits[row] if splits else own_split for row in sought]
        found = _search([cells[row] for row in sought], wanted, table.parent)
        for row, file in zip(sought, found, strict=True):
            files[row] = file or files[row]
        missing = [row for row in missing if not files[row].is_file()]
    if len(missing) > MAX_NAMED or len(missing) == len(files):
        raise ValueError(
            f"{len(missing)} of its {len(files)} images are missing, the first at "
            f"{files[missing[0]]}. A path starts from the table's folder, {table.parent}"
        )
    return files


def _search(cells: Sequence[str], splits: Sequence[str], root: Path) -> list[Path | None]:
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in walk(root, SEARCH_DEPTH):
        if path.suffix.lower() in pictures.SUFFIXES:
            by_name[path.name].append(path)
            by_name[path.stem].append(path)

    def matches(cell: str) -> list[Path]:
        *folders, name = direct_path(cell, Path()).parts or ("",)
        name = name if name in by_name else re.sub(r"^(\d+)\.0$", r"\1", name)  # From pandas.
        return [
            p for p in by_name.get(name, []) if list(p.parts[-1 - len(folders) : -1]) == folders
        ]

    def folders(path: Path) -> tuple[str, ...]:
        return path.parts[len(root.parts) : -1]

    options = [matches(cell) for cell in cells]
    if max(map(len, options)) > 1:  # Such as masks/7.png beside images/7.png.
        options = [
            [path for path in paths if not MASK_WORD.search("/".join(folders(path)))] or paths
            for paths in options
        ]
    if max(map(len, options)) > 1:  # Such as test/7.jpg beside train/7.jpg.
        places = {folders(path) for paths in options for path in paths}
        kinds = {place: {find_split(name)[0] for name in place} - {None} for place in places}
        present = set().union(*kinds.values())
        options = [
            [p for p in paths if kinds[folders(p)] <= {split if split in present else "train"}]
            for paths, split in zip(options, splits, strict=True)
        ]
    for cell, paths in zip(cells, options, strict=True):
        if len(paths) > 1:
            raise ValueError(f"{cell!r} could be {paths[0]} or {paths[1]}. Give whole paths")
    return [paths[0] if paths else None for paths in options]
