"""The one blend that keeps a label true to the pixels.

Throughout the mixers, λ (`lam`) is the weight of the example's own image, and a mask its partner's.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms.core.augmentation import Mixer, describe_fields
from randms.core.carrying import held
from randms.core.examples import Draw, Example, Pair, check_pair
from randms.core.inputs import SLACK, require_within
from randms.core.pickling import factory
from randms.core.pixels import Shape

TRIALS = 32


def blend(pair: Pair, mask: ArrayLike, *, check: bool = True) -> Pair:
    """Mixes `pair.other` into `pair.own`.

    Args:
      pair: The two examples.
      mask: The weight of `other`: a scalar, or one a pixel (H×W). Its mean weights the label.
      check: Whether to refuse weights outside [0, 1]. If they are traced, the label becomes NaN.
    """
    check_pair(pair)
    return _blend(pair, held(mask), check)


def _blend(pair: Pair, mask: ArrayLike, check: bool) -> Pair:
    if check:
        _check_weights(mask)
    mask = jnp.asarray(mask)
    if mask.shape not in ((), pair.own.image.shape[:2]):
        raise ValueError(
            f"A mask must be a scalar or have shape {pair.own.image.shape[:2]}, not {mask.shape}."
        )
    image = _lerp(pair.own.image, pair.other.image, mask[..., None] if mask.ndim else mask)
    share = mask.mean(dtype=jnp.float32)
    if check and mask.dtype != bool:
        share = jnp.where((abs(mask - 0.5) <= 0.5 + SLACK).all(), share, jnp.nan)
    return pair._replace(own=Example(image, _lerp(pair.own.label, pair.other.label, share)))


@factory
def mask_mixer(
    draw: Callable[[Array, Shape], Draw],
    mask: Callable[[Draw, Shape], ArrayLike],
    *,
    name: str = "mix",
    check: bool = True,
) -> Mixer:
    """The mixer that blends by `mask(draw, image shape)`.

    Args:
      draw: `(key, image shape) -> Draw`, for one example.
      mask: The partner's weight; see `blend`.
      name: Captions it in previews.
      check: Whether to try a mask that is not bool on a few draws while it is traced, so that
        weights outside [0, 1] are refused even under `jit`.
    """

    @functools.cache
    def try_out(shape: Shape) -> None:
        with jax.ensure_compile_time_eval():
            keys = jax.random.split(jax.random.key(0), TRIALS)
            _check_weights(jax.jit(jax.vmap(lambda key: mask(draw(key, shape), shape)))(keys))

    def apply(drawn: Draw, pair: Pair) -> Pair:
        weights = mask(drawn, pair.own.image.shape)
        if check and jnp.result_type(weights) != jnp.bool:
            try_out(pair.own.image.shape)
        return _blend(pair, weights, check)

    return Mixer(draw, apply, lambda drawn: f"{name} {describe_fields(drawn)}")


def _check_weights(mask: ArrayLike) -> None:
    require_within(mask, 0, 1, "A mask is bool or holds the partner's weights, which")


def _lerp(a: Array, b: Array, weight: Array) -> Array:
    if weight.dtype == bool:
        return jnp.where(weight, b, a)
    weight = weight.astype(jnp.float32)
    return (1 - weight) * a + weight * b
