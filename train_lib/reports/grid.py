"""A grid of images with captions."""

import base64
import io
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from randms.train_lib import outputs
from randms.train_lib.data.dataset import as_pillow

CELL = 187  # Pixels.
DPI = 110
LINE = 13
MARK = "A preview by randms"
CHARACTERS = 32


def label_text(target: np.ndarray, class_names: Sequence[str]) -> str:
    """The classes with the most weight, as in "cat 0.70, dog 0.30"."""
    top = [i for i in np.argsort(-target, kind="stable")[:3] if target[i] >= 0.005]
    is_whole = len(top) == 1 and target[top[0]] > 0.99
    parts = (class_names[i] + ("" if is_whole else f" {target[i]:.2f}") for i in top)
    return ", ".join(parts) or "no label"


def image_grid(
    images: np.ndarray,
    titles: Sequence[str],
    captions: Sequence[str],
    *,
    columns: int = 8,
    zoom: int = 1,
) -> Image.Image:
    """Images in [0, 1], each over a bold title and a caption."""
    columns = min(columns, len(images))
    wrapped = [
        (
            textwrap.wrap(title, CHARACTERS - 4, max_lines=3),
            textwrap.wrap(caption, CHARACTERS, max_lines=8),
        )
        for title, caption in zip(titles, captions, strict=True)
    ]
    cell, line = zoom * CELL, zoom * LINE
    scale = 0.92 * cell / max(images.shape[1:3])
    height, width = (max(1, round(scale * side)) for side in images.shape[1:3])
    pitch = height + round(line * (1.5 + max(len(title) + len(rest) for title, rest in wrapped)))
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    bold, plain = (
        ImageFont.truetype(fonts / f"DejaVuSans{style}.ttf", zoom * 10) for style in ("-Bold", "")
    )

    page = Image.new("RGB", (columns * cell, -(-len(images) // columns) * pitch + line), "white")
    pen = ImageDraw.Draw(page)
    pixels = np.round(255 * images.clip(0, 1)).astype(np.uint8)
    for slot, (image, (title, caption)) in enumerate(zip(pixels, wrapped, strict=True)):
        left, top = round((slot % columns + 0.04) * cell), line + slot // columns * pitch
        resampling = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BICUBIC
        page.paste(as_pillow(image).resize((width, height), resampling), (left, top))
        for number, text in enumerate([*title, *caption]):
            font = bold if number < len(title) else plain
            pen.text((left, top + height + line * number + zoom * 2), text, "black", font)
    return page


def save_grid(
    path: Path, images: np.ndarray, titles: Sequence[str], captions: Sequence[str]
) -> None:
    """With a mark, by which it is never read as data. A PDF or SVG is fine enough to print."""
    suffix = path.suffix.lower()
    zoom = 3 if suffix in (".pdf", ".svg") else 1
    page = image_grid(images, titles, captions, zoom=zoom)
    if suffix == ".svg":
        page.save(png := io.BytesIO(), "PNG")
        size = 'width="{}" height="{}"'.format(*(side // zoom for side in page.size))
        path.write_text(
            f'<svg xmlns="http://www.w3.org/2000/svg" {size}><!-- {MARK} --><image {size} '
            f'href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/></svg>',
            "utf-8",
        )
        return
    (text := PngImagePlugin.PngInfo()).add_text("Software", "randms")
    marks: dict[str, Any] = {
        ".png": {"pnginfo": text, "compress_level": 1},
        ".webp": {"xmp": b"randms"},
        ".pdf": {"creator": MARK.encode(), "quality": 90},
    }
    page.save(
        path, dpi=(zoom * DPI,) * 2, **marks.get(suffix, {"comment": "randms", "quality": 90})
    )


def is_grid(path: Path) -> bool:
    """Whether `save_grid` wrote this file. One with no mark is known by its width and its maker."""
    widths = CELL / DPI * np.arange(1, 9)  # In inches.
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix.lower() in (".svg", ".pdf"):
        content = path.read_bytes()
        points = re.search(rb'(?:<svg [^>]*width="|/MediaBox \[ 0 0 )([\d.]+)', content)
        fits = bool(points and np.isclose(float(points[1]) / 72, widths).any())
        return MARK.encode() in content or (b"Matplotlib" in content and fits)
    try:
        with Image.open(path) as image:
            about, width = image.info, image.width
    except (OSError, Image.DecompressionBombError):
        return False
    if outputs.is_marked(about):
        return True
    return round(about.get("dpi", [0])[0]) == DPI and bool(
        np.isclose(width, DPI * widths, atol=1).any()
    )
