"""Limits on a source's size, so that a mistake is refused before it fills memory or disk."""

import math
import shutil
import zipfile
from pathlib import Path

from randms.train_lib.data.dataset import Shape
from randms.train_lib.errors import UsageError

MAX_IMAGE_SIZE = 2048
MAX_PIXELS = 120_000_000  # Of one picture.
MAX_PHOTO_PIXELS = 260_000_000  # Of a JPEG or a HEIC, as phones take them.
MAX_IMAGES = 2_000_000
MAX_BYTES = 32 * 10**9  # Of a source, unpacked or decoded.
MAX_BYTES_OF_LARGE_IMAGES = 4 * 10**9  # For those of more than `LARGE_SIDE` squared pixels.
LARGE_SIDE = 1024
MAX_EXPANSION = 500  # Of an archive or .npz that unpacks to more than `SMALL_BYTES`.
SMALL_BYTES = 64 * 10**6


class TooLargeError(ValueError):
    """A picture past `MAX_PIXELS`."""

    def __init__(self) -> None:
        super().__init__(
            f"larger than the limit of {MAX_PIXELS // 10**6} megapixels, or "
            f"{MAX_PHOTO_PIXELS // 10**6} for JPEG and HEIC"
        )


def check_count(count: int) -> None:
    if count > MAX_IMAGES:
        raise UsageError(f"The source has {count:,} images, and the limit is {MAX_IMAGES:,}.")


def check_decoded(count: int, shape: Shape, folder: Path) -> None:
    """Refuses `count` images that are too much to decode into `folder`."""
    size, large = count * math.prod(shape), shape[0] * shape[1] > LARGE_SIDE**2
    limit = MAX_BYTES_OF_LARGE_IMAGES if large else MAX_BYTES
    need = f"{count:,} images of {'×'.join(map(str, shape))} take {size / 1e9:.1f} GB"
    if size > limit:
        which = f" for images larger than {LARGE_SIDE}×{LARGE_SIDE}" if large else ""
        raise UsageError(
            f"{need}, and the limit is {limit // 10**9} GB{which}. Lower data.image_size."
        )
    if size > (free := shutil.disk_usage(folder).free):
        raise UsageError(
            f"{need}, and the cache's disk has {free / 1e9:.1f} GB free. Lower data.image_size, "
            "or set RANDMS_CACHE to another disk."
        )


def check_expansion(packed: int, unpacked: int, limit: int = MAX_BYTES) -> None:
    """Raises a `ValueError` for a file of `packed` bytes that may not become `unpacked` bytes."""
    if unpacked > max(SMALL_BYTES, min(limit, MAX_EXPANSION * packed)):
        raise ValueError(
            f"it would expand from {packed:,} to {unpacked:,} bytes, and the limits are "
            f"{MAX_EXPANSION} times its size and {limit // 10**9} GB"
        )


def check_zip(archive: zipfile.ZipFile, packed: int, limit: int = MAX_BYTES) -> None:
    """`check_expansion` for a zip file, which never yields more than its headers promise."""
    members = archive.infolist()
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise ValueError("it is not compressed by deflate, so its expansion has no limit")
    check_expansion(packed, sum(member.file_size for member in members), limit)
