"""The TIFFs that Pillow misreads: deep, white-is-zero, or with channels in pages or extra bands."""

import math
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from randms.train_lib.data import depth, limits

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2  # Photometric interpretations.
_PREMULTIPLIED = 1  # A kind of extra sample.
_BUILT_IN = (1, 8, 32773, 32946, 34925)  # Compressions that tifffile reads without imagecodecs.


class Layout(NamedTuple):
    size: tuple[int, int]  # Height and width, as stored.
    bands: int  # With any alpha.
    alpha: bool
    orientation: int
    profile: bytes | None


def is_tiff(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) in _SIGNATURES


def layout(file: IO[bytes]) -> Layout | None:
    """From the header. None for an 8-bit picture that Pillow reads rightly."""
    with _open(file) as tiff:
        return _layout(tiff.series[0])


def read(file: IO[bytes], layout: Layout) -> depth.Samples:
    """The values as they are stored, with white the greatest. Two channels are red and green."""
    with _open(file) as tiff:
        series = tiff.series[0]
        page, pages, axes = series.keyframe, len(series), series.axes
        bits, photometric = page.bitspersample, page.photometric
        if page.compression in _BUILT_IN and bits % 8 == 0 and page.predictor < 3:
            values = np.moveaxis(series.asarray(), [axes.index("Y"), axes.index("X")], [0, 1])
            premultiplied = _PREMULTIPLIED in page.extrasamples
        else:
            values, premultiplied = _read_with_pillow(file, pages, layout, page.dtype), False
    values = values.reshape(*layout.size, layout.bands)
    white, alpha = depth.white_of(values.dtype, bits), None
    if layout.alpha:
        values, band = values[..., :-1], values[..., -1]
        if not depth.is_opacity(band, white):
            raise ValueError(
                "its last band could be transparency or a measurement such as infrared. Save it "
                "without that band, or as PNG if it is transparency"
            )
        alpha = np.rint(band * (255 / (white or 1))).astype(np.uint8)
        if premultiplied:
            values = (values * 255.0 / alpha.clip(1)[..., None]).clip(0, white).astype(values.dtype)
    if photometric == _WHITE_IS_ZERO:
        values = ~values if values.dtype.kind in "ib" or not white else white - values
    if values.shape[-1] == 2:
        values = np.dstack([values, np.full_like(values[..., 0], values.min())])
    ordinary = pages == 1 and (
        photometric == _RGB or (photometric, layout.bands) == (_BLACK_IS_ZERO, 1)
    )
    return depth.Samples(values, white, alpha, ordinary)


def _open(file: IO[bytes]) -> Any:
    import tifffile  # Slow to import.

    file.seek(0)
    return tifffile.TiffFile(file)


def _layout(series: Any) -> Layout | None:
    page = series.keyframe
    sizes = dict(zip(series.axes, series.shape, strict=True))
    size = sizes["Y"], sizes["X"]
    if math.prod(size) > limits.MAX_PIXELS:
        raise limits.TooLargeError
    bands = math.prod(series.shape) // math.prod(size)
    alpha = any(page.extrasamples)
    stacked = math.prod(n for axis, n in sizes.items() if axis not in "YXSCQ")
    if stacked > 1 or (bands > page.samplesperpixel > 1):
        raise ValueError(
            f"it is a stack of {bands // page.samplesperpixel} pictures, and not one. Save one of "
            "them, or their projection"
        )
    if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        return None
    if bands - alpha > 3:
        raise ValueError(
            f"it has {bands} channels or planes, and a picture has at most 3. Save those that "
            "matter"
        )
    small = page.bitspersample <= 8 and page.dtype.kind in "ub"
    if small and not alpha and (bands == 1 or page.photometric == _RGB):
        return None
    return Layout(size, bands, alpha, int(page.tags.valueof(274, 1)), page.tags.valueof(34675))


def _read_with_pillow(file: IO[bytes], pages: int, layout: Layout, dtype: np.dtype) -> np.ndarray:
    """For LZW and the other compressions that only Pillow's libtiff has."""
    planes = []
    with Image.open(file, formats=["TIFF"]) as image:
        for page in range(pages):
            image.seek(page)
            planes.append(_unturned(depth.stored_values(image), layout.orientation))
    values = np.dstack(planes)
    if values.shape != (*layout.size, layout.bands):
        raise ValueError("its channels cannot be read with this compression. Save it without")
    return values.astype(dtype)


def _unturned(values: np.ndarray, orientation: int) -> np.ndarray:
    """Pillow turns a TIFF upright as it reads it."""
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    values = values[::rows, ::columns]
    return values.swapaxes(0, 1) if 5 <= orientation <= 8 else values
