"""Keeps a decoded source in the cache, from where its pixels are memory-mapped."""

import dataclasses
import json
import logging
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from randms.train_lib.cache import cache_dir, cached
from randms.train_lib.data import decoding, duplicates, limits, thumbnails
from randms.train_lib.data.dataset import Shape, Source, Split, Target, image_digest
from randms.train_lib.data.readers.listing import Listing

logger = logging.getLogger(__name__)

FORMAT = 5  # Raise it when the layout here, a file's pixels or the search for duplicates change.

Reader = Callable[[Path, tuple[int, ...]], np.ndarray]


def stored(
    origin: str,
    version: object,
    wanted: decoding.Wanted | Target,
    read: Callable[[Path], Listing],
    near: bool,
) -> Source:
    """This version of a source, decoded as wanted. `read` is called if the cache lacks that.

    It gets a scratch folder, which lasts until its images have been decoded. Near-duplicates are
    looked for only if `near`.
    """

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            listing = read(Path(scratch))
            _write(listing, _target(listing, wanted, folder), folder, near)

    return _opened(cached((origin, wanted, near), (FORMAT, version), fill), _mapped)


def in_memory(listing: Listing, wanted: decoding.Wanted | Target) -> Source:
    """Decoded in the same way, and not kept."""
    with tempfile.TemporaryDirectory(dir=cache_dir()) as scratch:
        _write(listing, _target(listing, wanted, Path(scratch)), Path(scratch))
        source = _opened(Path(scratch), lambda *file: np.array(_mapped(*file)))
    return dataclasses.replace(source, columns=listing.columns)


def _opened(entry: Path, read: Reader) -> Source:
    index = json.loads((entry / "index.json").read_bytes())
    shape, fit, value_range = index["target"]
    target = Target(tuple(shape), fit, value_range and tuple(value_range))
    with np.load(entry / "images.npz") as arrays:
        everything, splits, start = _split(entry, shape, dict(arrays), read), {}, 0
    for name, count in index["counts"].items():
        splits[name] = everything.take(slice(start, start + count))
        start += count
    return Source(splits, tuple(index["class_names"]), target)


def _target(listing: Listing, wanted: decoding.Wanted | Target, folder: Path) -> Target:
    limits.check_count(len(listing.names))
    if isinstance(wanted, Target):
        limits.check_decoded(len(listing.names), wanted.shape, folder)
        return wanted
    shape, deep = decoding.survey(listing, wanted)
    limits.check_decoded(len(listing.names), shape, folder)
    return Target(shape, wanted.fit, decoding.own_range(listing, deep))


def _write(listing: Listing, target: Target, folder: Path, near: bool = True) -> None:
    count = len(listing.names)
    if listing.shape is None:
        logger.info("Decoding %d images into the cache.", count)
    decoded = decoding.decode_all(listing.images(), target)
    digests = np.zeros(count, np.uint64)
    with (folder / "pixels").open("wb") as pixels, (folder / "thumbnails").open("wb") as small:
        shown = tqdm(decoded, "Reading images", count, leave=False, disable=None)
        for row, (image, thumbnail) in enumerate(shown):
            pixels.write(image.tobytes())
            small.write(thumbnail.tobytes())
            digests[row] = image_digest(image)
    labels = np.concatenate(list(listing.labels.values())).astype(np.int32)
    files = [str(x.absolute()) if isinstance(x, Path) else "" for x in _files(listing)]
    each = {"labels": labels, "names": np.array(listing.names, str), "digests": digests}
    each |= {"files": np.array(files, str), "copies": np.arange(count), "groups": np.arange(count)}
    found = duplicates.find(_split(folder, target.shape, each, _mapped), near=near)
    np.savez(folder / "images.npz", allow_pickle=False, **each | found._asdict())
    counts = {name: len(values) for name, values in listing.labels.items()}
    index = {"target": target, "class_names": list(listing.class_names), "counts": counts}
    (folder / "index.json").write_bytes(json.dumps(index).encode())


def _files(listing: Listing) -> Iterable[object]:
    return listing.images() if listing.shape is None else listing.names


def _split(folder: Path, shape: Shape, each: dict[str, np.ndarray], read: Reader) -> Split:
    pixels, small = read(folder / "pixels", shape), read(folder / "thumbnails", thumbnails.SHAPE)
    rows, unnamed = np.arange(len(pixels)), np.full(len(pixels), "")
    return Split(pixels, small, rows, **each, group_names=unnamed)


def _mapped(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    return np.memmap(path, np.uint8, "r").reshape(-1, *shape).view(np.ndarray)
