"""Colour jitter, random grey and Gaussian blur: SimCLR's transforms, with its defaults."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from randms import ops
from randms.core.augmentation import Transform, unmoved
from randms.core.combinators import maybe
from randms.core.examples import Draw
from randms.core.options import (
    check,
    check_count,
    check_not_negative,
    check_range,
    is_known,
    require,
)
from randms.core.pickling import factory
from randms.core.pixels import Shape, check_colour
from randms.transforms.op_tables import Op, Table, between, drawn_ops, values


@factory
def color_jitter(
    *,
    brightness: float = 0.8,
    contrast: float = 0.8,
    saturation: float = 0.8,
    hue: float = 0.2,
    probability: float = 0.8,
) -> Transform:
    """Changes four things by uniformly random amounts, in a random order, as torchvision does.

    Args:
      brightness, contrast, saturation: How far each one's factor may be from 1. 0 leaves it out.
      hue: How far the hue may turn either way, as a fraction of a full turn. 0 leaves it out.
      probability: The chance that an image is changed at all.
    """
    check_not_negative(brightness=brightness, contrast=contrast, saturation=saturation)
    check("from 0 to 0.5", lambda x: 0 <= x <= 0.5, hue=hue)
    reach = {"brightness": brightness, "contrast": contrast, "saturation": saturation, "hue": hue}
    every: Table = {
        "brightness": Op(ops.brightness, _about_one(brightness)),
        "contrast": Op(ops.contrast, _about_one(contrast)),
        "saturation": Op(ops.color, _about_one(saturation)),
        "hue": Op(ops.hue, between(-hue, hue)),
    }
    table = {name: every[name] for name, x in reach.items() if not is_known(x) or float(x)}
    require(table, f"one of {', '.join(reach)} must be above 0")

    def draw(key: Array, shape: Shape) -> Draw:
        if table.keys() & {"saturation", "hue"}:
            check_colour(shape, "Unless its saturation and hue are 0, color_jitter")
        rank, level = jax.random.uniform(key, (2, len(table)), jnp.float32)
        order = jnp.argsort(rank)
        return {"op": order, "value": values(table, order, level, shape)}

    return maybe(drawn_ops(table, draw), probability)


@factory
def random_grayscale(*, probability: float = 0.2) -> Transform:
    """Puts the luma in all three channels, with this probability."""

    def apply(draw: Draw, image: Array) -> Array:
        check_colour(image.shape, "random_grayscale")
        return ops.color(image, 0)

    grey = Transform(lambda key, shape: (), apply, lambda draw: "grey", move=unmoved, floats=True)
    return maybe(grey, probability)


@factory
def gaussian_blur(
    *, sigma: tuple[float, float] = (0.1, 2.0), radius: int | None = None, probability: float = 0.5
) -> Transform:
    """Blurs by a Gaussian of uniformly random width.

    Args:
      sigma: The range of its standard deviation, in pixels.
      radius: How far the kernel reaches. By default, the kernel spans a tenth of the shorter side.
      probability: The chance that an image is blurred.
    """
    check_range("positive", lambda x: x > 0, sigma=sigma)
    if radius is not None:
        check_count(1, radius=radius)

    def draw(key: Array, shape: Shape) -> Draw:
        return {"sigma": jax.random.uniform(key, (), jnp.float32, *sigma)}

    def apply(draw: Draw, image: Array) -> Array:
        reach = radius or max(min(image.shape[:2]) // 20, 1)
        return ops.gaussian_blur(image, draw["sigma"], radius=reach)

    def describe(draw: Draw) -> str:
        return f"blur {draw['sigma']:.3g}"

    return maybe(Transform(draw, apply, describe, move=unmoved, floats=True), probability)


def _about_one(reach: float) -> Callable[[Array, Shape], Array]:
    return between(jnp.maximum(1 - reach, 0), 1 + reach)
