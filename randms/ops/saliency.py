"""Montabone and Soto's fine-grained saliency, with the windows and roundings that OpenCV gives it.

A pixel is salient when it is brighter, or darker, than its surround at six scales.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from randms.ops import colour

RADII = (12, 24, 28, 48, 56, 112)


def saliency(image: Array) -> Array:
    """The H×W map of a uint8 image, in whole levels from 0 to about 255."""
    grey = _blur(_blur(colour.grey(jnp.asarray(image))))
    # On a large photo these sums wrap round, and a window's difference of them is still right.
    sums = jnp.pad(grey.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    contrast = jnp.stack([_above_surround(grey, sums, radius) for radius in RADII])
    parts = jnp.maximum(jnp.stack([contrast, -contrast]), 0).sum(1)  # Brighter, and darker.
    return (255 * parts // jnp.maximum(parts.max((1, 2), keepdims=True), 1)).sum(0)


def most_salient_pixel(image: Array) -> Array:
    """Its (row, column)."""
    return jnp.stack(jnp.divmod(saliency(image).argmax(), image.shape[1]))


def _blur(grey: Array) -> Array:
    """The 3×3 binomial filter."""
    wide = jnp.pad(grey, 1, "reflect")
    rows = wide[:-2] + 2 * wide[1:-1] + wide[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:] + 8) >> 4


def _above_surround(grey: Array, sums: Array, radius: int) -> Array:
    """Each pixel less the mean of the others in its window, rounded towards zero."""
    (top, bottom), (left, right) = (
        np.clip(np.arange(side) + np.array([[1 - radius], [1 + radius]]), 0, side)
        for side in grey.shape
    )
    bands = sums[bottom] - sums[top]
    others = bands[:, right] - bands[:, left] - grey
    count = np.maximum(np.outer(bottom - top, right - left) - 1, 1).astype(np.float32)
    return (grey - others / count).astype(jnp.int32)
