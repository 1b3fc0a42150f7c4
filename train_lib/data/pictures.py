"""One picture into uint8 pixels, as a viewer shows it. Training and prediction both come here."""

import contextlib
import functools
import importlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin, UnidentifiedImageError

from randms.train_lib.data import depth, jpeg, limits, thumbnails, tiff
from randms.train_lib.data.dataset import Target

with contextlib.suppress(ImportError):  # It is an extra, since its wheels are under the GPL.
    importlib.import_module("pillow_heif").register_heif_opener()
# Scanners and printers embed colour profiles of several megabytes. Pillow's own limit is one.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 2**25)

BACKGROUND = "white"

# Raster formats alone: Pillow would hand some of the others to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "PPM", "JPEG2000")
SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}
SUFFIXES |= {".heic", ".heif", ".hif"}
_KNOWN_FORMATS = [name for name in _FORMATS if name in Image.OPEN]
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_TURNS = {  # By EXIF orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

File = Path | IO[bytes]
Raw = File | Image.Image | np.ndarray


class NeedsExtraError(ValueError):
    """A picture that an extra would read."""


class Header(NamedTuple):
    size: tuple[int, int]  # Height and width, upright.
    grey: bool
    deep: bool  # Whether it has `samples`.


class _Flat(NamedTuple):
    """A picture in 8 bits without transparency, not yet turned."""

    image: Image.Image
    orientation: int = 1
    profile: bytes | None = None
    box: tuple[float, ...] | None = None  # What of a JPEG's draft is the picture.


def open_picture(file: IO[bytes]) -> Image.Image:
    """Reads a file's header. Its content tells the format, not its name."""
    file.seek(0)
    start = file.read(16)
    try:
        image: Image.Image = Image.open(file, formats=_KNOWN_FORMATS)
    except (
        Image.DecompressionBombError
    ):  # Phones have outgrown Pillow's limit, and we have our own.
        file.seek(0)
        kind = "JPEG" if start.startswith(b"\xff\xd8") else "HEIF" if start[4:8] == b"ftyp" else ""
        if kind not in Image.OPEN:
            raise limits.TooLargeError from None
        image = Image.OPEN[kind][0](file, "")
    except UnidentifiedImageError:
        if start[4:12] in _HEIC_BRANDS and "HEIF" not in Image.OPEN:
            raise NeedsExtraError("HEIC needs the extra `heic`: pip install '.[heic]'") from None
        raise
    is_photo = image.format in ("JPEG", "MPO", "HEIF")
    if image.width * image.height > (limits.MAX_PHOTO_PIXELS if is_photo else limits.MAX_PIXELS):
        raise limits.TooLargeError
    return image


def header(raw: Raw) -> Header:
    """What is known of a picture without decoding it."""
    with _opened(raw) as picture:
        if isinstance(picture, np.ndarray):
            return Header(picture.shape[:2], picture.shape[2:] in ((), (1,)), _is_deep(picture))
        if isinstance(picture, _Tiff):
            size, bands, alpha, orientation, _ = picture.layout
            return Header(_upright(size, orientation), bands - alpha == 1, True)
        # A PNG's own getexif decodes it, and a TIFF's size is upright already.
        turned = picture.format != "TIFF" and picture.info.keys() & {"exif", "xmp"}
        exif = Image.Image.getexif(picture) if turned else {}
        size = _upright(picture.size[::-1], exif.get(ExifTags.Base.Orientation, 1))
        grey = Image.getmodebase(picture.mode) == "L" and picture.mode not in ("P", "PA")
        return Header(size, grey, _is_deep(picture))


def samples(raw: Raw) -> depth.Samples:
    """The stored values of a picture whose header is `deep`."""
    with _opened(raw) as picture:
        return _samples(picture)


def decode(raw: Raw, target: Target) -> np.ndarray:
    """A picture's pixels, upright and brought to the target's shape."""
    with _flat(raw, target, _draft_side(target)) as flat:
        return _fitted(flat, target)


def decode_with_thumbnail(raw: Raw, target: Target) -> tuple[np.ndarray, np.ndarray]:
    with _flat(raw, target, _draft_side(target)) as flat:
        pixels = _fitted(flat, target)
        if flat.box is None or _draft_side(target) >= thumbnails.SIDE:
            return pixels, _thumbnail(flat)
    with _flat(raw, target, thumbnails.SIDE) as flat:
        return pixels, _thumbnail(flat)


class _Tiff(NamedTuple):
    file: IO[bytes]
    layout: tiff.Layout


_Opened = Image.Image | np.ndarray | _Tiff


@contextlib.contextmanager
def _opened(raw: Raw, *, pillow_alone: bool = False) -> Iterator[_Opened]:
    if isinstance(raw, Image.Image | np.ndarray):
        yield raw
        return
    with raw.open("rb") if isinstance(raw, Path) else contextlib.nullcontext(raw) as file:
        if not pillow_alone and tiff.is_tiff(file) and (layout := tiff.layout(file)):
            yield _Tiff(file, layout)
        else:
            with open_picture(file) as image:
                yield image


@contextlib.contextmanager
def _flat(raw: Raw, target: Target, draft_side: int) -> Iterator[_Flat]:
    # A model of this preprocessing was trained on what Pillow shows, and must be given the same.
    pillow_alone = target.fit == "crop" and target.value_range is None
    with _opened(raw, pillow_alone=pillow_alone) as picture:
        if not isinstance(picture, Image.Image):
            image = depth.to_8_bit(_samples(picture), target.value_range)
            flat = _Flat(_on_background(image))
            if isinstance(picture, _Tiff):
                flat = _Flat(flat.image, picture.layout.orientation, picture.layout.profile)
            yield flat
            return
        # A large JPEG decodes much faster at a fraction of its size.
        draft = picture.draft(None, (draft_side, draft_side)) if picture is not raw else None
        if picture is not raw and picture.format in ("JPEG", "MPO"):
            picture = jpeg.loaded(picture, draft_side)
        if picture.mode[0] in "IF" or (depth.is_deep(picture) and not pillow_alone):
            image = depth.to_8_bit(_samples(picture), target.value_range)
        else:
            image = _with_8_bit_key(picture)
        picture.load()  # Pillow turns a TIFF here, and drops its tag.
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
        box = draft[1] if draft else None
        yield _Flat(_on_background(image), orientation, picture.info.get("icc_profile"), box)


def _fitted(flat: _Flat, target: Target) -> np.ndarray:
    height, width, channels = target.shape
    resize = ImageOps.fit if target.fit == "crop" else Image.Image.resize
    image = resize(_turned(flat.image, flat.orientation), (width, height), Image.Resampling.BICUBIC)
    if flat.profile and (transform := _to_srgb(flat.profile, image.mode)):
        image = transform.apply(image)
    return np.asarray(image.convert("L" if channels == 1 else "RGB")).reshape(target.shape)


def _thumbnail(flat: _Flat) -> np.ndarray:
    small = Image.fromarray(thumbnails.thumbnail(flat.image, flat.box))
    return np.asarray(_turned(small, flat.orientation))


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _draft_side(target: Target) -> int:
    return 2 * max(target.shape[:2])


def _upright(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return size[::-1] if orientation in (5, 6, 7, 8) else size


def _is_deep(picture: Image.Image | np.ndarray) -> bool:
    return picture.dtype != np.uint8 if isinstance(picture, np.ndarray) else depth.is_deep(picture)


def _samples(picture: _Opened) -> depth.Samples:
    if isinstance(picture, _Tiff):
        return tiff.read(*picture)
    if isinstance(picture, np.ndarray):
        return depth.Samples(np.atleast_3d(picture), depth.white_of(picture.dtype), ordinary=False)
    return depth.samples_of(picture)


def _with_8_bit_key(image: Image.Image) -> Image.Image:
    """Pillow brings some PNGs' pixels to 8 bits, but not the colour that stands for transparent."""
    tiles = getattr(image, "tile", None)  # Gone once the pixels are loaded.
    key = image.info.get("transparency")
    stored_as = tiles[0].args if tiles and image.format == "PNG" and key is not None else None
    if stored_as not in ("L;2", "L;4", "RGB;16B"):
        return image
    image = image.copy()
    if isinstance(key, int):
        levels = 2 ** int(str(stored_as)[-1]) - 1
        image.info["transparency"] = key * 255 // levels if key <= levels else key
    else:
        image.info["transparency"] = tuple(value >> 8 for value in key or ())
    return image


def _on_background(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, BACKGROUND)
        return Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


@functools.lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or does not suit the pixels, which viewers ignore too."""
    if mode == "L":  # A grey profile holds nothing but a gamma.
        return None
    try:
        return ImageCms.buildTransform(
            ImageCms.getOpenProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # Threads share the transform.
        )
    except ImageCms.PyCMSError:
        return None
