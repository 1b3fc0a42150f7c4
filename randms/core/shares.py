"""Keeps a label true to the pixels through several mixers.

A mixer weights the labels as if every pixel of an image had that image's label. After an earlier
mixer this is false: a box may cover the very patch that was pasted before it. So a chain carries
the partner's share of each pixel along with the images.
"""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Mixer
from randms.core.carrying import Move, carry
from randms.core.examples import Draw, Example, Pair


def mix_in_turn(mixers: Sequence[Mixer], draws: Draw, pair: Pair) -> Pair:
    """Applies the mixers in order, and mends each one's label for what it could not see."""
    towards_partner = pair.other.label - pair.own.label
    shares = jnp.stack([jnp.zeros_like(pair.own.image), jnp.ones_like(pair.other.image)])
    counted = shares  # What the labels say: one share for all of an image's pixels.

    for mixer, draw in zip(mixers, draws, strict=True):
        mix = functools.partial(mixer.apply, draw)
        pair, (shares, assumed) = carry(mix, pair, jnp.stack([shares, counted]), _move_shares)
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


def _move_shares(move: Move, draw: Draw, shares: Array) -> Array:
    """What a transform fills counts as the rest of its image does, as it would under one mixer."""
    moved, kept = move(draw, shares), move(draw, jnp.ones_like(shares))
    any_kept = kept.sum() > 0
    rest = jnp.where(any_kept, moved.sum() / jnp.where(any_kept, kept.sum(), 1), shares.mean())
    return jnp.where(kept < 1 - 1e-6, moved + (1 - kept) * rest, moved)
