"""RandAugment's 14 ops, as Pillow computes them.

Each takes one uint8 HWC image, grey or RGB, and returns another. Values are in Pillow's units and
may be traced.
"""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms import affine
from randms.pixels import check_images

P = ParamSpec("P")


def _op(function: Callable[Concatenate[Array, P], Array]) -> Callable[Concatenate[Array, P], Array]:
    @functools.wraps(function)
    def checked(x: Array, /, *args: P.args, **kwargs: P.kwargs) -> Array:
        check_images(x, "HWC")
        return function(jnp.asarray(x), *args, **kwargs)

    return checked


@_op
def identity(x: Array) -> Array:
    return x


@_op
def autocontrast(x: Array) -> Array:
    """Stretches each channel to span 0 to 255. A flat channel stays as it is."""
    low, high = x.min((0, 1), keepdims=True), x.max((0, 1), keepdims=True)
    span = jnp.maximum(high - low, 1).astype(jnp.float32)
    # The ½ keeps exact quotients clear of rounding error, so that every backend floors alike.
    stretched = ((x - low).astype(jnp.float32) * 255 + 0.5) / span
    return jnp.where(high > low, stretched.astype(jnp.uint8), x)


@_op
def equalize(x: Array) -> Array:
    """Flattens each channel's histogram."""

    def equalize_channel(values: Array) -> Array:
        counts = jnp.zeros(256, jnp.int32).at[values].add(1, mode="promise_in_bounds")
        step = (values.size - counts[values.max()]) // 255
        below = jnp.cumsum(counts) - counts
        table = jnp.minimum((step // 2 + below) // jnp.maximum(step, 1), 255)
        table = jnp.where(step > 0, table, jnp.arange(256)).astype(jnp.uint8)
        return table.at[values].get(mode="promise_in_bounds")

    return jax.vmap(equalize_channel, in_axes=-1, out_axes=-1)(x.astype(jnp.int32))


@_op
def brightness(x: Array, factor: ArrayLike) -> Array:
    """0 is black and 1 is `x`."""
    return _enhance(x, jnp.zeros((), jnp.uint8), factor)


@_op
def color(x: Array, factor: ArrayLike) -> Array:
    """0 is grey and 1 is `x`."""
    return _enhance(x, _luma(x)[..., None], factor)


@_op
def contrast(x: Array, factor: ArrayLike) -> Array:
    """0 is the mean grey level and 1 is `x`."""
    return _enhance(x, _rounded_mean(_luma(x)), factor)


@_op
def sharpness(x: Array, factor: ArrayLike) -> Array:
    """0 is blurred and 1 is `x`."""
    return _enhance(x, _smooth(x), factor)


@_op
def posterize(x: Array, bits: ArrayLike) -> Array:
    """Keeps the top `bits` bits."""
    return x & (0xFF00 >> jnp.asarray(bits).astype(jnp.int32)).astype(jnp.uint8)


@_op
def solarize(x: Array, threshold: ArrayLike) -> Array:
    """Inverts the values at or above `threshold`, so 256 inverts none."""
    return jnp.where(x.astype(jnp.float32) < threshold, x, 255 - x)


@_op
def rotate(x: Array, degrees: ArrayLike) -> Array:
    """Turns counter-clockwise about the centre."""
    return affine.warp(x, affine.rotation(degrees, x.shape))


@_op
def shear_x(x: Array, v: ArrayLike) -> Array:
    """Moves each row left by `v` times its distance from the top."""
    return affine.warp(x, affine.shear_x(v, x.shape))


@_op
def shear_y(x: Array, v: ArrayLike) -> Array:
    """Moves each column up by `v` times its distance from the left."""
    return affine.warp(x, affine.shear_y(v, x.shape))


@_op
def translate_x(x: Array, pixels: ArrayLike) -> Array:
    """Moves the content left."""
    return affine.warp(x, affine.translation_x(pixels, x.shape))


@_op
def translate_y(x: Array, pixels: ArrayLike) -> Array:
    """Moves the content up."""
    return affine.warp(x, affine.translation_y(pixels, x.shape))


def _enhance(x: Array, reference: Array, factor: ArrayLike) -> Array:
    """Moves from `reference` towards `x` and beyond it. Like Pillow, it truncates."""
    start, end = reference.astype(jnp.float32), x.astype(jnp.float32)
    moved = start + jnp.asarray(factor, jnp.float32) * (end - start)
    return jnp.clip(moved, 0, 255).astype(jnp.uint8)


def _luma(x: Array) -> Array:
    x = x.astype(jnp.int32)
    if x.shape[-1] == 1:
        return x[..., 0]
    return (19595 * x[..., 0] + 38470 * x[..., 1] + 7471 * x[..., 2] + 32768) >> 16


def _rounded_mean(levels: Array) -> Array:
    """Exact, and taken one axis at a time because a large photo's sum overflows int32."""
    height, width = levels.shape
    row_means, row_rests = jnp.divmod(levels.sum(1), width)
    mean, rest = jnp.divmod(row_means.sum(), height)
    return mean + (2 * (rest * width + row_rests.sum()) + levels.size) // (2 * levels.size)


def _smooth(x: Array) -> Array:
    """Pillow's SMOOTH filter: 3×3 ones with 5 at the centre, the outer frame left alone."""
    if min(x.shape[:2]) < 3:
        return x
    wide = x.astype(jnp.uint16)
    rows = wide[:-2] + wide[1:-1] + wide[2:]
    total = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] + 4 * wide[1:-1, 1:-1]
    return x.at[1:-1, 1:-1].set(((total + 6) // 13).astype(jnp.uint8))
