"""What every data source comes to: splits of uint8 images, and how they were prepared."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from randms.train_lib import scores
from randms.train_lib.data import thumbnails

Index = np.ndarray | slice
Shape = tuple[int, int, int]  # Height, width, channels.
Range = tuple[float, float]
Identity = dict[str, np.ndarray]  # What is stored of some images: see `identity.py`.

CHUNK_BYTES = 2**22
NO_LABEL = -1


def image_digest(image: np.ndarray) -> int:
    """64 bits of the SHA-256 of an image's pixels."""
    return int.from_bytes(hashlib.sha256(image.tobytes()).digest()[:8])


def row_names(array: str, count: int) -> list[str]:
    """The names of images that are rows of an array, and not files."""
    return [f"{array}[{row}]" for row in range(count)]


def ranks_in_class(labels: np.ndarray) -> np.ndarray:
    """For each label, how many of its class come before it."""
    order = np.argsort(labels, kind="stable")
    return (np.arange(len(labels)) - np.searchsorted(labels[order], labels[order]))[order.argsort()]


def as_pillow(image: np.ndarray) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)


@dataclasses.dataclass(frozen=True, eq=False)
class Split:
    """Some rows of an image array, which may be memory-mapped and is read only on demand."""

    pixels: np.ndarray  # uint8, NHWC.
    thumbnails: np.ndarray  # One for each row of `pixels`, by which duplicates are found.
    rows: np.ndarray  # The rows of `pixels` that belong to this split.
    labels: np.ndarray  # int32, one for each of `rows`, as are the rest.
    names: np.ndarray  # str: the path from the source's root, or a row such as "x_train[12]".
    digests: np.ndarray  # uint64, of the pixels.
    files: np.ndarray  # str: the absolute path, or "" for a row of an array.
    copies: np.ndarray  # A number that an image shares with those that are the same picture.
    groups: np.ndarray  # One that it shares with those, its near-duplicates and its `data.group`.
    group_names: np.ndarray  # str: what `data.group` gave, or "".

    @classmethod
    def whole(cls, pixels: np.ndarray, labels: np.ndarray | None = None) -> "Split":
        """Every row of an array, each in a group of its own."""
        count = len(pixels)
        return cls(
            pixels,
            np.array([thumbnails.thumbnail(as_pillow(image)) for image in pixels]),
            rows=np.arange(count),
            labels=np.full(count, NO_LABEL, np.int32)
            if labels is None
            else labels.astype(np.int32),
            names=np.array(row_names("x", count), str),
            digests=np.fromiter(map(image_digest, pixels), np.uint64, count),
            files=np.full(count, ""),
            copies=np.arange(count),
            groups=np.arange(count),
            group_names=np.full(count, ""),
        )

    @classmethod
    def joined(cls, splits: Sequence["Split"]) -> "Split":
        """The images of several splits of one source."""
        columns = zip(*(split._columns() for split in splits), strict=True)
        return cls(splits[0].pixels, splits[0].thumbnails, *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.rows)

    def images(self, index: Index = slice(None)) -> np.ndarray:
        """Reads these examples into memory."""
        return np.asarray(self.pixels[self.rows[index]])

    def chunks(self) -> Iterator[np.ndarray]:
        """Every image in order, a few megabytes at a time."""
        size = max(1, CHUNK_BYTES // int(np.prod(self.pixels.shape[1:])))
        for start in range(0, len(self), size):
            yield self.images(slice(start, start + size))

    def evenly(self, most: int) -> "Split":
        """At most so many examples, always the same, shared as evenly as can be among classes."""
        order = np.random.RandomState(0).permutation(len(self))
        ranks = ranks_in_class(labels := self.labels[order])
        return self.take(np.sort(order[np.lexsort((labels, ranks))[:most]]))

    def in_named_groups(self, names: np.ndarray) -> np.ndarray:
        """Whether each image has a subject, such as a patient, that is among these."""
        return (self.group_names != "") & np.isin(self.group_names, names)

    def scored(self, logits: np.ndarray) -> scores.Scored:
        return scores.Scored(logits, self.labels, self.groups)

    def take(self, index: Index) -> "Split":
        """The split of these examples. No pixel is read."""
        return Split(self.pixels, self.thumbnails, *(values[index] for values in self._columns()))

    def original(self, position: int) -> Path | np.ndarray:
        """An image as finely as it is known."""
        return Path(file) if (file := self.files[position]) else self.pixels[self.rows[position]]

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in dataclasses.fields(self)[2:]]


class Target(NamedTuple):
    """What pictures are decoded to: the part of `Preprocessing` that decides their pixels."""

    shape: Shape
    fit: str = "whole"
    value_range: Range | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """The splits that a source comes with, out of "train", "validation" and "test"."""

    splits: dict[str, Split]
    class_names: tuple[str, ...]
    target: Target
    columns: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)  # A table's.


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How a picture becomes a network's input. A run stores it, as JSON, for prediction."""

    shape: Shape
    mean: tuple[float, ...]  # One a channel, for pixels in [0, 1].
    std: tuple[float, ...]
    fit: str = "crop"  # Or "whole".
    # The values that become 0 and 255 in a picture of more than 8 bits. None: its type's range.
    value_range: Range | None = None

    @property
    def target(self) -> Target:
        return Target(self.shape, self.fit, self.value_range)


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """A training split, and a validation split, a test split, folds, or several of them."""

    train: Split
    validation: Split | None
    test: Split | None
    class_names: tuple[str, ...]
    preprocessing: Preprocessing
    # For each split but "train", and for "folds", which images count in a score.
    unseen: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    folds: int = 0  # That the training split is to be cross-validated in.
    unlabelled: Split | None = None
    earlier: Identity = dataclasses.field(default_factory=dict)  # What the initial weights saw.
    targets: np.ndarray | None = None  # Probabilities to train on, in place of `train.labels`.

    def __post_init__(self) -> None:
        for name, split in self.splits.items():
            if name != "train":
                self.unseen.setdefault(name, np.ones(len(split), bool))
        if self.folds:
            self.unseen.setdefault("folds", np.ones(len(self.train), bool))

    @property
    def splits(self) -> dict[str, Split]:
        """The labelled splits that exist, by name."""
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}

    @property
    def is_one_class(self) -> bool:
        """Then the second class is whatever is unlike the training images."""
        return not self.train.labels.any()

    @property
    def watched_on(self) -> str | None:
        """The split that training and the analyses look at: validation, if there is one."""
        return next((name for name in ("validation", "test") if name in self.splits), None)

    @property
    def scored_on(self) -> str:
        """Where a run's final score is from: test, or else validation, or else the folds."""
        return next((name for name in ("test", "validation") if name in self.splits), "folds")

    def held_out(self, name: str) -> Split:
        """The images of a score on a split, or on the folds."""
        return self.train if name == "folds" else self.splits[name]

    def headline(self, name: str) -> str:
        """The measure to judge a model by, on a split."""
        return scores.headline(self.train.labels, self.splits[name].labels[self.unseen[name]])

    def scored(self, name: str, logits: np.ndarray) -> scores.Scored:
        """Answers on a split."""
        split = self.splits[name]
        groups = np.where(self.unseen[name], split.groups, scores.SEEN)
        return scores.Scored(logits, split.labels, groups)

    def only_training(self, train: Split, folds: int = 0) -> "Dataset":
        """With these images to train on, the same pool, and none held out."""
        return Dataset(
            train, None, None, self.class_names, self.preprocessing, {}, folds, self.unlabelled
        )

    def labelled(self) -> Split:
        """The images of all the splits."""
        return Split.joined(list(self.splits.values()))
