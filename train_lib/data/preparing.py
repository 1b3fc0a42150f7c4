"""Pictures into a trained model's input, as its training prepared them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from randms.train_lib.data import pictures
from randms.train_lib.data.dataset import Preprocessing, Shape
from randms.train_lib.data.decoding import decode_batches

Picture = str | os.PathLike[str] | Image.Image | np.ndarray


def prepare_batches(
    given: Iterable[Picture], preprocessing: Preprocessing, size: int
) -> Iterator[tuple[list[Picture], np.ndarray]]:
    """Up to `size` good pictures at a time, with their pixels. The bad are refused at the end."""
    return decode_batches(given, preprocessing.shape, _read, size)


def steps(preprocessing: Preprocessing) -> tuple[str, ...]:
    """What `prepare_batches` does, for whoever must do the same without it."""
    return pictures.STEPS


def _read(picture: Picture, shape: Shape) -> np.ndarray:
    if isinstance(picture, np.ndarray) and picture.dtype != np.uint8:
        raise ValueError(f"it is {picture.dtype}, and must be uint8 from 0 to 255")
    if isinstance(picture, np.ndarray | Image.Image):
        return pictures.fit(picture, shape)
    return pictures.decode(Path(picture), shape)
