"""One picture into uint8 pixels, as a viewer shows it. Training and prediction both come here."""

import functools
import io
from pathlib import Path
from typing import IO

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps

from randms.train_lib.data.dataset import Shape

pi_heif.register_heif_opener()

MAX_PIXELS = 120_000_000
BACKGROUND = "white"
STEPS = (  # What `fit` does, for whoever must do the same without it.
    "Turn the picture upright by its EXIF tag.",
    f"Lay transparent pixels on {BACKGROUND}.",
    "Scale it to cover the shape, bicubic, and keep the middle (Pillow's ImageOps.fit).",
    "Convert it to 8-bit sRGB, or to grey for one channel.",
)

# Raster formats alone: Pillow would hand some of the others to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "PPM", "JPEG2000")
SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}
_KNOWN_FORMATS = [name for name in _FORMATS if name in Image.OPEN]

File = Path | IO[bytes]


class TooLargeError(ValueError):
    """A picture past `MAX_PIXELS`."""

    def __init__(self) -> None:
        super().__init__(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")


def open_picture(file: File) -> Image.Image:
    """Reads a file's header. Its content tells the format, not its name."""
    try:
        image = Image.open(file, formats=_KNOWN_FORMATS)
    except Image.DecompressionBombError:
        raise TooLargeError from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise TooLargeError
    return image


def decode(file: File, shape: Shape) -> np.ndarray:
    """The pixels of a file, brought to `shape`."""
    with open_picture(file) as image:
        side = 2 * max(shape[:2])
        image.draft(None, (side, side))  # A large JPEG decodes much faster at a fraction of it.
        return fit(image, shape)


def fit(image: Image.Image | np.ndarray, shape: Shape) -> np.ndarray:
    """Turns a picture upright, scales it to cover `shape`, and keeps the middle."""
    if isinstance(image, np.ndarray):
        if image.shape == shape:
            return image
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    height, width, channels = shape
    profile = image.info.get("icc_profile")
    image = _flatten(_upright_8_bit(image))
    image = ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC)
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    return np.asarray(image.convert("L" if channels == 1 else "RGB")).reshape(shape)


def is_grey(image: Image.Image) -> bool:
    """Whether the header promises a picture without colour."""
    return Image.getmodebase(image.mode) == "L" and image.mode not in ("P", "PA")


def _upright_8_bit(image: Image.Image) -> Image.Image:
    tiles = getattr(image, "tile", None)  # Gone once the pixels are loaded.
    stored_as = tiles[0].args if tiles and image.format == "PNG" else None
    bits = getattr(image, "tag_v2", {}).get(258, (16,))[0]  # A TIFF's BitsPerSample.
    image = ImageOps.exif_transpose(image)
    key = image.info.get("transparency")

    # Pillow brings these PNGs' pixels to 8 bits, but not the colour that stands for transparent.
    if key is not None and stored_as in ("L;2", "L;4"):
        levels = 2 ** int(str(stored_as)[-1]) - 1
        image.info["transparency"] = key * 255 // levels if key <= levels else key
    elif key is not None and stored_as == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)

    if image.mode[0] not in "IF":
        return image
    if image.mode == "I" and bits == 32:
        raise ValueError("32-bit integers have no agreed white; save it with 8 or 16 bits")
    values = np.asarray(image)  # Pillow would clip these at 255, where they need scaling.
    white = 1 if image.mode == "F" else 4095 if bits == 12 else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values lie outside 0 to {white}; save it with 8 or 16 bits")
    grey = Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    if key is not None:
        grey.putalpha(Image.fromarray(values != key))
    return grey


def _flatten(image: Image.Image) -> Image.Image:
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
