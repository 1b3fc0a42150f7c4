"""Affine warps in Pillow's convention.

A matrix is 2×3 and maps an output pixel's centre (x + ½, y + ½, 1) to the point that it shows.
Points outside the image are black.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms.core.control import IN_BOUNDS, stored
from randms.core.pixels import Shape


def rotation(degrees: ArrayLike, shape: Shape) -> Array:
    angle = -jnp.deg2rad(jnp.asarray(degrees, jnp.float32))
    # Right angles must give exact zeros, or pixel centres that land on a border fall either way.
    cos, sin = (jnp.where(abs(t) < 1e-6, 0, t) for t in (jnp.cos(angle), jnp.sin(angle)))
    x, y = shape[1] / 2, shape[0] / 2
    return _matrix(cos, sin, x - cos * x - sin * y, -sin, cos, y + sin * x - cos * y)


def shear_x(v: ArrayLike, shape: Shape) -> Array:
    return _matrix(1, v, 0, 0, 1, 0)


def shear_y(v: ArrayLike, shape: Shape) -> Array:
    return _matrix(1, 0, 0, v, 1, 0)


def translation_x(pixels: ArrayLike, shape: Shape) -> Array:
    return _matrix(1, 0, _whole(pixels, shape[1]), 0, 1, 0)


def translation_y(pixels: ArrayLike, shape: Shape) -> Array:
    return _matrix(1, 0, 0, 0, 1, _whole(pixels, shape[0]))


def warp(image: Array, matrix: Array) -> Array:
    """Resamples by nearest neighbour, in Pillow's 16.16 fixed point. Any dtype will do."""
    height, width, channels = image.shape

    def source(a: Array, b: Array, c: Array) -> Array:
        y, x = jnp.indices((height, width), jnp.int32, sparse=True)
        return (_fixed(c + a / 2 + b / 2) + _fixed(a) * x + _fixed(b) * y) >> 16

    column, row = source(*matrix[0]), source(*matrix[1])
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    # One black pixel follows the last, so that the gather has nothing to do but copy.
    pixels = jnp.concatenate([image.reshape(-1, channels), jnp.zeros((1, channels), image.dtype)])
    places = jnp.where(inside, row * width + column, height * width)
    return stored(pixels).at[stored(places)].get(**IN_BOUNDS)


def _matrix(*coefficients: ArrayLike) -> Array:
    return jnp.array(coefficients, jnp.float32).reshape(2, 3)


def _fixed(t: Array) -> Array:
    return jnp.floor(t * 65536 + 0.5).astype(jnp.int32)


def _whole(pixels: ArrayLike, side: int) -> Array:
    """Rounds half up, without the rounding error of adding ½."""
    pixels = jnp.clip(jnp.asarray(pixels, jnp.float32), -side, side)
    return jnp.floor(pixels) + (pixels >= jnp.floor(pixels) + 0.5)
