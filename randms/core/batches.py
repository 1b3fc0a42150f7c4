"""Applies what is written for one example, or one pair, to each row of a batch."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms.core.carrying import Move
from randms.core.control import over_examples
from randms.core.examples import Draw, Example, Pair, full_precision
from randms.core.inputs import Range, from_range, in_range, one_hot
from randms.core.masks import mix_masks, move_mask
from randms.core.pixels import clip, is_float, to_float, to_uint8


class Batch(NamedTuple):
    """Every array has a row an example. What the caller did not give is None."""

    images: Any
    labels: Any = None
    masks: Any = None
    targets: Any = None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Formats:
    """What a batch's arrays do not say of themselves."""

    value_range: Range | None = None
    ignore_index: ArrayLike | None = None
    num_classes: int | None = dataclasses.field(default=None, metadata={"static": True})


def transform_each(
    apply: Callable[[Draw, Array], Array],
    move: Move,
    params: Draw,
    batch: Batch,
    formats: Formats,
    vectorize: bool | None,
) -> Batch:
    def transform(draw: Draw, image: Array, mask: Array | None) -> tuple[Array, Array | None]:
        moved = None if mask is None else move_mask(move, draw, mask, formats.ignore_index)
        if image.dtype == jnp.uint8:
            return apply(draw, to_uint8(from_range(image, formats.value_range))), moved
        # Converted one by one, a float image stays in the processor's cache.
        image = apply(draw, from_range(image, formats.value_range))
        return in_range(image, formats.value_range), moved

    images, masks = over_examples(transform, params, batch.images, batch.masks, vectorize=vectorize)
    images = images if is_float(images) else in_range(to_float(images), formats.value_range)
    return batch._replace(images=images, masks=masks)


def mix_each(
    apply: Callable[[Draw, Pair], Pair],
    params: Draw,
    own: Batch,
    other: Batch,
    formats: Formats,
    vectorize: bool | None,
) -> Batch:
    """Without labels, the result's `labels` are the weights of the own example and the other."""

    def example(place: int, row: Batch) -> Example:
        return Example(to_float(from_range(row.images, formats.value_range)), _label(row, place))

    def soft(mask: Array) -> Array:
        if is_float(mask):
            return mask.astype(jnp.float32)
        return one_hot(mask, formats.num_classes, formats.ignore_index)

    def mix(draw: Draw, *rows: Batch) -> Batch:
        pair, mask = Pair(*itertools.starmap(example, enumerate(rows))), None
        if own.masks is None:
            pair = apply(draw, pair)
        else:
            pair, mask = mix_masks(lambda x: apply(draw, x), pair, *(soft(x.masks) for x in rows))
        image, label = in_range(clip(pair.own.image), formats.value_range), pair.own.label
        if own.targets is None:
            return Batch(image, label, mask)
        targets = jax.tree.map(lambda *x: _weighted(label[-2:], *x), *(x.targets for x in rows))
        return Batch(image, label if own.labels is None else label[:-2], mask, targets)

    with full_precision(own.images.dtype != jnp.uint8):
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
