"""Decodes many pictures in parallel, and names every one that is bad."""

import concurrent.futures
import dataclasses
import itertools
import logging
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from PIL import UnidentifiedImageError

from randms.train_lib.data import depth, limits, pictures
from randms.train_lib.data.dataset import Range, Shape, Target
from randms.train_lib.data.readers.listing import Listing
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

DEFAULT_SIDE = 64
_IN_FLIGHT, _IN_FLIGHT_BYTES = 128, 2**27
_SMALL_ARRAY = 2**16
_MAX_NAMED = 50

T = TypeVar("T")
R = TypeVar("R")


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What a caller asks for. What it leaves unset, the pictures decide."""

    size: tuple[int, int] | None = None  # Height, width.
    channels: int | None = None
    fit: str = "whole"

    def or_else(self, height: int, width: int, channels: int) -> Shape:
        return (*(self.size or (height, width)), self.channels or channels)


def survey(listing: Listing, wanted: Wanted) -> tuple[Shape, np.ndarray]:
    """From headers alone: the shape to decode to, and which pictures have values to be ranged.

    Arrays, and small pictures of one size, keep it. Others become small squares.
    """
    sizes, grey, too_large = [], True, []
    deep = np.zeros(len(listing.names), bool)
    with warnings.catch_warnings(action="ignore"):
        for row, raw in enumerate(listing.images()):
            try:
                size, is_grey, deep[row] = pictures.header(raw)
            except limits.TooLargeError as error:
                too_large.append(_fault(raw, error))
            except Exception:  # Named by `decode_all`, together with what fails later.
                continue
            else:
                sizes.append(size)
                grey &= is_grey
    refuse(too_large)
    if listing.shape:
        return wanted.or_else(*listing.shape), deep
    if len(set(sizes)) == 1 and max(sizes[0]) <= DEFAULT_SIDE:
        return wanted.or_else(*sizes[0], 1 if grey else 3), deep
    side = min(DEFAULT_SIDE, int(np.median(np.min(sizes, axis=1)))) if sizes else DEFAULT_SIDE
    if not wanted.size and side == DEFAULT_SIDE:
        logger.info(
            f"Shrinking the images to {side}×{side}; data.image_size sets another size. "
            "With few photos, --config=finetune is usually far more accurate."
        )
    return wanted.or_else(side, side, 1 if grey else 3), deep


def own_range(listing: Listing, deep: np.ndarray) -> Range | None:
    """The range that the deep pictures of the training split fill, or else those of the others."""

    def extent(named: tuple[str, pictures.Raw]) -> depth.Extent | None:
        try:
            return depth.extent(named[0], pictures.samples(named[1]))
        except Exception:  # Named by `decode_all`.
            return None

    if not deep.any():
        return None
    training = deep & (np.arange(len(deep)) < len(listing.labels.get("train", ())))
    named = zip(listing.names, listing.images(), strict=True)
    chosen = itertools.compress(named, training if training.any() else deep)
    extents = (e for _, found in map_batches(extent, chosen, _IN_FLIGHT) for e in found if e)
    try:
        return depth.choose_range(extents)
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def decode_all(
    images: Iterable[pictures.Raw], target: Target
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each one's pixels and thumbnail, in order. Any that fail are refused together at the end."""
    size = max(1, min(_IN_FLIGHT, _IN_FLIGHT_BYTES // math.prod(target.shape)))
    for _, decoded in map_batches(
        lambda x: pictures.decode_with_thumbnail(x, target), images, size
    ):
        yield from decoded


def map_batches(
    read: Callable[[T], R], files: Iterable[T], size: int
) -> Iterator[tuple[list[T], list[R]]]:
    """Up to `size` good files at a time, with what was read. The bad are refused at the end."""
    faults, remaining = [], iter(files)

    def attempt(file: T) -> list[R]:
        try:
            return [read(file)]
        except Exception as error:  # Pillow's decoders raise a dozen kinds.
            faults.append(_fault(file, error))
            return []

    with concurrent.futures.ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        while batch := list(itertools.islice(remaining, size)):
            # A small array needs little but Python, for which threads would only queue.
            is_light = isinstance(batch[0], np.ndarray) and batch[0].size < _SMALL_ARRAY
            with warnings.catch_warnings(action="ignore"):  # Pillow remarks on harmless metadata.
                results = list((map if is_light else pool.map)(attempt, batch))
            if good := list(itertools.compress(batch, results)):
                yield good, list(itertools.chain.from_iterable(results))
    refuse(faults)


def refuse(faults: list[str]) -> None:
    """Raises one error for all of these files, if there are any."""
    if faults:
        count = "1 image" if len(faults) == 1 else f"{len(faults)} images"
        lines = sorted(set(faults))
        if len(lines) > _MAX_NAMED:
            lines[_MAX_NAMED:] = [f"and {len(lines) - _MAX_NAMED} more"]
        raise UsageError("\n  ".join([f"Cannot use {count}. Repair or remove:", *lines]))


def _fault(file: object, error: Exception) -> str:
    name = file if isinstance(file, str | os.PathLike) else type(file).__name__
    return f"{name}: {why_unreadable(error)}"


def why_unreadable(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not an image in a known format"
    return getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
