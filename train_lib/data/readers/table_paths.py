"""Finds the files that a table's cells mean: paths, or names and ids as Kaggle gives them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from randms.train_lib.data import pictures
from randms.train_lib.data.readers import label_studio
from randms.train_lib.data.readers.class_names import class_name
from randms.train_lib.data.readers.files import walk
from randms.train_lib.data.readers.masks import MASK_WORD
from randms.train_lib.data.readers.split_names import find_split

SEARCH_DEPTH = 3  # Folders below the table's.
MAX_NAMED = 5  # More missing files than this have one cause.


def direct_path(cell: str, folder: Path) -> Path:
    """macOS and other systems spell an accented letter in different ways, even within one path."""
    path = folder / cell.replace("\\", "/")
    if str(path).isascii() or path.exists():
        return path
    found = Path()
    for part in path.parts:
        spellings = (found / unicodedata.normalize(form, part) for form in ("NFC", "NFD"))
        found = next(filter(Path.exists, spellings), found / part)
    return found


def locate(cells: Sequence[str], splits: Sequence[str] | None, table: Path) -> list[Path]:
    """Each cell's file. What is not at its path is looked for in the folders beside the table."""
    served = [*map(label_studio.local_path, cells)]
    cells = [path or cell for path, cell in zip(served, cells, strict=True)]
    files = [direct_path(cell, table.parent) for cell in cells]
    missing = [row for row, file in enumerate(files) if not file.is_file()]
    ids = [row for row in missing if files[row].suffix.lower() not in pictures.SUFFIXES]
    if sought := missing if len(missing) == len(files) or any(served) else ids:
        are_elsewhere = any(served) or bool(re.match(r"/|\w+:[/\\]", cells[sought[0]]))
        own_split = find_split(table.stem)[0] or "train"
        wanted = [splits[row] if splits else own_split for row in sought]
        found = _search([cells[row] for row in sought], wanted, table.parent, are_elsewhere)
        for row, file in zip(sought, found, strict=True):
            files[row] = file or files[row]
        missing = [row for row in missing if not files[row].is_file()]
    if len(missing) > MAX_NAMED or len(missing) == len(files):
        raise ValueError(
            f"{len(missing)} of its {len(files)} images are missing, the first at "
            f"{files[missing[0]]}. A path starts from the table's folder, {table.parent}"
        )
    return files


def _search(
    cells: Sequence[str], splits: Sequence[str], root: Path, are_elsewhere: bool
) -> list[Path | None]:
    """`are_elsewhere` says that the cells start from a folder of another machine or program."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in walk(root, SEARCH_DEPTH):
        if path.suffix.lower() in pictures.SUFFIXES:
            for name in {path.name, path.stem, label_studio.uploaded_as(path.name)}:
                by_name[class_name(name)].append(path)

    def matches(cell: str) -> list[Path]:
        """The files that end as the cell does, or else as the most of it that any file does."""
        *folders, name = Path(class_name(cell).replace("\\", "/")).parts or ("",)
        from_pandas = re.sub(r"^(\d+)\.0$", r"\1", name)
        forms = filter(by_name.__contains__, (name, from_pandas, label_studio.uploaded_as(name)))
        found = by_name.get(next(forms, name), [])
        for start in range(len(folders) + 1 if are_elsewhere else 1):
            ending = class_name("/".join(["", *folders[start:], ""]))
            if paths := [
                p for p in found if class_name(f"/{p.parent.as_posix()}/").endswith(ending)
            ]:
                return paths
        return []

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
