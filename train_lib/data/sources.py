"""Finds the reader for a `data.source`."""

import difflib
import re
from pathlib import Path

from randms.train_lib.data import papers, pictures
from randms.train_lib.data.dataset import Source
from randms.train_lib.data.decoding import Wanted
from randms.train_lib.data.folders import list_folder
from randms.train_lib.data.listing import read_examples
from randms.train_lib.data.npz import read_npz
from randms.train_lib.data.store import Stream, stored
from randms.train_lib.data.summaries import digest
from randms.train_lib.data.table import list_table
from randms.train_lib.data.tiny_imagenet import is_tiny_imagenet, list_tiny_imagenet
from randms.train_lib.errors import UsageError

NAMES = ("fashion_mini", *papers.ARCHIVES)

_KINDS = f"{', '.join(NAMES)}, another TFDS name, a folder of class folders, a .csv or an .npz"
_TFDS_NAME = re.compile(r"([a-z][a-z0-9_]*)(/[\w.-]+)?(:[\d.*]+)?")


def read(source: str, wanted: Wanted) -> Source:
    """The source's splits, in the shape that is wanted."""
    if source == "fashion_mini":
        return _reshaped(source, read_npz(Path(__file__).with_name("fashion_mini.npz")), wanted)
    if source in papers.ARCHIVES:
        return _reshaped(source, papers.read_named(source), wanted)

    path = Path(source).expanduser().absolute()
    if not source or not path.exists():
        return _read_tfds(source, wanted)
    if path.is_dir():
        path = path.resolve()
        examples = list_tiny_imagenet(path) if is_tiny_imagenet(path) else list_folder(path)
        return read_examples(path, examples, wanted)
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_examples(path, list_table(path), wanted)
        case ".npz":
            return _reshaped(str(path), read_npz(path), wanted)
        case ".gz" | ".tgz" | ".tar" | ".zip":
            return _reshaped(str(path), papers.read_archive(path), wanted)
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
        from randms.train_lib.data import tfds  # Slow to import.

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
    stream = Stream(images, labels, source.class_names, shape)
    return stored((origin, shape), version, lambda _: stream)
