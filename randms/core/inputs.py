"""Reads the images and labels that callers have, and refuses what would blend into nonsense.

Shapes and dtypes are always checked. Values can be checked only outside `jit`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from randms.core.options import require
from randms.core.pixels import CONVERT, check_images, check_layout

Range = tuple[float, float]

SLACK = 0.01  # What rounding may add, as a fraction of a range. bfloat16 needs most of it.


def is_known(*values: ArrayLike) -> bool:
    return not any(isinstance(x, jax.core.Tracer) for x in values)


def require_within(
    values: ArrayLike, low: float, high: float, rule: str, slack: float = SLACK
) -> None:
    """Refuses NaN and values outside the range, unless they are traced."""
    if is_known(values, low, high):
        with jax.ensure_compile_time_eval():
            least, most = float(np.min(values)), float(np.max(values))
        margin = slack * (high - low)
        require(
            low - margin <= least and most <= high + margin,
            f"{rule} must be from {low:g} to {high:g}, but range from {least:g} to {most:g}.",
        )


def read_images(images: Array, value_range: Range | None) -> Array:
    """uint8 images as they are, or those of a stated range as float32 in [0, 1]."""
    if value_range is None:
        advice = f"State their range, as in `value_range=(0, 1)`, or make them uint8. {CONVERT}"
        check_images(images, "NHWC", advice=advice)
        return images
    check_layout(images, "NHWC")
    require(jnp.shape(jnp.asarray(value_range)) == (2,), "value_range must be (low, high).")
    low, high = value_range
    if is_known(low, high):
        require(
            -jnp.inf < low < high < jnp.inf,
            f"value_range must be (low, high) with low < high; got {value_range}.",
        )
        require(
            images.dtype != jnp.uint8 or high > 1,
            f"uint8 images need no value_range, and do not have {value_range}.",
        )
    require_within(images, low, high, "By value_range, the images' values")
    return jnp.clip((images.astype(jnp.float32) - low) / (high - low), 0, 1)


def in_range(images: Array, value_range: Range | None) -> Array:
    """Images in [0, 1], taken back to the caller's range."""
    if value_range is None:
        return images
    low, high = value_range
    return (1 - images) * low + images * high


def read_labels(
    labels: Any, size: int, num_classes: int | None = None, *, mixed: bool = True
) -> Array:
    """A float32 probability vector for each of `size` images, from those or from class numbers."""
    labels = labels if hasattr(labels, "shape") else jnp.asarray(labels)
    numbers = labels.shape in ((size,), (size, 1))
    require(
        numbers or (labels.ndim == 2 and len(labels) == size),
        f"Labels must hold a class number or a probability vector for each of the {size} images, "
        f"but have shape {labels.shape}.",
    )
    if num_classes is not None:
        require(
            is_known(num_classes),
            'num_classes sets a shape: use `jax.jit(…, static_argnames="num_classes")`.',
        )
        require(
            num_classes == int(num_classes) and num_classes >= 1,
            f"num_classes must be a whole number, 1 or more; got {num_classes!r}.",
        )
        if numbers:
            return _one_hot(labels.reshape(size), int(num_classes))
        require(
            labels.shape[1] == num_classes,
            f"Labels of shape {labels.shape} do not have num_classes={num_classes}.",
        )
    # A column of floats is harmless where nothing is blended into it.
    harmless = labels.ndim == 2 and _is_float(labels) and (size == 1 or not mixed)
    require(
        not numbers or harmless,
        f"Labels of shape {labels.shape} look like class numbers. Pass `num_classes`, or convert "
        "them with `jax.nn.one_hot`.",
    )
    labels = labels.astype(jnp.float32)
    require_within(labels, 0, 1, "Labels are probabilities, which")
    require_within(labels.sum(1), 0, 1, "The sums of the labels' rows")
    return labels


def _one_hot(numbers: Array, num_classes: int) -> Array:
    """A number that names no class is refused, or under `jit` gives a row of NaN."""
    require_within(numbers, 0, num_classes - 1, "Class numbers", slack=0)
    if _is_float(numbers):
        require_within(numbers % 1, 0, 0, "Class numbers are whole, so their fractions")
    rows = jnp.asarray(numbers, jnp.float32)[:, None] == jnp.arange(num_classes)[None, :]
    return jnp.where(rows.any(1, keepdims=True), rows.astype(jnp.float32), jnp.nan)


def _is_float(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)
