"""The five ops that move pixels. Each takes the nearest one, and fills with black."""

from jax import Array
from jax.typing import ArrayLike

from randms.ops import affine
from randms.ops.checked import checked


@checked
def rotate(x: Array, degrees: ArrayLike) -> Array:
    """Turns counter-clockwise about the centre."""
    return affine.warp(x, affine.rotation(degrees, x.shape))


@checked
def shear_x(x: Array, v: ArrayLike) -> Array:
    """Moves each row left by `v` times its distance from the top."""
    return affine.warp(x, affine.shear_x(v, x.shape))


@checked
def shear_y(x: Array, v: ArrayLike) -> Array:
    """Moves each column up by `v` times its distance from the left."""
    return affine.warp(x, affine.shear_y(v, x.shape))


@checked
def translate_x(x: Array, pixels: ArrayLike) -> Array:
    """Moves the content left."""
    return affine.warp(x, affine.translation_x(pixels, x.shape))


@checked
def translate_y(x: Array, pixels: ArrayLike) -> Array:
    """Moves the content up."""
    return affine.warp(x, affine.translation_y(pixels, x.shape))
