"""Decodes many pictures in parallel, and names every one that is bad."""

import concurrent.futures
import dataclasses
import itertools
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import UnidentifiedImageError

from randms.train_lib.data import pictures
from randms.train_lib.data.dataset import Shape
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

DEFAULT_SIDE = 64
_IN_FLIGHT = 128

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Wanted:
    """The shape that a caller asks for. What it leaves unset, the pictures decide."""

    size: tuple[int, int] | None = None  # Height, width.
    channels: int | None = None

    def or_else(self, height: int, width: int, channels: int) -> Shape:
        return (*(self.size or (height, width)), self.channels or channels)


def choose_shape(files: Iterable[pictures.File], wanted: Wanted) -> Shape:
    """The shape to decode to, from headers alone. Pictures that are too large are refused here.

    Small pictures of one size keep it. Others become squares of at most `DEFAULT_SIDE`.
    """
    sizes, grey, too_large = [], True, []
    with warnings.catch_warnings(action="ignore"):
        for file in files:
            try:
                with pictures.open_picture(file) as image:
                    sizes.append((image.height, image.width))
                    grey &= pictures.is_grey(image)
            except pictures.TooLargeError as error:
                too_large.append(f"{file}: {error}")
            except Exception:  # Named by `decode_all`, together with what fails later.
                continue
    refuse(too_large)
    if len(set(sizes)) == 1 and max(sizes[0]) <= DEFAULT_SIDE:
        return wanted.or_else(*sizes[0], 1 if grey else 3)
    side = min(DEFAULT_SIDE, int(np.median(np.min(sizes, axis=1)))) if sizes else DEFAULT_SIDE
    if not wanted.size and side == DEFAULT_SIDE:
        logger.info(
            f"Shrinking the images to {side}×{side}; data.image_size sets another side. "
            "With few photos, --config=finetune is usually far more accurate."
        )
    return wanted.or_else(side, side, 1 if grey else 3)


def decode_all(files: Iterable[pictures.File], shape: Shape) -> Iterator[np.ndarray]:
    """Each file's pixels, in order. If any fail, they are refused together at the end."""
    for _, images in decode_batches(files, shape, pictures.decode, _IN_FLIGHT):
        yield from images


def decode_batches(
    files: Iterable[T], shape: Shape, decode: Callable[[T, Shape], np.ndarray], size: int
) -> Iterator[tuple[list[T], np.ndarray]]:
    """Up to `size` good files at a time, with their pixels. The bad are refused at the end."""
    faults, remaining = [], iter(files)

    def attempt(file: T) -> np.ndarray | None:
        try:
            return decode(file, shape)
        except Exception as error:  # Pillow's decoders raise a dozen kinds.
            name = file if isinstance(file, str | os.PathLike) else type(file).__name__
            faults.append(f"{name}: {_reason(error)}")
            return None

    with concurrent.futures.ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        while batch := list(itertools.islice(remaining, size)):
            with warnings.catch_warnings(action="ignore"):  # Pillow remarks on harmless metadata.
                images = list(pool.map(attempt, batch))
            good = [file for file, image in zip(batch, images, strict=True) if image is not None]
            if good:
                yield good, np.stack([image for image in images if image is not None])
    refuse(faults)


def is_picture(path: Path) -> bool:
    """Whether a file has a picture's suffix or, failing that, a picture's header."""
    if path.suffix.lower() in pictures.SUFFIXES:
        return True
    if not path.is_file():
        return False
    try:
        with warnings.catch_warnings(action="ignore"), pictures.open_picture(path):
            return True
    except Exception as error:
        return isinstance(error, pictures.TooLargeError)


def refuse(faults: list[str]) -> None:
    """Raises one error for all of these files, if there are any."""
    if faults:
        count = "1 image" if len(faults) == 1 else f"{len(faults)} images"
        lines = "".join(f"\n  {fault}" for fault in sorted(faults))
        raise UsageError(f"Cannot use {count}. Repair or remove:{lines}")


def _reason(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not an image in a known format"
    return getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
