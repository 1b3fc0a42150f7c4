"""Measures the search for copies: what it joins in a set as it is, and what it misses.

    python -m benchmarks.data_copies cifar100_100.npz suite/hands suite/steel

A source is an .npz with `x_train` and `x_test`, or a folder of pictures. A sample of its images is
changed in each way, saved as JPEG of quality 85, and looked for among the whole set.
"""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from randms.train_lib import data
from randms.train_lib.data import pictures
from randms.train_lib.data.copies import group_copies
from randms.train_lib.data.dataset import Target

SAMPLE = 100  # For each change.
CHANGES = [
    ImageOps.mirror,
    lambda image: image.rotate(90, expand=True),
    lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    lambda image: image.resize((224, 160)),
    lambda image: ImageEnhance.Brightness(ImageOps.flip(image)).enhance(0.8).resize((96, 128)),
]


def read(source: Path) -> tuple[list[Image.Image], np.ndarray]:
    """The images and their labels. A folder's name serves as the label."""
    if source.is_dir():
        paths = data.find_pictures(source)
        _, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
        return [Image.open(path).convert("RGB") for path in paths], labels
    with np.load(source) as arrays:
        x, y = (np.concatenate([arrays[f"{v}_train"], arrays[f"{v}_test"]]) for v in "xy")
    return [Image.fromarray(image.squeeze()) for image in x], y


def saved(image: Image.Image) -> io.BytesIO:
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file


def thumbnails(images: list[pictures.Raw]) -> np.ndarray:
    return np.stack([pictures.decode_with_thumbnail(x, Target((32, 32, 3)))[1] for x in images])


def groups(small: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return group_copies(small, np.arange(len(small)), labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    print("| Set | Images | Joined to another | Copies missed |\n|---|---|---|---|")
    for source in parser.parse_args().sources:
        images, labels = read(source)
        small = thumbnails(images)
        chosen = np.random.default_rng(0).choice(len(images), len(CHANGES) * SAMPLE, replace=False)
        changed = [saved(CHANGES[i // SAMPLE](images[row])) for i, row in enumerate(chosen)]
        found = groups(np.concatenate([small, thumbnails(changed)]), np.r_[labels, labels[chosen]])
        missed = (found[chosen] != found[len(images) :]).sum()
        joined = len(images) - len(set(groups(small, labels)))
        print(f"| {source.stem} | {len(images):,} | {joined} | {missed} of {len(chosen)} |")


if __name__ == "__main__":
    main()
