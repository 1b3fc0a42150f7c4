"""Lists a folder of class folders, with or without a level of splits above them."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from randms.train_lib.data.decoding import is_picture
from randms.train_lib.data.readers.listing import Example, split_named
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
# Camera raw files pass for TIFFs, of which only a thumbnail would be read.
_RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"}
_LAYOUT = "Expected a folder for each class, or train/, val/ and test/ that hold such folders."

Parts = tuple[str, ...]


def find_pictures(folder: Path) -> list[Path]:
    """The pictures at any depth, in order of name, but for hidden ones. Links are followed."""
    found: list[Path] = []
    others: list[Path] = []
    for path in walk(folder):
        picture = path.suffix.lower() not in _RAW_SUFFIXES and is_picture(path)
        (found if picture else others).append(path)
    if others:
        logger.info("Passing over what is not an image: %s.", _some(others))
    return found


def walk(folder: Path) -> list[Path]:
    """Every file at any depth, but for hidden ones."""
    try:
        return list(_walk(folder, frozenset()))
    except OSError as error:
        raise UsageError(f"Cannot list {error.filename}: {error.strerror}.") from None


def list_folder(root: Path) -> list[Example]:
    """Every picture under `root`, with the class and the split that its folders give it."""
    depth = len(root.parts)
    files = {path.parts[depth:]: path for path in find_pictures(root)}
    if not files:
        raise UsageError(f"There are no images in {root}. {_LAYOUT}")
    while len({parts[0] for parts in files}) == 1 and _is_wrapper(list(files)):
        files = {parts[1:]: path for parts, path in files.items()}

    tops = {parts[0] for parts in files if len(parts) > 1}
    # A folder named "train" with nothing but pictures in it is a class of vehicles.
    splits = {parts[0] for parts in files if len(parts) > 2 and split_named(parts[0])}
    others = sorted(top for top in tops if not split_named(top))
    if splits and others and not any(split_named(top) for top in tops - {min(splits)}):
        raise UsageError(
            f"{root} has {min(splits)}/ beside {others[0]}/, so it could be a split or a class. "
            "For a split, move the other folders away; for a class, flatten or rename it."
        )

    examples, unlabelled = [], []
    for parts, path in files.items():
        split = split_named(parts[0]) if splits else "train"
        if splits:
            parts = parts[2:] if len(parts) > 3 and parts[0] == parts[1] else parts[1:]
        if split and len(parts) > 1:
            examples.append(Example(path, parts[0], split))
        else:
            unlabelled.append(path)
    if not examples or not (splits or others):
        raise UsageError(f"The images in {root} have no classes. {_LAYOUT} Or give a CSV.")
    if unlabelled:
        logger.warning("Passing over images outside the class folders: %s.", _some(unlabelled))
    return examples


def _is_wrapper(files: Sequence[Parts]) -> bool:
    """Whether the one folder at the top is just what unpacking an archive leaves."""
    return all(len(parts) > 2 for parts in files) and not split_named(files[0][0])


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, ancestors | {real})
        else:
            yield folder / entry.name


def _some(paths: Sequence[Path]) -> str:
    return f"{paths[0]} and {len(paths) - 1} more" if len(paths) > 1 else str(paths[0])
