"""RandAugment and TrivialAugment: the 14 ops on torchvision's scale of 31 magnitudes.

A level is a magnitude from 0 to 30 with a random sign, which the one-sided ops ignore.
"""

from collections.abc import Collection

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import ops
from randms.core.augmentation import Transform
from randms.core.options import require
from randms.core.pixels import Shape
from randms.core.sampling import below
from randms.ops import affine
from randms.transforms.op_tables import Op, Table, fixed, random_ops, without

TOP = 30


def _table(*, percent: int, bits: int, degrees: float, shear: float, shift: int | None) -> Table:
    """The ops that reach these values at the top magnitude. `shift=None` scales with the image."""

    def factor(level: Array, shape: Shape) -> Array:
        return (100 * TOP + percent * level) / (100 * TOP)

    def pixels(level: Array, side: int) -> Array:
        reach, per = (150 * side, 331) if shift is None else (shift, 1)
        return lax.div(level * reach, TOP * per)  # Rounds towards zero.

    return {
        "identity": fixed(ops.identity),
        "autocontrast": fixed(ops.autocontrast),
        "equalize": fixed(ops.equalize),
        "brightness": Op(ops.brightness, factor),
        "color": Op(ops.color, factor),
        "contrast": Op(ops.contrast, factor),
        "sharpness": Op(ops.sharpness, factor),
        "posterize": Op(ops.posterize, lambda k, _: 8 - jnp.round(bits * abs(k) / TOP)),
        "solarize": Op(ops.solarize, lambda k, _: 255 - 255 / TOP * abs(k)),
        "rotate": Op(affine.warp, lambda k, _: degrees / TOP * k, affine.rotation),
        "shear_x": Op(affine.warp, lambda k, _: shear / TOP * k, affine.shear_x),
        "shear_y": Op(affine.warp, lambda k, _: shear / TOP * k, affine.shear_y),
        "translate_x": Op(affine.warp, lambda k, shape: pixels(k, shape[1]), affine.translation_x),
        "translate_y": Op(affine.warp, lambda k, shape: pixels(k, shape[0]), affine.translation_y),
    }


STANDARD = _table(percent=90, bits=4, degrees=30, shear=0.3, shift=None)
WIDE = _table(percent=99, bits=6, degrees=135, shear=0.99, shift=32)


def randaugment(*, n: int = 2, m: int = 9, exclude: Collection[str] = ()) -> Transform:
    """`n` of the 14 ops, all at the magnitude `m`.

    Args:
      n: How many ops to draw, with replacement.
      m: From 0 to 30.
      exclude: Ops never to draw.
    """
    require(isinstance(m, int) and 0 <= m <= TOP, f"m must be a whole number, 0 to {TOP}; got {m}")

    def levels(key: Array, shape: Shape) -> Array:
        return m * jax.random.rademacher(key, shape, jnp.int32)

    return random_ops(without(STANDARD, exclude), n=n, levels=levels)


def trivialaugment(*, wide: bool = True, exclude: Collection[str] = ()) -> Transform:
    """One of the 14 ops, at a uniformly random magnitude.

    Args:
      wide: Whether to use the paper's wide ranges, or RandAugment's.
      exclude: Ops never to draw.
    """

    def levels(key: Array, shape: Shape) -> Array:
        magnitude, coin = jax.random.uniform(key, (2, *shape), jnp.float32)
        return below(magnitude, TOP + 1) * jnp.where(coin < 0.5, -1, 1)

    return random_ops(without(WIDE if wide else STANDARD, exclude), n=1, levels=levels)
