"""Gaussian blur."""

import dm_pix
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms.core.pixels import in_format_of, to_float
from randms.ops.checked import checked


@checked
def gaussian_blur(x: Array, sigma: ArrayLike, *, radius: int) -> Array:
    """By a kernel of 2 × `radius` + 1 pixels a side. The image is mirrored beyond its borders."""
    padded = jnp.pad(to_float(x), ((radius, radius), (radius, radius), (0, 0)), "reflect")
    sigma = jnp.asarray(sigma, jnp.float32)
    return in_format_of(x, dm_pix.gaussian_blur(padded, sigma, 2 * radius + 1, padding="VALID"))
