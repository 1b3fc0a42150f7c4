"""Keeps a label true to the pixels through several mixers.

A mixer weights the labels as if every pixel of an image had that image's label. After an earlier
mixer this is false: a box may cover the very patch that was pasted before it. So a chain follows
the partner's share of each pixel. That share is the pixel's derivative with respect to the
partner's brightness, which `jax.jvp` gives for any mixer.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Draw, Example, Mixer, Pair


def mix_in_turn(mixers: Sequence[Mixer], draws: Draw, pair: Pair) -> Pair:
    """Applies the mixers in order, and mends each one's label for what it could not see."""
    towards_partner = pair.other.label - pair.own.label
    shares = jnp.stack([jnp.zeros_like(pair.own.image), jnp.ones_like(pair.other.image)])
    counted = shares  # What the labels say: one share for all of an image's pixels.

    for mixer, draw in zip(mixers, draws, strict=True):
        pair, (shares, assumed) = _apply_and_carry(mixer, draw, pair, jnp.stack([shares, counted]))
        if mixer.blends:
            errors = (shares - assumed).mean((1, 2, 3))
            mended = (
                Example(image, jnp.maximum(label + error * towards_partner, 0))
                for (image, label), error in zip(pair, errors, strict=True)
            )
            pair = Pair(*mended)
            counted = jnp.broadcast_to(shares.mean((1, 2, 3), keepdims=True), shares.shape)
        else:
            counted = jnp.broadcast_to(counted[:, :1, :1, :1], shares.shape)
    return pair


def _apply_and_carry(mixer: Mixer, draw: Draw, pair: Pair, maps: Array) -> tuple[Pair, Array]:
    """The mixed pair, and `maps` (any number × 2 × HWC) mixed and moved as its two images were."""

    def mix(own: Array, other: Array) -> tuple[Array, Pair]:
        mixed = mixer.apply(
            draw, Pair(Example(own, pair.own.label), Example(other, pair.other.label))
        )
        return jnp.stack([mixed.own.image, mixed.other.image]), mixed

    def carry(both: Array) -> tuple[Pair, Array]:
        _, carried, mixed = jax.jvp(mix, (pair.own.image, pair.other.image), (*both,), has_aux=True)
        return mixed, carried

    return jax.vmap(carry, out_axes=(None, 0))(maps)
