"""What every reader gives: a source's images, not yet decoded, with their classes and splits."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from randms.train_lib.data.dataset import Shape, Split
from randms.train_lib.data.pictures import Raw
from randms.train_lib.data.readers.class_names import class_name
from randms.train_lib.data.readers.split_names import SPLITS


class Example(NamedTuple):
    path: Path
    label: str
    split: str = "train"
    cells: Sequence[str] = ()  # Its row of a table.


@dataclasses.dataclass(frozen=True)
class Listing:
    images: Callable[[], Iterable[Raw]]  # Split after split, in the order of `labels`.
    labels: Mapping[str, np.ndarray]
    names: Sequence[str]  # One for each of `images`.
    class_names: Sequence[str]
    shape: Shape | None = None  # That of arrays, which keep it by default.
    columns: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)  # A table's.
    notes: Sequence[str] = ()  # What was left out, for the user to know.

    @classmethod
    def of_files(
        cls,
        root: Path,
        examples: Iterable[Example],
        headings: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> "Listing":
        """The files in an order that does not depend on the reader's. Classes are sorted."""
        ordered = sorted(examples, key=lambda e: (SPLITS.index(e.split), class_name(str(e.path))))
        class_names = sorted({class_name(example.label) for example in ordered})
        numbers = {name: number for number, name in enumerate(class_names)}
        labels: dict[str, list[int]] = {}
        for example in ordered:
            labels.setdefault(example.split, []).append(numbers[class_name(example.label)])
        files, prefix = [example.path for example in ordered], f"{root}{os.sep}"
        return cls(
            lambda: files,
            {split: np.array(values) for split, values in labels.items()},
            [str(file).removeprefix(prefix) for file in files],
            class_names,
            columns={h: [e.cells[i] for e in ordered] for i, h in enumerate(headings)},
            notes=notes,
        )

    @classmethod
    def of_arrays(
        cls,
        arrays: Mapping[str, tuple[np.ndarray, np.ndarray]],
        names: Sequence[str],
        class_names: Sequence[str],
    ) -> "Listing":
        """From each split's images and labels."""
        height, width, channels = next(iter(arrays.values()))[0].shape[1:]
        return cls(
            lambda: (image for images, _ in arrays.values() for image in np.asarray(images)),
            {split: labels for split, (_, labels) in arrays.items()},
            names,
            class_names,
            (height, width, min(channels, 3)),
        )

    @classmethod
    def of_pictures(
        cls, pictures: Sequence[Any], labels: Any = None, groups: Any = None
    ) -> "Listing":
        """A program's paths, Pillow images or arrays. Paths get the order that a table's would."""
        labels = [""] * len(pictures) if labels is None else [*map(str, labels)]
        cells = [()] * len(pictures) if groups is None else [[str(group)] for group in groups]
        raw = [Path(x).absolute() if isinstance(x, str | os.PathLike) else x for x in pictures]
        are_files = all(isinstance(x, Path) for x in raw)
        paths = raw if are_files else [Path(f"{row:07}") for row in range(len(raw))]
        examples = map(Example, paths, labels, ["train"] * len(raw), cells)
        listing = cls.of_files(Path(), examples, () if groups is None else ["group"])
        return dataclasses.replace(
            listing, images=(listing.images() if are_files else raw).__iter__
        )

    @property
    def are_files(self) -> bool:
        return all(isinstance(image, Path) for image in self.images())

    @classmethod
    def of_splits(cls, splits: Mapping[str, Split], class_names: Sequence[str]) -> "Listing":
        """Decoded images, to be brought to another shape."""
        return cls(
            lambda: (image for split in splits.values() for xs in split.chunks() for image in xs),
            {name: split.labels for name, split in splits.items()},
            [name for split in splits.values() for name in split.names.tolist()],
            class_names,
            next(iter(splits.values())).pixels.shape[1:],
        )
