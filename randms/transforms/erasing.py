"""Cutout and Random Erasing, which paint a box in one colour.

`fill` is that colour, in [0, 1]: one number, or one a channel. A grey image gets a colour's
luma. The data's mean is the colour that standardisation turns into zero. A mask keeps its classes
under the box, as in torchvision.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from randms import ops
from randms.core.augmentation import Transform, describe_fields, unmoved
from randms.core.combinators import maybe
from randms.core.examples import Draw
from randms.core.options import check, check_range, is_known, require
from randms.core.pickling import factory
from randms.core.pixels import Shape, is_float
from randms.core.sampling import below, uniform_pixel
from randms.ops.boxes import box
from randms.transforms.op_tables import between

TRIES = 100


@factory
def cutout(*, size: float = 0.5, fill: tuple[float, ...] = (0.5,)) -> Transform:
    """Erases a box about a random pixel, as far as it lies inside the image.

    Args:
      size: The box's sides as a fraction of the image's. The paper has ½ on CIFAR-10 and ¼ on
        CIFAR-100.
      fill: The box's colour.
    """
    check("a fraction of the side, in (0, 1]", lambda x: 0 < x <= 1, size=size)

    def draw(key: Array, shape: Shape) -> Draw:
        half = jnp.array([round(size * side) // 2 for side in shape[:2]])
        return {"corner": uniform_pixel(key, shape) - half, "size": 2 * half}

    return _eraser(draw, fill)


@factory
def random_erasing(
    *,
    probability: float = 0.5,
    area: tuple[float, float] = (0.02, 0.4),
    aspect: tuple[float, float] = (0.3, 1 / 0.3),
    fill: tuple[float, ...] = (0.5,),
) -> Transform:
    """Erases a box of random area and shape that lies wholly inside the image.

    Args:
      probability: How often.
      area: The range of the box's area, as a fraction of the image's.
      aspect: The range of its height over its width.
      fill: Its colour.
    """
    check_range("within (0, 1)", lambda x: 0 < x < 1, area=area)
    check_range("positive", lambda x: x > 0, aspect=aspect)

    def draw(key: Array, shape: Shape) -> Draw:
        sides, u = jnp.array(shape[:2]), jax.random.uniform(key, (1 + TRIES, 2), jnp.float32)
        pixels = between(*area)(u[1:, 0], shape) * (shape[0] * shape[1])
        ratio = between(*aspect)(u[1:, 1], shape)
        sizes = jnp.round(jnp.sqrt(jnp.stack([pixels * ratio, pixels / ratio], 1)))

        fits = (sizes < sides[None]).all(1)  # The first that fits is used; with none, no box.
        size = (sizes[fits.argmax()] * fits.any()).astype(jnp.int32)
        return {"corner": below(u[0], sides - size + 1), "size": size}

    return maybe(_eraser(draw, fill), probability)


def _eraser(draw: Callable[[Array, Shape], Draw], fill: tuple[float, ...]) -> Transform:
    check("numbers from 0 to 1", lambda x: x.size and ((x >= 0) & (x <= 1)).all(), fill=fill)
    colour = (np if is_known(fill) else jnp).asarray(fill, float).reshape(1, 1, -1)

    def apply(draw: Draw, image: Array) -> Array:
        paint = jnp.asarray(colour if is_float(image) else (255 * colour).round(), image.dtype)
        if (colour.size, image.shape[-1]) == (3, 1):
            paint = ops.color(paint, 0)[..., :1]
        require(
            paint.size in (1, image.shape[-1]),
            f"fill has {colour.size} numbers, and the images have {image.shape[-1]} channels",
        )
        inside = box(image.shape, draw["corner"], draw["corner"] + draw["size"])
        return jnp.where(inside[..., None], paint, image)

    def describe(draw: Draw) -> str:
        return f"erase {describe_fields(draw)}"

    return Transform(draw, apply, describe, move=unmoved, floats=True)
