"""Pictures into a trained model's input, as its training prepared them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from randms.train_lib.data import pictures
from randms.train_lib.data.dataset import Preprocessing, Target
from randms.train_lib.data.decoding import map_batches

Picture = str | os.PathLike[str] | Image.Image | np.ndarray

_FITS = {
    "whole": "Stretch all of it to the shape, bicubic (Pillow's Image.resize).",
    "crop": "Scale it to cover the shape, bicubic, and keep the middle (Pillow's ImageOps.fit).",
}


def prepare_batches(
    given: Iterable[Picture], preprocessing: Preprocessing, size: int
) -> Iterator[tuple[list[Picture], np.ndarray]]:
    """Up to `size` good pictures at a time, with their pixels. The bad are refused at the end."""

    def read(picture: Picture) -> np.ndarray:
        if isinstance(picture, np.ndarray):
            if picture.dtype != np.uint8 and preprocessing.value_range is None:
                raise ValueError(f"it is {picture.dtype}, and must be uint8 from 0 to 255")
        elif not isinstance(picture, Image.Image):
            picture = Path(picture)
        return pictures.decode(picture, preprocessing.target)

    return ((good, np.stack(images)) for good, images in map_batches(read, given, size))


def for_display(
    picture: Picture, side: int, preprocessing: Preprocessing | None = None, *, enlarge: bool = True
) -> Image.Image:
    """In RGB and its own proportions, with this longer side. It shows what a model is shown."""
    raw = picture if isinstance(picture, Image.Image | np.ndarray) else Path(picture)
    target = preprocessing.target if preprocessing else Target((1, 1, 3))
    size = target.shape[:2] if target.fit == "crop" else pictures.header(raw).size
    side = side if enlarge else min(side, max(size))
    height, width = (max(round(length * side / max(size)), 1) for length in size)
    return Image.fromarray(pictures.decode(raw, target._replace(shape=(height, width, 3))))


def steps(preprocessing: Preprocessing) -> tuple[str, ...]:
    """What `prepare_batches` does, for whoever must do the same without it."""
    ranged = []
    if preprocessing.value_range:
        low, high = preprocessing.value_range
        ranged = [
            f"Unless it has 8 bits, spread the values {low} to {high} over 0 to 255, and clip."
        ]
    return (
        "Turn the picture upright by its EXIF tag.",
        *ranged,
        f"Lay transparent pixels on {pictures.BACKGROUND}.",
        _FITS[preprocessing.fit],
        "Convert it to 8-bit sRGB, or to grey for one channel.",
    )
