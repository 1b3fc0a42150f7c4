"""Flip and crop, the baseline that comes before every other method."""

import dm_pix
import jax
import jax.numpy as jnp
from jax import Array, lax

from randms.core.augmentation import Transform
from randms.core.control import when
from randms.core.examples import Draw
from randms.core.options import check_count, require
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.core.sampling import below
from randms.ops.padding import mirrored, padded_rows


@factory
def basic(*, flip: bool = True, pad: int = 4) -> Transform:
    """A left-right flip by a coin, then a random crop.

    Args:
      flip: Whether to flip.
      pad: The image is mirrored outward by this many pixels, and cropped back to its size.
    """
    check_count(0, pad=pad)

    def draw(key: Array, shape: Shape) -> Draw:
        u = jax.random.uniform(key, (3,), jnp.float32)
        return {"flip": (u[0] < 0.5) & flip, "shift": below(u[1:], 2 * pad + 1) - pad}

    def apply(draw: Draw, image: Array) -> Array:
        (height, width, channels), (top, left) = image.shape, pad + draw["shift"]
        rows = padded_rows(when(draw["flip"], dm_pix.flip_left_right, image), pad)
        rows = lax.dynamic_slice_in_dim(rows, left * channels, width * channels, 1)
        shown = lax.dynamic_slice_in_dim(mirrored(height, pad), top, height)
        return rows.at[shown].get(mode="promise_in_bounds").reshape(image.shape)

    def describe(draw: Draw) -> str:
        return "{}shift ({}, {})".format("flip, " if draw["flip"] else "", *draw["shift"])

    return Transform(draw, apply, describe, move=apply, floats=True)


@factory
def quarter_turn() -> Transform:
    """0 to 3 quarter turns anticlockwise, for square images that have no upright."""

    def draw(key: Array, shape: Shape) -> Draw:
        require(shape[0] == shape[1], f"only a square can take a quarter turn; got {shape[:2]}")
        return {"turns": below(jax.random.uniform(key, (), jnp.float32), 4)}

    def apply(draw: Draw, image: Array) -> Array:
        image = jnp.where(draw["turns"] % 2 == 1, jnp.rot90(image), image)
        return jnp.where(draw["turns"] >= 2, jnp.rot90(image, 2), image)

    return Transform(
        draw, apply, lambda draw: f"turn {90 * int(draw['turns'])}", move=apply, floats=True
    )
