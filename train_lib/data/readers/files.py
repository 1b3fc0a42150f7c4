"""The files and pictures under a folder, without what is hidden or what randms wrote."""

import hashlib
import logging
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from randms.train_lib import outputs
from randms.train_lib.cache import cache_dir, stamp
from randms.train_lib.data import limits, pictures
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

# Camera raw files pass for TIFFs, of which only a thumbnail would be read.
RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"}

_SYSTEM_FOLDERS = {  # In lower case: what systems and network drives keep beside a user's folders.
    *("__macosx", "@eadir", "@__thumb", "lost+found", "system volume information", "__pycache__"),
    *("$recycle.bin", "recycler", "#recycle", "@recycle", "#snapshot", "@recently-snapshot"),
}
_OUR_MARKERS = {"config.json", "sweep.json", "model.json"}  # Of a run, a sweep and an export.


def find_pictures(folder: Path) -> list[Path]:
    """The pictures at any depth, in order of name, but for hidden ones. Links are followed."""
    found, others = sort_out(walk(folder))
    if others:
        logger.info("Passing over what is not an image: %s.", some(others))
    return found


def pictures_in(paths: Iterable[str | Path]) -> list[Path]:
    """The files among `paths`, and the pictures in the folders among them."""
    files = []
    for path in map(Path, paths):
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        if not (found := find_pictures(path) if path.is_dir() else [path]):
            raise UsageError(f"There are no images in {path}.")
        files += found
    return files


def sort_out(files: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The pictures, but for randms's own, and the files that are no pictures."""
    found, others = [], []
    for path in files:
        if not _is_picture(path):
            others.append(path)
        elif not _is_our_picture(path):
            found.append(path)
    return found, others


def walk(folder: Path, depth: float = math.inf) -> list[Path]:
    """The files down to `depth` folders below this one, in order of name."""
    try:
        return list(_walk(folder, depth, frozenset([cache_dir().resolve()]) - {folder}, top=True))
    except OSError as error:
        raise UsageError(f"Cannot list {error.filename}: {error.strerror}.") from None


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_FOLDERS


def stamps(paths: Iterable[Path]) -> str:
    """A value that changes when any of these files does."""
    sha = hashlib.sha256()
    for path in paths:
        try:
            sha.update(repr(stamp(path)).encode())
        except OSError:  # Decoding names it, with the other bad files.
            sha.update(os.fsencode(path))
    return sha.hexdigest()


def some(things: Sequence[object], most: int = 1) -> str:
    """The first few, and how many more there are."""
    named = ", ".join(map(str, things[:most]))
    return f"{named} and {len(things) - most} more" if len(things) > most else named


def _walk(folder: Path, depth: float, barred: frozenset[Path], top: bool) -> Iterator[Path]:
    real = folder.resolve()
    if real in barred or depth < 0:
        return
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    markers = (folder / entry.name for entry in entries if entry.name in _OUR_MARKERS)
    if not top and any(map(outputs.is_ours, markers)):
        return
    for entry in entries:
        if is_visible(entry.name) and entry.is_dir():
            yield from _walk(folder / entry.name, depth - 1, barred | {real}, top=False)
        elif is_visible(entry.name):
            yield folder / entry.name


def _is_picture(path: Path) -> bool:
    """Whether a file has a picture's suffix or, failing that, a picture's header."""
    suffix = path.suffix.lower()
    if suffix in pictures.SUFFIXES:
        return True
    if suffix in RAW_SUFFIXES or not path.is_file():
        return False
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            return bool(pictures.open_picture(file))
    except Exception as error:
        return isinstance(error, limits.TooLargeError | pictures.NeedsExtraError)


def _is_our_picture(path: Path) -> bool:
    try:
        # A glance is far quicker than parsing every header. A WebP has its remarks at the end.
        with path.open("rb", buffering=0) as file:
            start = file.read(1024)
        if b"randms" not in start and start[8:16] != b"WEBPVP8X":
            return False
        with path.open("rb") as file:
            return outputs.is_marked(pictures.open_picture(file).info)
    except Exception:  # Decoding names it.
        return False
