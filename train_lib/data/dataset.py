"""What every data source comes to: splits of uint8 images, and how they were prepared."""

import dataclasses
from collections.abc import Iterator

import numpy as np

Index = np.ndarray | slice
Shape = tuple[int, int, int]  # Height, width, channels.

CHUNK_BYTES = 2**22


@dataclasses.dataclass(frozen=True, eq=False)
class Split:
    """Some rows of an image array, which may be memory-mapped and is read only on demand."""

    pixels: np.ndarray  # uint8, NHWC.
    rows: np.ndarray  # The rows of `pixels` that belong to this split.
    labels: np.ndarray  # int32, one for each of `rows`.

    @classmethod
    def whole(cls, pixels: np.ndarray, labels: np.ndarray) -> "Split":
        return cls(pixels, np.arange(len(pixels)), labels.astype(np.int32))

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
        return Split(self.pixels, self.rows[index], self.labels[index])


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


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """A training split, and a validation split, a test split or both."""

    train: Split
    validation: Split | None
    test: Split | None
    class_names: tuple[str, ...]
    preprocessing: Preprocessing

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
