"""Gaussian blur."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from randms.core.control import stored
from randms.core.pixels import in_format_of, to_float
from randms.ops.checked import checked
from randms.ops.padding import mirrored, padded_rows


@checked
def gaussian_blur(x: Array, sigma: ArrayLike, *, radius: int) -> Array:
    """By a kernel of 2 × `radius` + 1 pixels a side. The image is mirrored beyond its borders."""
    offsets = jnp.arange(-radius, radius + 1, dtype=jnp.float32)
    kernel = jax.nn.softmax(-0.5 * (offsets / jnp.maximum(sigma, 1e-3)) ** 2)

    # A sum of shifted copies. In a CPU's loop, a convolution like dm-pix's is 50 times slower.
    def along(rows: Array, axis: int, stride: int) -> Array:
        size = rows.shape[axis] - 2 * radius * stride
        copies = (
            lax.dynamic_slice_in_dim(rows, i * stride, size, axis) for i in range(len(kernel))
        )
        return functools.reduce(jnp.add, map(jnp.multiply, kernel, copies))

    across = along(padded_rows(to_float(x), radius), 1, x.shape[-1])
    down = along(stored(stored(across)[mirrored(len(x), radius)]), 0, 1)
    return in_format_of(x, down.reshape(x.shape))
