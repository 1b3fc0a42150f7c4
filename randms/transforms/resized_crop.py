"""Inception's random resized crop, which takes the place of `basic` on large photos."""

import dm_pix
import jax
import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Transform
from randms.core.examples import Draw
from randms.core.options import check_range
from randms.core.pickling import factory
from randms.core.pixels import Shape, is_float
from randms.core.sampling import below
from randms.ops.resampling import enlarge

TRIES = 10


@factory
def random_resized_crop(
    *,
    area: tuple[float, float] = (0.08, 1.0),
    aspect: tuple[float, float] = (3 / 4, 4 / 3),
    flip: bool = True,
) -> Transform:
    """Enlarges a random box to the image's size, then flips it left to right by a coin.

    The box is torchvision's: the first of ten that fits, or else the largest central one whose
    shape is allowed.

    Args:
      area: The range of the box's area, as a fraction of the image's.
      aspect: The range of its width over its height, which is uniform in the logarithm.
      flip: Whether to flip.
    """
    check_range("within (0, 1]", lambda x: 0 < x <= 1, area=area)
    check_range("positive", lambda x: x > 0, aspect=aspect)

    def draw(key: Array, shape: Shape) -> Draw:
        height, width, _ = shape
        sides, u = jnp.array([height, width]), jax.random.uniform(key, (2 + TRIES, 2), jnp.float32)
        pixels = (area[0] + (area[1] - area[0]) * u[2:, 0]) * (height * width)
        ratio = aspect[0] * (aspect[1] / aspect[0]) ** u[2:, 1]
        sizes = jnp.round(jnp.sqrt(jnp.stack([pixels / ratio, pixels * ratio], 1)))
        fits = ((sizes > 0) & (sizes <= sides[None])).all(1)

        central = jnp.array([round(width / aspect[0]), round(height * aspect[1])]).clip(1, sides)
        size = jnp.where(fits.any(), sizes[fits.argmax()], central).astype(jnp.int32)
        corner = jnp.where(fits.any(), below(u[0], sides - size + 1), (sides - size) // 2)
        return {"corner": corner, "size": size, "flip": (u[1, 0] < 0.5) & flip}

    def apply(draw: Draw, image: Array, nearest: bool = False) -> Array:
        image = enlarge(image, draw["corner"], draw["size"], nearest=nearest)
        return jnp.where(draw["flip"], dm_pix.flip_left_right(image), image)

    def move(draw: Draw, x: Array) -> Array:
        return apply(draw, x, nearest=not is_float(x))

    def describe(draw: Draw) -> str:
        box = "crop {}×{} at ({}, {})".format(*draw["size"], *draw["corner"])
        return f"{box}, flip" if draw["flip"] else box

    return Transform(draw, apply, describe, move=move, floats=True)
