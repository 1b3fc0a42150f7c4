"""Preset-RandAugment: RandAugment's ops at random magnitudes, so that nothing needs tuning."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
from jax import Array

from randms import ops
from randms.core.augmentation import Transform, unmoved
from randms.core.combinators import chain, maybe
from randms.core.examples import Draw
from randms.core.pickling import factory
from randms.core.pixels import Shape, is_float, to_float
from randms.ops import affine
from randms.ops.boxes import box
from randms.transforms.op_tables import Op, Table, between, fixed, random_ops, without

# TorchSSL's ranges, in which the enhancers only darken, fade, flatten and blur.
PRESET: Table = {
    "identity": fixed(ops.identity),
    "autocontrast": fixed(ops.autocontrast),
    "equalize": fixed(ops.equalize),
    "brightness": Op(ops.brightness, between(0.05, 0.95)),
    "color": Op(ops.color, between(0.05, 0.95)),
    "contrast": Op(ops.contrast, between(0.05, 0.95)),
    "sharpness": Op(ops.sharpness, between(0.05, 0.95)),
    "posterize": Op(ops.posterize, lambda level, shape: 4 + jnp.floor(4 * level)),
    "solarize": Op(ops.solarize, between(0, 256)),
    "rotate": Op(affine.warp, between(-30, 30), affine.rotation),
    "shear_x": Op(affine.warp, between(-0.3, 0.3), affine.shear_x),
    "shear_y": Op(affine.warp, between(-0.3, 0.3), affine.shear_y),
    "translate_x": Op(
        affine.warp, lambda u, shape: 0.6 * (u - 0.5) * shape[1], affine.translation_x
    ),
    "translate_y": Op(
        affine.warp, lambda u, shape: 0.6 * (u - 0.5) * shape[0], affine.translation_y
    ),
}


@factory
def preset_randaugment(
    *, n: int = 2, cutout: bool = False, exclude: Collection[str] = (), probability: float = 1.0
) -> Transform:
    """`n` of the 14 ops, each at a uniformly random magnitude.

    Args:
      n: How many ops to draw, with replacement.
      cutout: Whether a grey square follows, as it does in TorchSSL.
      exclude: Ops never to draw.
      probability: The chance that an image is changed at all.
    """
    policy = random_ops(without(PRESET, exclude), n=n)
    policy = chain(policy, _grey_square()) if cutout else policy
    return maybe(policy, probability)


def _grey_square() -> Transform:
    """TorchSSL's Cutout: up to half the width, shifted inward at the top and left."""

    def draw(key: Array, shape: Shape) -> Draw:
        u = jax.random.uniform(key, (3,))
        side = 0.5 * shape[1] * u[0]
        centre = 1 + u[1:] * (jnp.array(shape[:2]) - 1)
        corner = jnp.maximum(centre - side / 2, 0)
        return {"corner": corner.astype(jnp.int32), "side": side.astype(jnp.int32) + 1}

    def apply(draw: Draw, image: Array) -> Array:
        grey = jnp.array([[[125, 123, 114] if image.shape[-1] == 3 else [123]]], jnp.uint8)
        inside = box(image.shape, draw["corner"], draw["corner"] + draw["side"])
        return jnp.where(inside[..., None], to_float(grey) if is_float(image) else grey, image)

    return Transform(draw, apply, lambda draw: f"cutout {draw['side']}", move=unmoved, floats=True)
