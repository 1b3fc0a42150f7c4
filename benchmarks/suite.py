"""Sets of a few labelled photos, and tables of any of their images.

A set is a folder with `labelled/train`, `labelled/test`, and a `pool.csv` of more labelled images.
"""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.special


class Photo(NamedTuple):
    path: Path
    label: str


def sets(folder: Path, only: str | None = None) -> list[Path]:
    """`only` has the names of some, with commas."""
    found = sorted(path.parent.resolve() for path in folder.glob("*/pool.csv"))
    return [path for path in found if not only or path.name in only.split(",")]


def labelled(folder: Path, split: str) -> list[Photo]:
    return [Photo(path, path.parent.name) for path in sorted(folder.glob(f"labelled/{split}/*/*"))]


def pool(folder: Path) -> list[Photo]:
    rows = csv.DictReader((folder / "pool.csv").read_text().splitlines())
    return [Photo(folder / row["path"], row["label"]) for row in rows]


def draw(folder: Path, per_class: int, seed: int) -> tuple[list[Photo], list[Photo]]:
    """So many of each class, or all that it has, and the rest. No test image is among them.

    Seed 0 begins with the set's own training images.
    """
    first, photos = labelled(folder, "train") if seed == 0 else [], pool(folder)
    photos += labelled(folder, "train") if seed else []
    photos = first + [photos[i] for i in np.random.RandomState(seed).permutation(len(photos))]
    classes = ([p for p in photos if p.label == name] for name in sorted({p.label for p in photos}))
    chosen = [photo for members in classes for photo in members[:per_class]]
    return chosen, [photo for photo in photos if photo not in chosen]


def measures(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """In per cent of all the images: those that are right, above 0.99, and both that and wrong."""
    confidence, right = scipy.special.softmax(logits, 1).max(1), logits.argmax(1) == labels
    shares = {"accuracy": right, "confidence": confidence, "sure": confidence > 0.99}
    shares["sure_and_wrong"] = shares["sure"] & ~right
    return {name: round(100 * float(np.mean(x)), 2) for name, x in shares.items()}


def write_table(path: Path, **splits: Iterable[Photo]) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        rows = ([*photo, split] for split, photos in splits.items() for photo in photos)
        csv.writer(file).writerows([["path", "label", "split"], *rows])
    return str(path)
