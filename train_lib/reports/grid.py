"""A grid of images with captions."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

CELL = 1.7  # Inches.
LINE = 0.115
CHARACTERS = 32


def label_text(target: np.ndarray, class_names: Sequence[str]) -> str:
    """The classes with the most weight, as in "cat 0.70, dog 0.30"."""
    top = [i for i in np.argsort(-target, kind="stable")[:3] if target[i] >= 0.005]
    return ", ".join(class_names[i] + (f" {target[i]:.2f}" if len(top) > 1 else "") for i in top)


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

    figure = Figure(figsize=(width, height), dpi=110)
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
