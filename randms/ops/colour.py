"""The ops that change a pixel's value and not its place."""

import functools
from typing import Any

import dm_pix
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from randms.core.control import IN_BOUNDS, stored, when
from randms.core.pixels import (
    check_colour,
    clip,
    in_format_of,
    is_float,
    saturate,
    to_float,
    truncate,
    white,
)
from randms.ops.checked import checked

NUDGE = 1e-3  # Of a level: under 1/255 and over any rounding error, so every backend floors alike.
LUMA = (19595, 38470, 7471)  # In 65,536ths.


@checked
def identity(x: Array) -> Array:
    return x


@checked
def autocontrast(x: Array) -> Array:
    """Stretches each channel to span black to white. A flat channel stays as it is."""
    rows = x.reshape(len(x), -1)  # Long rows vectorise, where three channels do not.
    low = rows.min(0).reshape(1, *x.shape[1:]).min(1, keepdims=True)
    high = rows.max(0).reshape(1, *x.shape[1:]).max(1, keepdims=True)
    # A float channel that varies only by rounding is flat too.
    least, nudge = (1e-6, 0) if is_float(x) else (1, NUDGE)
    varies = high - low >= least
    gain = jnp.where(varies, white(x) / jnp.maximum(high - low, least), 1)
    return saturate(x, (x - jnp.where(varies, low, 0)) * gain + nudge)


@checked
def equalize(x: Array) -> Array:
    """Flattens each channel's histogram of 256 bins. Floats keep their order within a bin."""
    levels = _levels(x)
    below = lax.platform_dependent(levels, cpu=_below_by_tally, default=_below_by_comparison)
    step = jnp.where(below < x[..., 0].size, below, 0).max(1, keepdims=True) // 255
    divisor = jnp.maximum(step, 1)
    if is_float(x):
        table = below / divisor
    else:
        table = jnp.minimum(lax.div(step // 2 + below, divisor), 255)
    table = jnp.where(step > 0, table, jnp.arange(256)[None]).astype(x.dtype)

    def read(table: Array, levels: Array) -> Array:
        return _bins(table, levels).get(**IN_BOUNDS)

    def look_up(x: Array) -> Array:
        if not is_float(x):
            return read(table, x)
        slopes = jnp.diff(table, append=table[:, -1:])
        found = read(table, levels) + (255 * x + NUDGE - levels) * read(slopes, levels)
        return jnp.where(step.T[None] > 0, clip(found / 255), x)

    # The branch also stops XLA from working out a table entry again for every pixel.
    return when(step.any(), look_up, x)


@checked
def brightness(x: Array, factor: ArrayLike) -> Array:
    """0 is black and 1 is `x`."""
    return _enhance(x, jnp.zeros((), jnp.uint8), factor)


@checked
def color(x: Array, factor: ArrayLike) -> Array:
    """0 is grey and 1 is `x`."""
    check_colour(x.shape, "color")
    return _enhance(x, grey(x)[..., None], factor)


@checked
def hue(x: Array, turn: ArrayLike) -> Array:
    """Adds this fraction of a full turn to the hue. A grey image stays as it is."""
    check_colour(x.shape, "hue")
    if x.shape[-1] == 1:
        return x
    return in_format_of(x, dm_pix.adjust_hue(to_float(x), jnp.asarray(turn, jnp.float32)))


@checked
def contrast(x: Array, factor: ArrayLike) -> Array:
    """0 is the mean grey level and 1 is `x`."""
    return _enhance(x, grey(x).mean() if is_float(x) else _rounded_mean(grey(x)), factor)


@checked
def sharpness(x: Array, factor: ArrayLike) -> Array:
    """0 is blurred and 1 is `x`."""
    if min(x.shape[:2]) < 3:
        return x
    rows, channels = x.reshape(len(x), -1), x.shape[-1]
    height, length = len(rows) - 2, rows.shape[1] - 2 * channels
    # Pillow's SMOOTH filter: 3×3 ones with 5 at the centre, the outer frame left alone.
    near = [rows[i:, j * channels :][:height, :length] for i, j in np.ndindex(3, 3)]
    wide = near if is_float(x) else [part.astype(jnp.uint16) for part in near]
    total = sum(wide, 4 * wide[4])
    inner = _enhance(near[4], stored(total / 13 if is_float(x) else (total + 6) // 13), factor)
    left, right = rows[1:-1, :channels], rows[1:-1, -channels:]
    return jnp.block([[rows[:1]], [left, stored(inner), right], [rows[-1:]]]).reshape(x.shape)


@checked
def posterize(x: Array, bits: ArrayLike) -> Array:
    """Keeps the top `bits` bits of 8. With all 8, a float image keeps its finer steps too."""
    bits = jnp.asarray(bits).astype(jnp.int32)
    kept = _levels(x) & (0xFF00 >> bits).astype(jnp.uint8)
    return jnp.where(bits < 8, to_float(kept), x) if is_float(x) else kept


@checked
def invert(x: Array) -> Array:
    return white(x) - x


@checked
def solarize(x: Array, threshold: ArrayLike) -> Array:
    """Inverts the values at or above `threshold`, an 8-bit level, so 256 inverts none."""
    levels = 255 * x + NUDGE if is_float(x) else x.astype(jnp.float32)
    return jnp.where(levels < threshold, x, invert(x))


def grey(x: Array) -> Array:
    """H×W, on the image's own scale: the luma of RGB, and the mean of any other channels."""
    channels = x.shape[-1]
    weights = LUMA if channels == 3 else (65536 // channels,) * channels
    if is_float(x):  # XLA vectorises a sum of floats over so short an axis only if it is spelt out.
        return functools.reduce(
            jnp.add, (w / sum(weights) * x[..., c] for c, w in enumerate(weights))
        )
    return ((x * jnp.array([[weights]], jnp.int32)).sum(-1) + 32768) >> 16


def _enhance(x: Array, reference: Array, factor: ArrayLike) -> Array:
    """Moves from `reference` towards `x` and beyond it."""
    start, end = reference.astype(jnp.float32), x.astype(jnp.float32)
    return saturate(x, start + jnp.asarray(factor, jnp.float32) * (end - start))


def _levels(x: Array) -> Array:
    """The 8-bit level at or below each value."""
    return truncate(255 * x + NUDGE) if is_float(x) else x


def _bins(table: Array, x: Array) -> Any:
    """Each value's place in a table of 256 entries a channel."""
    return table.ravel().at[x + 256 * lax.broadcasted_iota(jnp.int32, x.shape, 2)]


def _below_by_tally(x: Array) -> Array:
    """For each channel and level, how many pixels are darker."""
    empty = jnp.zeros((x.shape[-1], 256), jnp.int32)
    counts = _bins(empty, x).add(1, **IN_BOUNDS)
    # Within groups of 16 levels and then over them, which is three times as fast as `cumsum`.
    counts, earlier = counts.reshape(-1, 16, 16), np.tri(16, k=-1, dtype=np.int32)
    within = (counts[:, :, None] * earlier[None, None]).sum(-1)
    before = (counts.sum(-1)[:, None] * earlier[None]).sum(-1)
    return (within + before[..., None]).reshape(empty.shape)


def _below_by_comparison(x: Array) -> Array:
    """The same in one reduction, since an accelerator is slow to scatter single elements."""
    levels = jnp.arange(256, dtype=jnp.uint8)[None, None, :]
    return (x.reshape(-1, x.shape[-1], 1) < levels).sum(0, dtype=jnp.int32)


def _rounded_mean(levels: Array) -> Array:
    """Exact, and taken one axis at a time because a large photo's sum overflows int32."""
    height, width = levels.shape
    row_means, row_rests = jnp.divmod(levels.sum(1), width)
    mean, rest = jnp.divmod(row_means.sum(), height)
    return mean + (2 * (rest * width + row_rests.sum()) + levels.size) // (2 * levels.size)
