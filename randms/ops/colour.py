"""The nine ops that change a pixel's value and not its place."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from randms.core.control import when
from randms.core.pixels import truncate
from randms.ops.boxes import box
from randms.ops.checked import checked


@checked
def identity(x: Array) -> Array:
    return x


@checked
def autocontrast(x: Array) -> Array:
    """Stretches each channel to span 0 to 255. A flat channel stays as it is."""
    rows = x.reshape(len(x), -1)  # Long rows vectorise, where three channels do not.
    low = rows.min(0).reshape(1, *x.shape[1:]).min(1, keepdims=True)
    high = rows.max(0).reshape(1, *x.shape[1:]).max(1, keepdims=True)
    gain = jnp.where(high > low, 255 / jnp.maximum(high - low, 1), 1)
    # The nudge is under 1/255 and over any rounding error, so that every backend floors alike.
    return truncate((x - jnp.where(high > low, low, 0)) * gain + 1e-3)


@checked
def equalize(x: Array) -> Array:
    """Flattens each channel's histogram."""

    def look_up(x: Array) -> Array:
        levels = _bins(table, x).get(mode="promise_in_bounds", wrap_negative_indices=False)
        return levels.astype(jnp.uint8)

    below = lax.platform_dependent(x, cpu=_below_by_tally, default=_below_by_comparison)
    step = jnp.where(below < x[..., 0].size, below, 0).max(1, keepdims=True) // 255
    table = jnp.minimum(lax.div(step // 2 + below, jnp.maximum(step, 1)), 255)
    table = jnp.where(step > 0, table, jnp.arange(256)[None])
    # The branch also stops XLA from working out a table entry again for every pixel.
    return when(step.any(), look_up, x)


@checked
def brightness(x: Array, factor: ArrayLike) -> Array:
    """0 is black and 1 is `x`."""
    return _enhance(x, jnp.zeros((), jnp.uint8), factor)


@checked
def color(x: Array, factor: ArrayLike) -> Array:
    """0 is grey and 1 is `x`."""
    return _enhance(x, _luma(x)[..., None], factor)


@checked
def contrast(x: Array, factor: ArrayLike) -> Array:
    """0 is the mean grey level and 1 is `x`."""
    return _enhance(x, _rounded_mean(_luma(x)), factor)


@checked
def sharpness(x: Array, factor: ArrayLike) -> Array:
    """0 is blurred and 1 is `x`."""
    rows = x.reshape(len(x), -1)
    return _enhance(rows, _smooth(rows, x.shape[-1]), factor).reshape(x.shape)


@checked
def posterize(x: Array, bits: ArrayLike) -> Array:
    """Keeps the top `bits` bits."""
    return x & (0xFF00 >> jnp.asarray(bits).astype(jnp.int32)).astype(jnp.uint8)


@checked
def solarize(x: Array, threshold: ArrayLike) -> Array:
    """Inverts the values at or above `threshold`, so 256 inverts none."""
    return jnp.where(x.astype(jnp.float32) < threshold, x, 255 - x)


def _enhance(x: Array, reference: Array, factor: ArrayLike) -> Array:
    """Moves from `reference` towards `x` and beyond it. Like Pillow, it truncates."""
    start, end = reference.astype(jnp.float32), x.astype(jnp.float32)
    return truncate(start + jnp.asarray(factor, jnp.float32) * (end - start))


def _bins(table: Array, x: Array) -> Any:
    """Each value's place in a table of 256 entries a channel."""
    return table.ravel().at[x + 256 * lax.broadcasted_iota(jnp.int32, x.shape, 2)]


def _below_by_tally(x: Array) -> Array:
    """For each channel and level, how many pixels are darker."""
    empty = jnp.zeros((x.shape[-1], 256), jnp.int32)
    counts = _bins(empty, x).add(1, mode="promise_in_bounds", wrap_negative_indices=False)
    counts = counts.reshape(empty.shape)
    return jnp.cumsum(counts, axis=1) - counts


def _below_by_comparison(x: Array) -> Array:
    """The same in one reduction, since an accelerator is slow to scatter single elements."""
    levels = jnp.arange(256, dtype=jnp.uint8)[None, None, :]
    return (x.reshape(-1, x.shape[-1], 1) < levels).sum(0, dtype=jnp.int32)


def _luma(x: Array) -> Array:
    weights = jnp.array([[[19595, 38470, 7471] if x.shape[-1] == 3 else [65536]]], jnp.int32)
    return ((x * weights).sum(-1) + 32768) >> 16


def _rounded_mean(levels: Array) -> Array:
    """Exact, and taken one axis at a time because a large photo's sum overflows int32."""
    height, width = levels.shape
    row_means, row_rests = jnp.divmod(levels.sum(1), width)
    mean, rest = jnp.divmod(row_means.sum(), height)
    return mean + (2 * (rest * width + row_rests.sum()) + levels.size) // (2 * levels.size)


def _smooth(rows: Array, channels: int) -> Array:
    """Pillow's SMOOTH filter: 3×3 ones with 5 at the centre, the outer frame left alone."""
    height, length = rows.shape
    wide = rows.astype(jnp.uint16)
    padded = jnp.pad(rows, ((1, 1), (channels, channels))).astype(jnp.uint16)
    neighbours = (padded[i:, j * channels :][:height, :length] for i, j in np.ndindex(3, 3))
    inner = box(rows.shape, jnp.array([1, channels]), jnp.array([height - 1, length - channels]))
    return jnp.where(inner, (sum(neighbours, 4 * wide) + 6) // 13, wide)
