"""Cutout and Random Erasing, which paint a box in one colour.

`fill` is that colour, in [0, 1]: three numbers, or one for grey. A grey image gets a colour's
luma. The data's mean is the colour that standardisation turns into zero.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from randms import ops
from randms.core.augmentation import Draw, Transform, describe_fields
from randms.core.combinators import maybe
from randms.core.options import require
from randms.core.pixels import Shape
from randms.core.sampling import below, uniform_pixel
from randms.ops.boxes import box
from randms.transforms.op_tables import between

TRIES = 100


def cutout(*, size: float = 0.5, fill: tuple[float, ...] = (0.5,)) -> Transform:
    """Erases a box about a random pixel, as far as it lies inside the image.

    Args:
      size: The box's sides as a fraction of the image's. The paper has ½ on CIFAR-10 and ¼ on
        CIFAR-100.
      fill: The box's colour.
    """
    require(0 < size <= 1, f"size must be a fraction of the side, in (0, 1]; got {size}")

    def draw(key: Array, shape: Shape) -> Draw:
        half = jnp.array([round(size * side) // 2 for side in shape[:2]])
        return {"corner": uniform_pixel(key, shape) - half, "size": 2 * half}

    return _eraser(draw, fill)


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
    require(0 < area[0] <= area[1] < 1, f"area must be (low, high) within (0, 1); got {area}")
    require(0 < aspect[0] <= aspect[1], f"aspect must be (low, high), both positive; got {aspect}")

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
    colour = np.asarray(fill, float).reshape(1, 1, -1)
    require(
        colour.size in (1, 3) and ((colour >= 0) & (colour <= 1)).all(),
        f"fill must be one or three numbers from 0 to 1; got {fill}",
    )

    def apply(draw: Draw, image: Array) -> Array:
        paint = jnp.asarray(np.round(255 * colour), jnp.uint8)
        paint = paint if image.shape[-1] == 3 else ops.color(paint, 0)[..., :1]
        inside = box(image.shape, draw["corner"], draw["corner"] + draw["size"])
        return jnp.where(inside[..., None], paint, image)

    return Transform(draw, apply, lambda draw: f"erase {describe_fields(draw)}")
