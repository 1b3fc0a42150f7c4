"""Keeps a source's decoded pixels in the cache, from where they are memory-mapped."""

import dataclasses
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from randms.train_lib.cache import cached
from randms.train_lib.data.dataset import Shape, Source, Split, image_digest

FORMAT = 2  # Raise it when the layout here, or the pixels that a file decodes to, change.


@dataclasses.dataclass(frozen=True)
class Stream:
    """A source on its way into the cache."""

    images: Iterable[np.ndarray]  # Split after split, in the order of `labels`.
    labels: Mapping[str, Sequence[int] | np.ndarray]
    class_names: Sequence[str]
    shape: Shape
    names: Sequence[str]  # One for each of `images`.


def stored(subject: object, version: object, read: Callable[[Path], Stream]) -> Source:
    """What `read` gave for this version of this subject. It is called if the cache lacks that.

    It gets a scratch folder, which lasts until its stream has been read.
    """

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _write(read(Path(scratch)), folder)

    entry = cached(subject, (FORMAT, version), fill)
    index = json.loads((entry / "index.json").read_text())
    pixels = np.memmap(entry / "pixels", np.uint8, "r").reshape(-1, *index["shape"])
    names, digests = np.load(entry / "names.npy"), np.load(entry / "digests.npy")
    splits, start = {}, 0
    for name, labels in index["labels"].items():
        rows = start + np.arange(len(labels))
        splits[name] = Split(
            pixels, rows, np.array(labels, np.int32), names[rows], digests[rows], rows
        )
        start += len(labels)
    return Source(splits, tuple(index["class_names"]))


def _write(stream: Stream, folder: Path) -> None:
    labels = {name: np.asarray(values).tolist() for name, values in stream.labels.items()}
    count = sum(map(len, labels.values()))
    digests = []
    with (folder / "pixels").open("wb") as file:
        for image in tqdm(stream.images, "Reading images", count, leave=False, disable=None):
            file.write(image.tobytes())
            digests.append(image_digest(image))
        assert file.tell() == count * np.prod(stream.shape)
    np.save(folder / "names.npy", np.array(stream.names, str))
    np.save(folder / "digests.npy", np.array(digests, np.uint64))
    index = {"shape": stream.shape, "class_names": list(stream.class_names), "labels": labels}
    (folder / "index.json").write_text(json.dumps(index))
