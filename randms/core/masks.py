"""Segmentation masks: class numbers (H×W), or soft masks (H×W×classes) with zeros for no class."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms import sharding
from randms.core.carrying import Move, carry
from randms.core.examples import Draw, Pair
from randms.core.pixels import is_float


def move_mask(move: Move, draw: Draw, mask: Array, ignore_index: ArrayLike | None) -> Array:
    """Moves a mask by nearest pixel. Where the image is filled, it has no class."""
    if is_float(mask):
        return _move_soft(move, draw, mask)
    # `move` fills with 0, which this swaps with `ignore_index` and then swaps back.
    ignored = jnp.asarray(ignore_index).astype(mask.dtype)
    return move(draw, (mask ^ ignored)[..., None])[..., 0] ^ ignored


def mix_masks(
    mix: Callable[[Pair], Pair], pair: Pair, own: Array, other: Array
) -> tuple[Pair, Array]:
    """`mix(pair)`, and the soft mask of its own image, from those of the two that went in."""
    (*sides, channels), classes = pair.own.image.shape, own.shape[-1]
    # A carried map has the image's shape, so it takes as many classes as there are channels.
    padded = jnp.pad(jnp.stack([own, other]), [(0, 0)] * 3 + [(0, -classes % channels)])
    maps = jnp.moveaxis(padded.reshape(2, *sides, -1, channels), 3, 0)
    pair, maps = carry(mix, pair, maps, _move_soft)
    return pair, jnp.concatenate([*maps[:, 0]], -1)[..., :classes]


def _move_soft(move: Move, draw: Draw, mask: Array) -> Array:
    """Moves the pixels' numbers, from 1, and then reads all classes from there at once."""
    *sides, classes = mask.shape
    numbers = 1 + jnp.arange(math.prod(sides), dtype=jnp.int32).reshape(*sides, 1)
    sources = move(*sharding.vary_alike((draw, numbers)))
    rows = mask.reshape(-1, classes).at[sources[..., 0] - 1]
    return jnp.where(sources > 0, rows.get(mode="clip", wrap_negative_indices=False), 0)
