"""Carries maps through a mixer, so that they are mixed and moved exactly as its images are.

A mixed pixel is a weighted sum of the two images' pixels. The same sum over two maps is the pixel's
derivative in their direction, which `jax.jvp` gives for any mixer, a user's too. A transform among
the mixers also changes values, so there the derivative is replaced by the transform's `move`.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from randms.core.control import over_examples
from randms.core.examples import Draw, Example, Pair

Move = Callable[[Draw, Array], Array]
Change = Callable[[Draw, list[Array]], list[Array]]
Follow = Callable[[Move, Draw, Array], Array]  # How one kind of map goes through a `move`.

_follows = jax.make_user_context(())  # Of each `carry` that is being traced, the outermost first.


def carry(
    mix: Callable[[Pair], Pair], pair: Pair, maps: Array, follow: Follow
) -> tuple[Pair, Array]:
    """`mix(pair)`, and what it makes of `maps`: any number × (own, other) × the images' shape."""

    def images(own: Array, other: Array) -> tuple[Array, Pair]:
        mixed = mix(Pair(Example(own, pair.own.label), Example(other, pair.other.label)))
        return jnp.stack([mixed.own.image, mixed.other.image]), mixed

    def one(both: Array) -> tuple[Pair, Array]:
        primals = pair.own.image, pair.other.image
        _, carried, mixed = jax.jvp(images, primals, (*both,), has_aux=True)
        return mixed, carried

    with _follows((*_follows.value, follow)):
        return jax.vmap(one, out_axes=(None, 0))(maps)


def moving(change: Change, move: Move) -> Change:
    """`change(draws, images)`, through which carried maps go by `move`.

    Each `carry` uses up one layer of custom rule, so a caller's gradient is still the true one.
    """

    def layer(inner: Change, follow: Follow) -> Change:
        outer = jax.custom_jvp(lambda *primals: inner(*primals))

        @outer.defjvp
        def _(primals: tuple[Draw, list[Array]], tangents: tuple[Draw, list[Array]]) -> tuple:
            one = functools.partial(follow, move)
            return inner(*primals), [*over_examples(one, primals[0], jnp.stack(tangents[1]))]

        return outer

    return functools.reduce(layer, _follows.value, change)


def held(weights: ArrayLike) -> ArrayLike:
    """Weights that may have been worked out from the pixels, and are constants to carried maps."""
    return lax.stop_gradient(weights) if _follows.value else weights
