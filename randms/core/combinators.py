"""Augmentations made of augmentations.

`chain` and `one_of` return a `Transform` when all of their parts are, and otherwise a `Mixer` in
which a transform acts as `both_apart` has it.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, overload

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from randms.core.augmentation import Augmentation, Mixer, Scope, Transform, unmoved
from randms.core.carrying import moving
from randms.core.control import over_examples, switch
from randms.core.examples import Draw, Pair, full_precision
from randms.core.options import check_fraction, is_known, require
from randms.core.pickling import factory
from randms.core.pixels import Shape, to_float, to_uint8
from randms.core.shares import mix_in_turn

A = TypeVar("A", Transform, Mixer)
Apply = Callable[[Draw, Any], Any]


@factory
def none() -> Transform:
    """Leaves the images as they are."""
    return Transform(lambda key, shape: (), unmoved, lambda draw: "", move=unmoved, floats=True)


@overload
def chain(*parts: Transform) -> Transform: ...  # type: ignore[overload-overlap]
@overload
def chain(*parts: Augmentation) -> Mixer: ...
@factory
def chain(*parts: Augmentation) -> Augmentation:
    """Applies the parts in order. The draw is a tuple of theirs.

    However many of them mix, the label follows the pixels that are left in the end.
    """
    parts = _of_one_kind(parts)

    def draw(key: Array, shape: Shape) -> Draw:
        return _draw_each(parts, jax.random.split(key, len(parts)), shape)

    def apply(functions: Sequence[Apply], draws: Draw, x: Any) -> Any:
        for function, draw in zip(functions, draws, strict=True):
            x = function(draw, x)
        return x

    def describe(draws: Draw) -> str:
        words = (part.describe(draw) for part, draw in zip(parts, draws, strict=True))
        return "; ".join(filter(None, words))

    chained = _combined(parts, draw, apply, describe, tuple(part.scope for part in parts))
    mixers = [part for part in parts if isinstance(part, Mixer)]
    if sum(mixer.blends for mixer in mixers) > 1:
        return dataclasses.replace(chained, apply=functools.partial(mix_in_turn, mixers))
    return chained


@overload
def one_of(  # type: ignore[overload-overlap]
    *parts: Transform, weights: Sequence[float] | None = None
) -> Transform: ...
@overload
def one_of(*parts: Augmentation, weights: Sequence[float] | None = None) -> Mixer: ...
@factory
def one_of(*parts: Augmentation, weights: Sequence[float] | None = None) -> Augmentation:
    """Applies one part, chosen uniformly or in proportion to `weights`.

    The draw is `{"choice": the part's index, "parts": a draw for each part}`.
    """
    parts = _of_one_kind(parts)
    known = is_known(weights)
    odds = (np if known else jnp).asarray([1] * len(parts) if weights is None else weights, float)
    require(
        odds.shape == (len(parts),)
        and (not known or (odds.min() >= 0 and 0 < odds.sum() < np.inf)),
        f"weights must be {len(parts)} numbers, none negative and not all zero; got {weights}",
    )
    edges = (odds.cumsum() / odds.sum())[:-1].astype(np.float32)

    def draw(key: Array, shape: Shape) -> Draw:
        choice_key, *keys = jax.random.split(key, 1 + len(parts))
        choice = jnp.sum(jax.random.uniform(choice_key, dtype=jnp.float32) >= edges)
        return {"choice": choice, "parts": _draw_each(parts, keys, shape)}

    def apply(functions: Sequence[Apply], draw: Draw, x: Any) -> Any:
        branches = [functools.partial(f, d) for f, d in zip(functions, draw["parts"], strict=True)]
        return switch(draw["choice"], branches, x)

    def describe(draw: Draw) -> str:
        choice = int(draw["choice"])
        return parts[choice].describe(draw["parts"][choice])

    scope = {
        "choice": Scope.EITHER if isinstance(parts[0], Mixer) else Scope.EXAMPLE,
        "parts": tuple(part.scope for part in parts),
    }
    return _combined(parts, draw, apply, describe, scope)


@factory
def maybe(part: A, probability: float = 0.5) -> A:
    """Applies `part` with this probability: `one_of(none(), part)`, or `part` itself at 1."""
    check_fraction(probability=probability)
    if is_known(probability) and float(probability) == 1:
        return part
    return one_of(none(), part, weights=(1 - probability, probability))


@factory
def both_same(transform: Transform) -> Mixer:
    """Transforms both images of a pair with one draw."""

    def apply(draw: Draw, pair: Pair) -> Pair:
        return _transform_both(transform, jax.tree.map(lambda x: jnp.stack([x, x]), draw), pair)

    def describe(draw: Draw) -> str:
        return _prefixed("both", transform.describe(draw))

    return Mixer(transform.draw, apply, describe, transform.scope, blends=False)


@factory
def both_apart(transform: Transform) -> Mixer:
    """Transforms each image of a pair with its own draw. Leaves have two rows: own and other."""

    def draw(key: Array, shape: Shape) -> Draw:
        return jax.vmap(lambda key: transform.draw(key, shape))(jax.random.split(key))

    def describe(draws: Draw) -> str:
        own, other = (transform.describe(row(draws, i)) for i in range(2))
        return "; ".join(filter(None, [_prefixed("own", own), _prefixed("other", other)]))

    apply = functools.partial(_transform_both, transform)
    return Mixer(draw, apply, describe, transform.scope, blends=False)


@factory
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


def _combined(
    parts: Sequence[Any],
    draw: Callable[[Array, Shape], Draw],
    combine: Callable[[Sequence[Apply], Draw, Any], Any],
    describe: Callable[[Draw], str],
    scope: Any,
) -> Augmentation:
    """One of the parts' kind, which does what `combine` makes of their functions."""
    apply = functools.partial(combine, [part.apply for part in parts])
    if isinstance(parts[0], Mixer):
        return Mixer(draw, apply, describe, scope, blends=any(part.blends for part in parts))
    move = functools.partial(combine, [part.move for part in parts])
    return Transform(draw, apply, describe, scope, move=move, floats=True)


def _draw_each(parts: Sequence[Augmentation], keys: Iterable[Array], shape: Shape) -> Draw:
    return tuple(part.draw(key, shape) for part, key in zip(parts, keys, strict=True))


def _transform_both(transform: Transform, draws: Draw, pair: Pair) -> Pair:
    read = to_float if full_precision.value else to_uint8

    def both(draws: Draw, images: list[Array]) -> list[Array]:
        results = over_examples(transform.apply, draws, jnp.stack([*map(read, images)]))
        return [*map(to_float, results)]

    own, other = moving(both, transform.move)(draws, [example.image for example in pair])
    return Pair(pair.own._replace(image=own), pair.other._replace(image=other))


def _prefixed(prefix: str, words: str) -> str:
    return words and f"{prefix}: {words}"
