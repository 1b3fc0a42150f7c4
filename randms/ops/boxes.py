"""Boxes, as masks of an image's height and width."""

import jax.numpy as jnp
from jax import Array

from randms.core.pixels import Shape


def box(shape: Shape, start: Array, stop: Array) -> Array:
    """True from the (row, column) `start` up to `stop`, as far as that lies inside the image."""
    rows, columns = jnp.arange(shape[0])[:, None], jnp.arange(shape[1])[None, :]
    return (rows >= start[0]) & (rows < stop[0]) & (columns >= start[1]) & (columns < stop[1])


def box_about(shape: Shape, centre: Array, area: Array) -> Array:
    """CutMix's box: the image's shape and this fraction of its area, until the border clips it."""
    half = (jnp.array(shape[:2]) * jnp.sqrt(area)).astype(jnp.int32) // 2
    return box(shape, centre - half, centre + half)
