"""Augmentations made of augmentations.

`chain` and `one_of` return a `Transform` when all of their parts are, and otherwise a `Mixer` in
which a transform acts as `both_apart` has it.
"""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, overload

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms.core.augmentation import Augmentation, Draw, Mixer, Pair, Scope, Transform
from randms.core.options import require
from randms.core.pixels import Shape, to_float, to_uint8

A = TypeVar("A", Transform, Mixer)


def none() -> Transform:
    """Leaves the images as they are."""
    return Transform(lambda key, shape: (), lambda draw, image: image, lambda draw: "")


@overload
def chain(*parts: Transform) -> Transform: ...  # type: ignore[overload-overlap]
@overload
def chain(*parts: Augmentation) -> Mixer: ...
def chain(*parts: Augmentation) -> Augmentation:
    """Applies the parts in order. The draw is a tuple of theirs."""
    parts = _of_one_kind(parts)

    def draw(key: Array, shape: Shape) -> Draw:
        return _draw_each(parts, jax.random.split(key, len(parts)), shape)

    def apply(draws: Draw, x: Any) -> Any:
        for part, draw in zip(parts, draws, strict=True):
            x = part.apply(draw, x)
        return x

    def describe(draws: Draw) -> str:
        words = (part.describe(draw) for part, draw in zip(parts, draws, strict=True))
        return "; ".join(filter(None, words))

    return type(parts[0])(draw, apply, describe, tuple(part.scope for part in parts))


@overload
def one_of(  # type: ignore[overload-overlap]
    *parts: Transform, weights: Sequence[float] | None = None
) -> Transform: ...
@overload
def one_of(*parts: Augmentation, weights: Sequence[float] | None = None) -> Mixer: ...
def one_of(*parts: Augmentation, weights: Sequence[float] | None = None) -> Augmentation:
    """Applies one part, chosen uniformly or in proportion to `weights`.

    The draw is `{"choice": the part's index, "parts": a draw for each part}`.
    """
    parts = _of_one_kind(parts)
    odds = np.ones(len(parts)) if weights is None else np.asarray(weights, float)
    require(
        odds.shape == (len(parts),) and odds.min() >= 0 and 0 < odds.sum() < np.inf,
        f"weights must be {len(parts)} numbers, none negative and not all zero; got {weights}",
    )
    edges = (np.cumsum(odds) / odds.sum())[:-1].astype(np.float32)

    def draw(key: Array, shape: Shape) -> Draw:
        choice_key, *keys = jax.random.split(key, 1 + len(parts))
        choice = jnp.sum(jax.random.uniform(choice_key, dtype=jnp.float32) >= edges)
        return {"choice": choice, "parts": _draw_each(parts, keys, shape)}

    def apply(draw: Draw, x: Any) -> Any:
        branches = [
            functools.partial(p.apply, d) for p, d in zip(parts, draw["parts"], strict=True)
        ]
        return lax.switch(draw["choice"], branches, x)

    def describe(draw: Draw) -> str:
        choice = int(draw["choice"])
        return parts[choice].describe(draw["parts"][choice])

    scope = {
        "choice": Scope.EITHER if isinstance(parts[0], Mixer) else Scope.EXAMPLE,
        "parts": tuple(part.scope for part in parts),
    }
    return type(parts[0])(draw, apply, describe, scope)


def maybe(part: A, probability: float = 0.5) -> A:
    """Applies `part` with this probability: `one_of(none(), part)`, or `part` itself at 1."""
    require(0 <= probability <= 1, f"probability must be from 0 to 1; got {probability}")
    if probability == 1:
        return part
    return one_of(none(), part, weights=(1 - probability, probability))


def both_same(transform: Transform) -> Mixer:
    """Transforms both images of a pair with one draw."""

    def apply(draw: Draw, pair: Pair) -> Pair:
        return _transform_both(transform, jax.tree.map(lambda x: jnp.stack([x, x]), draw), pair)

    def describe(draw: Draw) -> str:
        return _prefixed("both", transform.describe(draw))

    return Mixer(transform.draw, apply, describe, transform.scope)


def both_apart(transform: Transform) -> Mixer:
    """Transforms each image of a pair with its own draw. Leaves have two rows: own and other."""

    def draw(key: Array, shape: Shape) -> Draw:
        return jax.vmap(lambda key: transform.draw(key, shape))(jax.random.split(key))

    def describe(draws: Draw) -> str:
        own, other = (transform.describe(row(draws, i)) for i in range(2))
        return "; ".join(filter(None, [_prefixed("own", own), _prefixed("other", other)]))

    return Mixer(draw, functools.partial(_transform_both, transform), describe, transform.scope)


def per_step(part: A) -> A:
    """Draws the mixing (which mixer, λ, scale) once for the whole batch, as the papers do.

    Transforms, partners and paste positions are still drawn for each example.
    """
    scope = jax.tree.map(lambda s: Scope.STEP if s is Scope.EITHER else s, part.scope)
    return dataclasses.replace(part, scope=scope)


def row(draws: Draw, index: int) -> Draw:
    """One example's share of a batch of draws."""
    return jax.tree.map(lambda x: x[index], draws)


def _of_one_kind(parts: tuple[Augmentation, ...]) -> tuple[Augmentation, ...]:
    require(len(parts) > 0, "at least one augmentation is needed")
    for part in parts:
        if not isinstance(part, Transform | Mixer):
            raise TypeError(f"Only a Transform or a Mixer can be combined; got {part!r}.")
    if all(isinstance(part, Transform) for part in parts):
        return parts
    return tuple(both_apart(part) if isinstance(part, Transform) else part for part in parts)


def _draw_each(parts: Sequence[Augmentation], keys: Iterable[Array], shape: Shape) -> Draw:
    return tuple(part.draw(key, shape) for part, key in zip(parts, keys, strict=True))


def _transform_both(transform: Transform, draws: Draw, pair: Pair) -> Pair:
    images = jnp.stack([to_uint8(example.image) for example in pair])
    # A loop, so that the transform is compiled once.
    own, other = lax.map(lambda args: to_float(transform.apply(*args)), (draws, images))
    return Pair(pair.own._replace(image=own), pair.other._replace(image=other))


def _prefixed(prefix: str, words: str) -> str:
    return words and f"{prefix}: {words}"
