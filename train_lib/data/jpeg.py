"""Reads a JPEG that has all its pixels and lacks its end marker, as some phones' panoramas do."""

import io
import re
from typing import Any

from PIL import Image, JpegImagePlugin

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # Any that cannot be part of a scan.
_SCAN, _BETWEEN_SCANS = 0xDA, (0xC4, 0xDB, 0xDD)


def loaded(picture: Any, draft_side: int) -> Image.Image:
    """The picture, or else its scans with an end marker, if no pixel depends on what follows."""
    file = picture.fp
    try:
        picture.load()
    except OSError:
        file.seek(0)
        scans = _up_to_last_scan(file.read())
        endings = (b"\xff\xd9", b"\x55" * 64 + b"\xff\xd9", b"\xaa" * 64 + b"\xff\xd9")
        versions = [JpegImagePlugin.JpegImageFile(io.BytesIO(scans + end)) for end in endings]
        for version in versions:
            version.draft(None, (draft_side, draft_side))
        if len({version.tobytes() for version in versions}) > 1:
            raise
        return versions[0]
    return picture


def _up_to_last_scan(content: bytes) -> bytes:
    position, has_scan = 2, False
    while marker := _MARKER.search(content, position):
        kind, length = marker[0][1], int.from_bytes(content[marker.end() : marker.end() + 2])
        if has_scan and not (kind in (_SCAN, *_BETWEEN_SCANS) and length < 1024):
            return content[: marker.start()]
        position, has_scan = marker.end() + length, has_scan or kind == _SCAN
    return content
