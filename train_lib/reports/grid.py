"""A grid of images with captions."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from randms.train_lib import outputs

CELL = 1.7  # Inches.
DPI = 110
LINE = 0.115
CHARACTERS = 32


def label_text(target: np.ndarray, class_names: Sequence[str]) -> str:
    """The classes with the most weight, as in "cat 0.70, dog 0.30"."""
    top = [i for i in np.argsort(-target, kind="stable")[:3] if target[i] >= 0.005]
    is_whole = len(top) == 1 and target[top[0]] > 0.99
    parts = (class_names[i] + ("" if is_whole else f" {target[i]:.2f}") for i in top)
    return ", ".join(parts) or "no label"


def image_grid(
    images: np.ndarray, titles: Sequence[str], captions: Sequence[str], *, columns: int = 8
) -> Figure:
    """Images in [0, 1], each over a bold title and a caption. All text is shown literally."""
    columns = min(columns, len(images))
    wrapped = [
        (
            textwrap.wrap(title, CHARACTERS - 4, max_lines=3),
            textwrap.wrap(caption, CHARACTERS, max_lines=8),
        )
        for title, caption in zip(titles, captions, strict=True)
    ]
    side = 0.92 * CELL
    picture = side * min(images.shape[1] / images.shape[2], 1)
    pitch = picture + LINE * (1.5 + max(len(title) + len(caption) for title, caption in wrapped))
    width, height = columns * CELL, -(-len(images) // columns) * pitch + LINE

    figure = Figure(figsize=(width, height), dpi=DPI)
    for slot, (image, (title, caption)) in enumerate(zip(images, wrapped, strict=True)):
        left = (slot % columns + 0.04) * CELL
        bottom = height - LINE - slot // columns * pitch - picture
        axes = figure.add_axes((left / width, bottom / height, side / width, picture / height))
        axes.imshow(image.clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        axes.set_axis_off()
        for number, line in enumerate([*title, *caption]):
            figure.text(
                left / width,
                (bottom - LINE * (number + 1.1)) / height,
                line,
                fontsize=6.5,
                fontweight="bold" if number < len(title) else "normal",
                parse_math=False,
            )
    return figure


def save_grid(figure: Figure, path: Path) -> None:
    """With a mark, by which it is never read as data."""
    marks: dict[str, Any] = {
        ".png": {"metadata": {"Software": "randms"}},
        ".svg": {},
        ".pdf": {},
        ".webp": {"pil_kwargs": {"xmp": b"randms"}},
    }
    figure.savefig(path, **marks.get(path.suffix.lower(), {"pil_kwargs": {"comment": "randms"}}))


def is_grid(path: Path) -> bool:
    """Whether `save_grid` wrote this file. One with no mark is known by its width and its maker."""
    widths = CELL * np.arange(1, 9)  # In inches.
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix.lower() in (".svg", ".pdf"):
        content = path.read_bytes()
        points = re.search(rb'(?:<svg [^>]*width="|/MediaBox \[ 0 0 )([\d.]+)', content)
        return b"Matplotlib" in content and bool(
            points and np.isclose(float(points[1]) / 72, widths).any()
        )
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
