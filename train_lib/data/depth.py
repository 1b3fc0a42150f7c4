"""Pictures of more than 8 bits, signed or float: their values, and the range that a set fills."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from randms.train_lib.data.dataset import Range, as_pillow

FULL = 0.95  # A set that fills this share of its type's range is given all of it.
STRAY = 8  # Lone pixels that widen the range this many times are faults of the sensor.

_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if np.little_endian else "16L"}


class Samples(NamedTuple):
    """A picture's values as they are stored."""

    values: np.ndarray  # Height, width, and 1 or 3 channels.
    white: float | None  # By its type. Integers of 32 bits have none.
    alpha: np.ndarray | None = None  # uint8.
    ordinary: bool = True  # Whether Pillow by itself shows it, from 0 to `white`.


def white_of(dtype: np.dtype, bits: int | None = None) -> float | None:
    bits = bits or 8 * dtype.itemsize
    return 1 if dtype.kind in "fb" else 2**bits - 1 if bits <= 16 else None


def is_deep(image: Image.Image) -> bool:
    """Whether the header promises more than 8 bits."""
    return image.mode[0] in "IF" or _has_deep_colour(image)


def stored_values(image: Image.Image) -> np.ndarray:
    """Height, width and bands, with all their bits."""
    return _deep_colour(image) if _has_deep_colour(image) else np.atleast_3d(np.asarray(image))


def samples_of(image: Image.Image) -> Samples:
    """The values of a picture that `is_deep`."""
    key = image.info.get("transparency")
    bits = getattr(image, "tag_v2", {}).get(258, (16,))[0]  # A TIFF's BitsPerSample.
    values = stored_values(image)
    alpha = None if key is None else (values != key).any(axis=-1) * np.uint8(255)
    if values.shape[-1] in (2, 4):
        values, alpha = values[..., :-1], (values[..., -1] >> 8).astype(np.uint8)
    return Samples(values, white_of(values.dtype, bits), alpha)


def is_opacity(band: np.ndarray, white: float | None) -> bool:
    """Whether a fourth band is clearly transparency, which is mostly all or nothing."""
    opaque = np.count_nonzero(band == white)
    return bool(opaque and opaque + np.count_nonzero(band == 0) >= 0.6 * band.size)


def to_8_bit(samples: Samples, value_range: Range | None) -> Image.Image:
    """Spreads `value_range` over 0 to 255, or else the range of the type."""
    values = samples.values
    if values.dtype != np.uint8:
        if value_range is not None:
            low, high = value_range
            values = np.nan_to_num(values.astype(np.float64), nan=low).clip(low, high) - low
        elif samples.white is None:
            raise ValueError("32-bit integers have no agreed white; save it with 8 or 16 bits")
        else:
            low, high = 0, samples.white
            if not low <= values.min() <= values.max() <= high:
                raise ValueError(
                    f"its values lie outside 0 to {high}, and the model was not trained on such "
                    "images; save it with 8 bits"
                )
        values = np.rint(values * np.float32(255 / (high - low))).astype(np.uint8)
    image = as_pillow(values)
    if samples.alpha is not None:
        image.putalpha(Image.fromarray(samples.alpha))
    return image


class Extent(NamedTuple):
    """What one picture tells of its set's range."""

    name: str
    whole: Range | None  # None for 8 bits, which stay as they are.
    solid: Range | None  # Without lone pixels.
    white: float | None
    ordinary: bool


def extent(name: str, samples: Samples) -> Extent:
    values, whole, solid = samples.values, None, None
    if values.dtype != np.uint8 and (finite := np.isfinite(values)).any():
        whole = solid = float(values[finite].min()), float(values[finite].max())
        if values.shape[1] > 2 and finite.all():
            pairs = [values[:, 1:], values[:, :-1]]
            solid = float(np.max(pairs, axis=0).min()), float(np.min(pairs, axis=0).max())
    return Extent(name, whole, solid, samples.white, samples.ordinary)


def choose_range(extents: Iterable[Extent]) -> Range | None:
    """From the least value to the greatest, unless a few hot or dead pixels would darken all."""
    extents = list(extents)
    ordinary = all(e.ordinary for e in extents)
    if not (deep := [e for e in extents if e.whole]):
        return None if ordinary else (0.0, 65535.0)
    fractions = [e.name for e in deep if e.white == 1 and np.abs(e.whole or 0).max() <= 1]
    integers = [e.name for e in deep if e.white != 1]
    if fractions and integers:
        raise ValueError(
            f"{fractions[0]} holds fractions and {integers[0]} whole numbers, so no one range "
            "suits both. Save all the images in one type"
        )
    (low, high), (solid_low, solid_high) = (
        (float(np.min(ranges)), float(np.max(ranges)))
        for ranges in (np.array([e.whole for e in deep]), np.array([e.solid for e in deep]))
    )
    if high - low > STRAY * (solid_high - solid_low) > 0:
        low, high = solid_low, solid_high
    white = max(e.white or 0 for e in deep)
    if low >= 0 and FULL * white <= high - low and high <= white and all(e.white for e in deep):
        return None if ordinary else (0.0, float(white))
    return low, high if high > low else low + 1


def _raw_mode(tile: Any) -> str:
    mode = tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
    return mode if isinstance(mode, str) else ""


def _has_deep_colour(image: Image.Image) -> bool:
    tiles = getattr(image, "tile", None)  # Gone once the pixels are loaded.
    bands, _, depth = _raw_mode(tiles[0]).partition(";") if tiles else ("", "", "")
    return bands in ("LA", "RGB", "RGBA") and depth in _OTHER_BYTE


def _deep_colour(image: Any) -> np.ndarray:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low."""

    def read_as(mode: str) -> np.ndarray:
        with Image.open(image.fp) as again:
            again.tile = [  # type: ignore[attr-defined]
                t._replace(args=(mode, *t.args[1:]) if isinstance(t.args, tuple) else mode)
                for t in image.tile
            ]
            return np.asarray(again)

    bands, _, depth = (mode := _raw_mode(image.tile[0])).partition(";")
    if bands == "LA":  # Four bytes a pixel, as they are stored.
        return read_as("RGBA").view(">u2").astype(np.uint16)
    return read_as(mode).astype(np.uint16) << 8 | read_as(f"{bands};{_OTHER_BYTE[depth]}")
