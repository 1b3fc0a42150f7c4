"""The one blend that keeps a label true to the pixels.

Throughout the mixers, λ (`lam`) is the weight of the example's own image, and a mask its partner's.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from randms.core.augmentation import Draw, Example, Mixer, Pair, describe_fields
from randms.core.pixels import Shape


def blend(pair: Pair, mask: ArrayLike) -> Pair:
    """Mixes `pair.other` into `pair.own`.

    Args:
      pair: The two examples.
      mask: The weight of `other`: a scalar, or one a pixel (H×W). Its mean weights the label.
    """
    mask = jnp.asarray(mask)
    if mask.shape not in ((), pair.own.image.shape[:2]):
        raise ValueError(
            f"A mask must be a scalar or have shape {pair.own.image.shape[:2]}, not {mask.shape}."
        )
    image = _lerp(pair.own.image, pair.other.image, mask[..., None] if mask.ndim else mask)
    label = _lerp(pair.own.label, pair.other.label, mask.mean(dtype=jnp.float32))
    return pair._replace(own=Example(image, label))


def mask_mixer(
    draw: Callable[[Array, Shape], Draw],
    mask: Callable[[Draw, Shape], ArrayLike],
    *,
    name: str = "mix",
) -> Mixer:
    """The mixer that blends by `mask(draw, image shape)`. `name` captions it in previews."""
    return Mixer(
        draw,
        lambda drawn, pair: blend(pair, mask(drawn, pair.own.image.shape)),
        lambda drawn: f"{name} {describe_fields(drawn)}",
    )


def _lerp(a: Array, b: Array, weight: Array) -> Array:
    if weight.dtype == bool:
        return jnp.where(weight, b, a)
    weight = weight.astype(jnp.float32)
    return (1 - weight) * a + weight * b
