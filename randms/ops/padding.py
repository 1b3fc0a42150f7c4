"""Mirrored padding, on an image's rows laid out flat, H × (W·C). Those vectorise on a CPU."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from randms.core.control import stored


def mirrored(side: int, pad: int) -> np.ndarray:
    """The pixel that each place shows, along a side that is mirrored outward by `pad`."""
    return np.pad(np.arange(side), pad, "reflect")


def padded_rows(image: Array, pad: int) -> Array:
    """The rows, with `pad` more pixels at both ends."""
    height, width, _ = image.shape
    left, _, right = np.split(mirrored(width, pad), [pad, pad + width])
    parts = image[:, left], image, image[:, right]
    return stored(jnp.hstack([part.reshape(height, -1) for part in parts]))
