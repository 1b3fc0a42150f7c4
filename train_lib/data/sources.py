"""Finds the reader for a `data.source`, and decodes each source once."""

import dataclasses
import difflib
import functools
import logging
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from randms.train_lib.cache import cache_dir, stamp
from randms.train_lib.data.checks import name_conflicts
from randms.train_lib.data.dataset import Source, Split, Target
from randms.train_lib.data.decoding import Wanted
from randms.train_lib.data.readers import papers, table
from randms.train_lib.data.readers.class_folders import list_folder
from randms.train_lib.data.readers.files import pictures_in, stamps, walk
from randms.train_lib.data.readers.listing import Listing
from randms.train_lib.data.readers.npz import list_npz
from randms.train_lib.data.readers.tiny_imagenet import is_tiny_imagenet, list_tiny_imagenet
from randms.train_lib.data.store import stored
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

NAMES = ("fashion_mini", *papers.ARCHIVES)

_KINDS = f"{', '.join(NAMES)}, another TFDS name, a folder of class folders, a .csv or an .npz"
_TFDS_NAME = re.compile(r"([a-z][a-z0-9_]*)(/[\w.-]+)?(:[\d.*]+)?")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json")
_ARCHIVE_SUFFIXES = (".gz", ".tgz", ".tar", ".zip")

Decoder = Callable[[Wanted | Target, bool], Source]  # See `stored`.


@dataclasses.dataclass(frozen=True)
class _Found:
    """A source as it is now. Two are equal if no file has changed between them."""

    origin: str
    version: object
    decode: Decoder = dataclasses.field(compare=False)


def read(source: str, wanted: Wanted | Target) -> Source:
    """The source's splits, decoded as wanted. The same object, until a file changes."""
    return _read(_find(source), wanted, is_named(source), cache_dir())


def read_unlabelled(source: str, target: Target) -> Source:
    """As `read`, but labels are not needed. A folder gives its pictures at any depth."""
    path = Path(source).expanduser()
    found = _loose(pictures_in([path]), path) if source and path.is_dir() else _find(source, False)
    return _read(found, target, None, cache_dir())


def read_files(files: Sequence[Path], target: Target) -> Split:
    """Pictures that have no classes, in the order given."""
    return _loose(files).decode(target, True).splits["train"]


def paths(source: str, split: Split) -> list[str]:
    """Each image's file, as seen from where `source` is. An array's rows keep their names."""
    place = Path(source).expanduser()
    root = place if place.is_dir() else place.parent
    has_files = place.is_dir() or place.suffix.lower() in _TABLE_SUFFIXES
    return [str(root / name) if has_files else name for name in split.names.tolist()]


def is_named(source: str) -> bool:
    """Whether it is a published set, by name or as the papers' archive or folder."""
    source, path = str(source), Path(source).expanduser()
    if source in NAMES or not path.exists():
        return bool(_TFDS_NAME.fullmatch(source))
    return is_tiny_imagenet(path) if path.is_dir() else path.suffix.lower() in _ARCHIVE_SUFFIXES


@functools.lru_cache(maxsize=8)
def _read(found: _Found, wanted: Wanted | Target, named: bool | None, _cache: Path) -> Source:
    """`named` is None for a source whose labels do not count."""
    source = found.decode(wanted, not named)
    if named is None:
        return source
    if not named:
        name_conflicts(source)
        return source
    # A published split is scored whole, so that its scores compare with everyone else's.
    free = max(int(split.copies.max()) for split in source.splits.values()) + 1
    splits = {
        name: s if name == "train" else dataclasses.replace(s, groups=free + s.rows)
        for name, s in source.splits.items()
    }
    return dataclasses.replace(source, splits=splits)


def _find(source: str, labelled: bool = True) -> _Found:
    if source == "fashion_mini":
        return _npz(Path(__file__).with_name("fashion_mini.npz"))
    if source in papers.ARCHIVES:
        listed = functools.partial(papers.list_named, source, labelled=labelled)
        return _archive(_origin(source, labelled), papers.ARCHIVES[source].sha256, listed)

    path = Path(source).expanduser().absolute()
    if not source or not path.exists():
        return _tfds(source)
    if path.is_dir():
        return _folder(path.resolve())
    if path.suffix.lower() in _TABLE_SUFFIXES:
        listing = table.list_table(path) if labelled else table.list_paths(path)
        return _files(_origin(path, labelled), stamps([path, *_paths(listing)]), lambda: listing)
    if path.suffix.lower() == ".npz":
        return _npz(path, labelled)
    if path.suffix.lower() in _ARCHIVE_SUFFIXES:
        listed = functools.partial(papers.list_archive, path, labelled=labelled)
        return _archive(_origin(path, labelled), stamp(path), listed)
    raise UsageError(f"{source} is not a kind of data source. Give {_KINDS}.")


def _origin(source: str | Path, labelled: bool) -> str:
    """What the cache knows it by."""
    return str(source) if labelled else f"unlabelled:{source}"


def _loose(files: Sequence[Path], root: Path | None = None) -> _Found:
    """With a `root`, they are named from that folder down, however its path was typed."""
    names = [str(root.resolve().name / x.relative_to(root) if root else x) for x in files]
    listing = Listing(lambda: files, {"train": np.zeros(len(files))}, names, [""])
    origin = f"files:{os.path.commonpath([file.absolute() for file in files])}"
    version = tuple(listing.names), stamps(file.absolute() for file in files)
    return _stored(origin, version, lambda _: listing)


def _folder(root: Path) -> _Found:
    paths = walk(root)

    def listed() -> Listing:
        if is_tiny_imagenet(root):
            return list_tiny_imagenet(root)
        return (
            table.list_roboflow(root) if table.roboflow_tables(root) else list_folder(root, paths)
        )

    return _files(str(root), stamps(paths), listed)


def _files(origin: str, version: str, listed: Callable[[], Listing]) -> _Found:
    """Image files. The cache holds them for as long as they and their labels stay the same."""

    def decode(wanted: Wanted | Target, near: bool) -> Source:
        listing = listed()
        for note in listing.notes:
            logger.warning(note)
        labels = {split: values.tolist() for split, values in listing.labels.items()}
        content = stamps(_paths(listing)), labels, listing.class_names
        source = stored(origin, content, wanted, lambda _: listing, near)
        return dataclasses.replace(source, columns=listing.columns)

    return _Found(origin, version, decode)


def _paths(listing: Listing) -> list[Path]:
    return cast(list[Path], listing.images())


def _npz(path: Path, labelled: bool = True) -> _Found:
    listed = functools.partial(list_npz, path, labelled=labelled)
    return _stored(_origin(path, labelled), stamp(path), listed)


def _stored(origin: str, version: object, listed: Callable[[Path], Listing]) -> _Found:
    return _Found(
        origin, version, lambda wanted, near: stored(origin, version, wanted, listed, near)
    )


def _archive(origin: str, version: object, listed: Callable[[Path], Listing]) -> _Found:
    """It is unpacked once, and any other shape is made from that."""

    def decode(wanted: Wanted | Target, near: bool) -> Source:
        native = stored(origin, version, Wanted(channels=3), listed, near)
        shape = native.target.shape
        if shape == (wanted.shape if isinstance(wanted, Target) else wanted.or_else(*shape)):
            return dataclasses.replace(native, target=Target(shape, wanted.fit))
        listing = Listing.of_splits(native.splits, native.class_names)
        return stored(origin, version, wanted, lambda _: listing, near)

    return _Found(origin, version, decode)


def _tfds(source: str) -> _Found:
    """Also the place where a source that is nothing at all is refused."""

    def refusal(known: list[str]) -> UsageError:
        beside = [str(path) for path in Path(source).parent.glob("*")]
        nearest = difflib.get_close_matches(source, [*NAMES, *beside, *known], n=1, cutoff=0.75)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return UsageError(f"There is no file, folder or data set {source!r}.{hint} Give {_KINDS}.")

    if not (match := _TFDS_NAME.fullmatch(source)):
        raise refusal([])

    def listed(_: Path) -> Listing:
        from randms.train_lib.data.readers import tfds  # Slow to import.

        if match[1] not in tfds.names():
            raise refusal(tfds.names())
        return tfds.list_tfds(source)

    return _stored(f"tfds:{source}", None, listed)
