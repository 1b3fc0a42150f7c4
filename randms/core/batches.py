"""Applies what is written for one example, or one pair, to each row of a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms.core.carrying import Move
from randms.core.control import over_examples
from randms.core.examples import Draw, Example, Pair, full_precision
from randms.core.inputs import one_hot
from randms.core.masks import mix_masks, move_mask
from randms.core.pixels import clip, is_float, to_float, to_uint8


class Batch(NamedTuple):
    """Every array has a row an example. What the caller did not give is None."""

    images: Any
    labels: Any = None
    masks: Any = None
    targets: Any = None


class Formats(NamedTuple):
    """What a batch's arrays do not say of themselves."""

    precise: bool = False  # Whether transforms take the images as floats, or in 8 bits.
    num_classes: int | None = None  # Of the masks.


def transform_each(
    apply: Callable[[Draw, Array], Array],
    move: Move,
    params: Draw,
    batch: Batch,
    formats: Formats,
    ignore_index: ArrayLike | None = None,
    vectorize: bool | None = None,
) -> Batch:
    def transform(draw: Draw, image: Array, mask: Array | None) -> tuple[Array, Array | None]:
        moved = None if mask is None else move_mask(move, draw, mask, ignore_index)
        return apply(draw, image), moved

    images = batch.images if formats.precise else to_uint8(batch.images)
    images, masks = over_examples(transform, params, images, batch.masks, vectorize=vectorize)
    return batch._replace(images=to_float(images), masks=masks)


def mix_each(
    apply: Callable[[Draw, Pair], Pair],
    params: Draw,
    own: Batch,
    other: Batch,
    formats: Formats,
    ignore_index: ArrayLike | None = None,
    vectorize: bool | None = None,
) -> Batch:
    """Without labels, the result's `labels` are the weights of the own example and the other."""

    def mix(draw: Draw, *rows: Batch) -> Batch:
        pair = Pair(*(Example(to_float(x.images), _label(x, i)) for i, x in enumerate(rows)))
        if own.masks is None:
            (image, label), mask = apply(draw, pair).own, None
        else:
            masks = (soft(x.masks) for x in rows)
            ((image, label), _), mask = mix_masks(lambda x: apply(draw, x), pair, *masks)
        if own.targets is None:
            return Batch(clip(image), label, mask)
        targets = jax.tree.map(lambda *x: _weighted(label[-2:], *x), *(x.targets for x in rows))
        return Batch(clip(image), label if own.labels is None else label[:-2], mask, targets)

    def soft(mask: Array) -> Array:
        if is_float(mask):
            return mask.astype(jnp.float32)
        return one_hot(mask, formats.num_classes, ignore_index)

    with full_precision(formats.precise):
        return over_examples(mix, params, own, other, vectorize=vectorize)


def _label(row: Batch, place: int) -> Array:
    """For targets, two more entries say which of the pair it is. Mixed, they are the weights."""
    if row.labels is not None and row.targets is None:
        return row.labels
    which = jnp.zeros_like(row.images, jnp.float32, shape=2).at[place].set(1)
    return which if row.labels is None else jnp.concatenate([row.labels, which])


def _weighted(weights: Array, own: Array, other: Array) -> Array:
    """A target with no weight adds nothing, even if it is NaN or infinite."""
    a, b = (w * jnp.where(w == 0, 0, x) for w, x in zip(weights, (own, other), strict=True))
    return a + b
