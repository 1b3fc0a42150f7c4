"""The photos of a folder that may change, with the embeddings of those that have been read."""

import dataclasses
import hashlib
import heapq
import os
import tempfile
import warnings
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from randms.train_lib import data
from randms.train_lib.cache import cache_dir, file_sha256, stamp
from randms.train_lib.data import pictures
from randms.train_lib.features import selection
from randms.train_lib.features.heads import Head
from randms.train_lib.inference.model import Model

BATCH = 32
TEST_SHARE, MOST_TESTED = 0.1, 100


@dataclasses.dataclass(eq=False)
class Photo:
    path: Path
    number: int  # By which the page knows it.
    row: int | None = None  # Of its embedding.
    digest: str = ""  # Of the file, by which it is known if it moves.
    problem: str = ""  # Why it cannot be used.
    version: object = None  # Of the file, when it was read.

    @property
    def is_ready(self) -> bool:
        return self.row is not None and not self.problem


GONE = "it is no longer there"


class Pile:
    """One thread calls `update` and `embed_some`. Others may read meanwhile."""

    def __init__(self, model: Model) -> None:
        self.photos: list[Photo] = []
        self.by_path: dict[Path, Photo] = {}
        self.preprocessing = model.preprocessing
        # A second scale would take four times as long, for little.
        self.backbones = [model.backbone, *filter(model.is_partner, model.voters)]
        self.blocks = [n for each in self.backbones for n in each.classifier.layout.blocks]
        self.features = np.zeros((0, sum(self.blocks)), np.float32)
        self.sketches = np.zeros((0, selection.SKETCH), np.float32)
        self.waiting: list[Photo] = []
        self._file = tempfile.TemporaryFile(dir=cache_dir())  # noqa: SIM115
        self._sketched_from = 0
        self._room = self.sketches

    def close(self) -> None:
        self._file.close()

    def update(self, files: Iterable[Path], first: Collection[Path] = ()) -> None:
        """Takes these for all the files that there are. Those of `first` are read first."""
        present = {*files}
        for path in sorted(present - self.by_path.keys(), key=shuffled):
            self.by_path[path] = photo = Photo(path, len(self.photos))
            self.photos.append(photo)
        waiting = []
        for photo in self.photos:
            if photo.path not in present:
                photo.problem, photo.version = GONE, None
            elif photo.version is None or photo.version != _version(photo.path):
                waiting.append(photo)
        self.waiting = sorted(waiting, key=lambda photo: photo.path not in first)

    def embed_some(self) -> None:
        batch, images = self.waiting[:BATCH], {}
        for photo in batch:
            photo.version = _version(photo.path)
            try:
                with warnings.catch_warnings(action="ignore"):  # On harmless metadata.
                    images[photo] = pictures.decode(photo.path, self.preprocessing.target)
                photo.digest = "h" + file_sha256(photo.path)[:16]  # No spreadsheet's number.
            except Exception as error:  # Pillow's decoders raise a dozen kinds.
                images.pop(photo, None)
                photo.problem = data.why_unreadable(error)
        if images:
            split = data.Split.whole(np.stack([*images.values()]))
            first = self._append(np.hstack([each.embed(split).features for each in self.backbones]))
            for row, photo in enumerate(images, first):
                photo.row, photo.problem = row, ""
        self.waiting = self.waiting[len(batch) :]

    def distinct(self) -> list[Photo]:
        """Those that are ready, in a random order, with one of each set of equal files."""
        return [*{photo.digest: photo for photo in self.photos[::-1] if photo.is_ready}.values()][
            ::-1
        ]

    def at_random(self, photos: Iterable[Photo]) -> list[Photo]:
        """Those of them that are set aside as a test, whatever they show."""
        count = min(int(TEST_SHARE * len(self.photos)), MOST_TESTED)
        return heapq.nsmallest(count, photos, key=lambda photo: shuffled(photo.path)[::-1])

    def model(self, head: Head, classes: tuple[str, ...]) -> Model:
        """The networks, each with its own rows of a head on `features`."""
        ends = np.cumsum([sum(each.classifier.layout.blocks) for each in self.backbones])
        first, *others = self.backbones
        model = Model(first, classes, self.preprocessing, tuple(others))
        return model.with_readouts([Head(x, head.bias) for x in np.split(head.kernel, ends[:-1])])

    def _append(self, features: np.ndarray) -> int:
        """They stay on disk, since 50,000 take over a gigabyte and few are wanted at once."""
        first, count = len(self.features), len(self.features) + len(features)
        self._file.seek(0, os.SEEK_END)
        self._file.write(features.astype(np.float32).tobytes())
        self._file.flush()
        stored = np.memmap(self._file, np.float32, "r", shape=(count, features.shape[1]))
        if count > len(self._room):
            self._room = np.resize(self._room, (2 * count, selection.SKETCH))
        if self._sketched_from < selection.CANDIDATES:  # The kernel has not settled yet.
            self._kernel, self._sketched_from = selection.even_kernel(stored, self.blocks), count
            self._room[:count] = selection.sketch(self._kernel, stored)
        else:
            self._room[first:count] = selection.sketch(self._kernel, features)
        self.features, self.sketches = stored.view(np.ndarray), self._room[:count]
        return first


def rows(photos: Sequence[Photo]) -> np.ndarray:
    return np.array([photo.row for photo in photos], int)


def shuffled(path: Path) -> bytes:
    """A key for a random order that is the same each time, wherever the folder is."""
    return hashlib.sha256(os.fsencode(f"{path.parent.name}/{path.name}")).digest()


def _version(path: Path) -> object:
    try:
        return stamp(path)
    except OSError:
        return GONE
