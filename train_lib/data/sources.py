"""Finds the reader for a `data.source`, and reads each source once."""

import dataclasses
import difflib
import functools
import re
from collections.abc import Callable
from pathlib import Path

from randms.train_lib.cache import cache_dir, stamp
from randms.train_lib.data import pictures
from randms.train_lib.data.copies import group_copies
from randms.train_lib.data.dataset import Source
from randms.train_lib.data.decoding import Wanted
from randms.train_lib.data.readers import papers
from randms.train_lib.data.readers.class_folders import list_folder, walk
from randms.train_lib.data.readers.listing import read_examples, stamps
from randms.train_lib.data.readers.npz import read_npz
from randms.train_lib.data.readers.table import list_table
from randms.train_lib.data.readers.tiny_imagenet import is_tiny_imagenet, list_tiny_imagenet
from randms.train_lib.data.store import Stream, stored
from randms.train_lib.data.summaries import digest
from randms.train_lib.errors import UsageError

NAMES = ("fashion_mini", *papers.ARCHIVES)

_KINDS = f"{', '.join(NAMES)}, another TFDS name, a folder of class folders, a .csv or an .npz"
_TFDS_NAME = re.compile(r"([a-z][a-z0-9_]*)(/[\w.-]+)?(:[\d.*]+)?")
_ARCHIVE_SUFFIXES = (".gz", ".tgz", ".tar", ".zip")


@dataclasses.dataclass(frozen=True)
class _Found:
    """A source as it is now. Two are equal if no file has changed between them."""

    origin: str
    version: object
    read: Callable[[Wanted], Source] = dataclasses.field(compare=False)


def read(source: str, wanted: Wanted) -> Source:
    """The source's splits, in the shape that is wanted. The same object, until a file changes."""
    return _read(_find(source), wanted, cache_dir())


def is_named(source: str) -> bool:
    """Whether it is a published set, by name or as the papers' archive or folder."""
    source, path = str(source), Path(source).expanduser()
    if source in NAMES or not path.exists():
        return bool(_TFDS_NAME.fullmatch(source))
    return is_tiny_imagenet(path) if path.is_dir() else path.suffix.lower() in _ARCHIVE_SUFFIXES


@functools.lru_cache(maxsize=8)
def _read(found: _Found, wanted: Wanted, _cache: Path) -> Source:
    source = found.read(wanted)
    groups = group_copies(list(source.splits.values()))
    splits = {
        name: dataclasses.replace(split, groups=numbers)
        for (name, split), numbers in zip(source.splits.items(), groups, strict=True)
    }
    return Source(splits, source.class_names)


def _find(source: str) -> _Found:
    def arrays(origin: str, version: object, read: Callable[[], Source]) -> _Found:
        return _Found(origin, version, lambda wanted: _reshaped(origin, read(), wanted))

    if source == "fashion_mini":
        return arrays(source, None, lambda: read_npz(Path(__file__).with_name("fashion_mini.npz")))
    if source in papers.ARCHIVES:
        return arrays(source, papers.ARCHIVES[source], lambda: papers.read_named(source))

    path = Path(source).expanduser().absolute()
    if not source or not path.exists():
        return _Found(source, None, functools.partial(_read_tfds, source))
    if path.is_dir():
        root = path.resolve()
        listed = list_tiny_imagenet if is_tiny_imagenet(root) else list_folder
        return _Found(str(root), stamps(walk(root)), lambda w: read_examples(root, listed(root), w))
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        examples = list_table(path)
        version = stamps([path, *(example.path for example in examples)])
        return _Found(str(path), version, functools.partial(read_examples, path, examples))
    if path.suffix.lower() == ".npz":
        return arrays(str(path), stamp(path), lambda: read_npz(path))
    if path.suffix.lower() in _ARCHIVE_SUFFIXES:
        return arrays(str(path), stamp(path), lambda: papers.read_archive(path))
    raise UsageError(f"{source} is not a kind of data source. Give {_KINDS}.")


def _read_tfds(source: str, wanted: Wanted) -> Source:
    """Also the place where a source that is nothing at all is refused."""

    def refusal(known: list[str]) -> UsageError:
        beside = [str(path) for path in Path(source).parent.glob("*")]
        nearest = difflib.get_close_matches(source, [*NAMES, *beside, *known], n=1, cutoff=0.75)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return UsageError(f"There is no file, folder or data set {source!r}.{hint} Give {_KINDS}.")

    if not (match := _TFDS_NAME.fullmatch(source)):
        raise refusal([])

    def prepare(_: Path) -> Stream:
        from randms.train_lib.data.readers import tfds  # Slow to import.

        if match[1] not in tfds.names():
            raise refusal(tfds.names())
        return tfds.read(source, wanted)

    return stored(("tfds", source, wanted), None, prepare)


def _reshaped(origin: str, source: Source, wanted: Wanted) -> Source:
    """A source of arrays, with all its splits in one shape. Unless one is wanted, the first's."""
    splits = source.splits
    height, width, channels = next(iter(splits.values())).pixels.shape[1:]
    shape = wanted.or_else(height, width, min(channels, 3))
    if all(split.pixels.shape[1:] == shape for split in splits.values()):
        return source
    images = (pictures.fit(x, shape) for s in splits.values() for xs in s.chunks() for x in xs)
    labels = {name: split.labels for name, split in splits.items()}
    version = source.class_names, {name: digest(split) for name, split in splits.items()}
    names = [name for split in splits.values() for name in split.names.tolist()]
    stream = Stream(images, labels, source.class_names, shape, names)
    return stored((origin, shape), version, lambda _: stream)
