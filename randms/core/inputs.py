"""Reads the arrays that callers have, and refuses what would blend into nonsense.

Shapes and dtypes are always checked. Values can be checked only outside `jit`.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from randms.core.options import is_known, require
from randms.core.pixels import CONVERT, Shape, check_layout, clip, is_float

Range = tuple[float, float]

SLACK = 0.01  # What rounding may add, as a fraction of a range. bfloat16 needs most of it.
USE_TARGETS = "Pass any other floats, or a tree of them, as `targets=`."


def require_within(
    values: ArrayLike, low: float, high: float, rule: str, slack: float = SLACK, advice: str = ""
) -> None:
    """Refuses NaN and values outside the range, unless they are traced."""
    if is_known(values, low, high):
        with jax.ensure_compile_time_eval():
            least, most = float(np.min(values)), float(np.max(values))
        margin = slack * (high - low)
        require(
            low - margin <= least and most <= high + margin,
            f"{rule} must be from {low:g} to {high:g}, but range from {least:g} to {most:g}. "
            f"{advice}".strip(),
        )


def read_range(images: Array, value_range: Range | None) -> Range | None:
    """Checks a batch's images, and gives their black and white. uint8 images need none."""
    check_layout(images, "NHWC")
    if value_range is None:
        if images.dtype not in (jnp.uint8, jnp.uint16):
            raise TypeError(
                f"Images of {images.dtype} need their range, as in `value_range=(0, 1)`. Or make "
                f"them uint8. {CONVERT}"
            )
        return None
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
    return low, high


def from_range(images: Array, value_range: Range | None) -> Array:
    """uint8 images with no range as they are, and any others as float32 in [0, 1]."""
    if value_range is None and images.dtype == jnp.uint8:
        return images
    low, high = value_range or (0, jnp.iinfo(images.dtype).max)
    return clip((jnp.asarray(images, jnp.float32) - low) / (high - low))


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
    require(not isinstance(labels, Mapping), f"Labels must be one array. {USE_TARGETS}")
    labels = labels if hasattr(labels, "shape") else jnp.asarray(labels)
    numbers = labels.shape in ((size,), (size, 1))
    require(
        numbers or (labels.ndim == 2 and len(labels) == size),
        f"Labels must hold a class number or a probability vector for each of the {size} images, "
        f"but have shape {labels.shape}. {USE_TARGETS}",
    )
    if num_classes is not None:
        if numbers:
            _check_numbers(labels, num_classes, "Class numbers")
            return one_hot(labels.reshape(size), num_classes)
        require(
            labels.shape[1] == num_classes,
            f"Labels of shape {labels.shape} do not have num_classes={num_classes}.",
        )
    # A column of floats is harmless where nothing is blended into it.
    harmless = labels.ndim == 2 and is_float(labels) and (size == 1 or not mixed)
    require(
        not numbers or harmless,
        f"Labels of shape {labels.shape} look like class numbers. Pass `num_classes`, or convert "
        f"them with `jax.nn.one_hot`. {USE_TARGETS}",
    )
    labels = labels.astype(jnp.float32)
    require_within(labels, 0, 1, "Labels are probabilities, which", advice=USE_TARGETS)
    require_within(labels.sum(1), 0, 1, "The sums of the labels' rows", advice=USE_TARGETS)
    return labels


def read_num_classes(num_classes: int | None) -> int | None:
    if num_classes is None:
        return None
    require(
        is_known(num_classes),
        'num_classes sets a shape: use `jax.jit(…, static_argnames="num_classes")`.',
    )
    require(
        num_classes == int(num_classes) and num_classes >= 1,
        f"num_classes must be a whole number, 1 or more; got {num_classes!r}.",
    )
    return int(num_classes)


def read_masks(
    masks: Array, shape: Shape, num_classes: int | None, ignore_index: int, *, mixed: bool
) -> Array:
    """Class numbers or soft masks, for images of this NHWC shape."""
    require(
        hasattr(masks, "shape")
        and masks.shape[:3] == shape[:3]
        and masks.ndim == 3 + is_float(masks),
        f"masks must be whole class numbers of shape {shape[:3]}, or floats with a further axis of "
        f"classes; got {jax.tree.map(jax.typeof, masks)}.",
    )
    if is_float(masks):
        return masks
    masks = masks.astype(jnp.uint8) if masks.dtype == bool else masks
    if is_known(ignore_index):
        limits = jnp.iinfo(masks.dtype)
        require(
            ignore_index == int(ignore_index) and limits.min <= int(ignore_index) <= limits.max,
            f"ignore_index={ignore_index} does not fit masks of {masks.dtype}.",
        )
    if not mixed:
        return masks
    if num_classes is None:
        raise ValueError("A Mixer gives soft masks, for which it needs `num_classes`.")
    if is_known(ignore_index):
        require(
            not 0 <= int(ignore_index) < num_classes,
            f"ignore_index={ignore_index} is one of the {num_classes} classes. Pass another.",
        )
    if is_known(masks, ignore_index):
        numbers = np.where(np.asarray(masks) == int(ignore_index), 0, masks)
        _check_numbers(numbers, num_classes, f"Apart from ignore_index={ignore_index}, the masks")
    return masks


def read_targets(targets: Any, size: int) -> Any:
    """A tree of float arrays with a row an image. Their values are the caller's affair."""
    for path, x in jax.tree.leaves_with_path(targets):
        name = f"targets{jax.tree_util.keystr(path)}"
        if not (hasattr(x, "dtype") and is_float(x)):
            raise TypeError(
                f"{name} must be an array of floats, not {getattr(x, 'dtype', type(x).__name__)}. "
                "Class numbers go in `labels`, or through `jax.nn.one_hot`."
            )
        require(
            x.shape[:1] == (size,),
            f"{name} must have a row for each of the {size} images, but has shape {x.shape}.",
        )
    return targets


def one_hot(numbers: Array, num_classes: Any, ignore_index: ArrayLike | None = None) -> Array:
    """`ignore_index` gives a row of zeros, and any other number that names no class one of NaN."""
    numbers = jnp.asarray(numbers, jnp.float32)[..., None]
    rows = numbers == lax.broadcast(jnp.arange(num_classes), (1,) * (numbers.ndim - 1))
    valid = rows.any(-1, keepdims=True)
    valid = valid if ignore_index is None else valid | (numbers == ignore_index)
    return jnp.where(valid, rows.astype(jnp.float32), jnp.nan)


def _check_numbers(numbers: Any, num_classes: int, name: str) -> None:
    require_within(numbers, 0, num_classes - 1, name, slack=0)
    if is_float(numbers):
        require_within(numbers % 1, 0, 0, f"{name} are whole, so their fractions")
