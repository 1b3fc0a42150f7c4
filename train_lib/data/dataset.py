"""What every data source comes to: splits of uint8 images, and how they were prepared."""

import dataclasses
import hashlib
from collections.abc import Iterator

import numpy as np

Index = np.ndarray | slice
Shape = tuple[int, int, int]  # Height, width, channels.

CHUNK_BYTES = 2**22


def image_digest(image: np.ndarray) -> int:
    """64 bits of the SHA-256 of an image's pixels."""
    return int.from_bytes(hashlib.sha256(image.tobytes()).digest()[:8])


def row_names(array: str, count: int) -> np.ndarray:
    """The names of images that are rows of an array, and not files."""
    return np.array([f"{array}[{row}]" for row in range(count)], str)


@dataclasses.dataclass(frozen=True, eq=False)
class Split:
    """Some rows of an image array, which may be memory-mapped and is read only on demand."""

    pixels: np.ndarray  # uint8, NHWC.
    rows: np.ndarray  # The rows of `pixels` that belong to this split.
    labels: np.ndarray  # int32, one for each of `rows`, as are the rest.
    names: np.ndarray  # str: the path from the source's root, or a row such as "x_train[12]".
    digests: np.ndarray  # uint64, of the pixels.
    groups: np.ndarray  # A number that an image shares with its copies and its `data.group`.

    @classmethod
    def whole(cls, pixels: np.ndarray, labels: np.ndarray, name: str = "x") -> "Split":
        """Every row of the array called `name`, each in a group of its own."""
        rows = np.arange(len(pixels))
        digests = np.fromiter(map(image_digest, pixels), np.uint64, len(rows))
        return cls(pixels, rows, labels.astype(np.int32), row_names(name, len(rows)), digests, rows)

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

    def take(self, index: Index) -> "Split":
        """The split of these examples. No pixel is read."""
        each = self.rows, self.labels, self.names, self.digests, self.groups
        return Split(self.pixels, *(values[index] for values in each))


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """The splits that a source comes with, out of "train", "validation" and "test"."""

    splits: dict[str, Split]
    class_names: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How a picture becomes a network's input. A run stores it, as JSON, for prediction."""

    shape: Shape
    mean: tuple[float, ...]  # One a channel, for pixels in [0, 1].
    std: tuple[float, ...]
    fit: str = "crop"  # Or "whole".
    # The values that become 0 and 255 in a picture of more than 8 bits. None: its type's range.
    value_range: tuple[float, float] | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """A training split, and a validation split, a test split or both."""

    train: Split
    validation: Split | None
    test: Split | None
    class_names: tuple[str, ...]
    preprocessing: Preprocessing
    # For each split but "train", which images share no group with a training image.
    unseen: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, split in self.splits.items():
            if name != "train":
                self.unseen.setdefault(name, np.ones(len(split), bool))

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}

    @property
    def watched_on(self) -> str:
        """The split that training and the analyses look at: validation, if there is one."""
        return "test" if self.validation is None else "validation"

    @property
    def scored_on(self) -> str:
        """The split of a run's final score: test, if there is one."""
        return "validation" if self.test is None else "test"
