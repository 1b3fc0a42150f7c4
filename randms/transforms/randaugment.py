"""RandAugment and TrivialAugment: the 14 ops on torchvision's scale of 31 magnitudes.

A level is a magnitude from 0 to 30 with a random sign, which the one-sided ops ignore.
"""

from collections.abc import Collection

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import ops
from randms.core.augmentation import Transform
from randms.core.options import check
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.core.sampling import below
from randms.ops import affine
from randms.transforms.op_tables import Op, Table, fixed, random_ops, without

TOP = 30


def magnitudes(
    *,
    top: int = TOP,
    percent: int = 90,
    bits: int = 4,
    degrees: float = 30,
    shear: float = 0.3,
    shift: int | None = None,
) -> Table:
    """The ops that reach these values at the `top` level. `shift=None` scales with the image."""

    def factor(level: Array, shape: Shape) -> Array:
        return (100 * top + percent * level) / (100 * top)

    def pixels(level: Array, side: int) -> Array:
        reach, per = (150 * side, 331) if shift is None else (shift, 1)
        return lax.div((level * reach).astype(jnp.int32), top * per)  # Rounds towards zero.

    return {
        "identity": fixed(ops.identity),
        "autocontrast": fixed(ops.autocontrast),
        "equalize": fixed(ops.equalize),
        "brightness": Op(ops.brightness, factor),
        "color": Op(ops.color, factor),
        "contrast": Op(ops.contrast, factor),
        "sharpness": Op(ops.sharpness, factor),
        "posterize": Op(ops.posterize, lambda k, _: 8 - jnp.round(bits * abs(k) / top)),
        "solarize": Op(ops.solarize, lambda k, _: 255 - 255 / top * abs(k)),
        "rotate": Op(affine.warp, lambda k, _: degrees / top * k, affine.rotation),
        "shear_x": Op(affine.warp, lambda k, _: shear / top * k, affine.shear_x),
        "shear_y": Op(affine.warp, lambda k, _: shear / top * k, affine.shear_y),
        "translate_x": Op(affine.warp, lambda k, shape: pixels(k, shape[1]), affine.translation_x),
        "translate_y": Op(affine.warp, lambda k, shape: pixels(k, shape[0]), affine.translation_y),
    }


STANDARD = magnitudes()
WIDE = magnitudes(percent=99, bits=6, degrees=135, shear=0.99, shift=32)


@factory
def randaugment(*, n: int = 2, m: int | float = 9, exclude: Collection[str] = ()) -> Transform:
    """`n` of the 14 ops, all at the magnitude `m`.

    Args:
      n: How many ops to draw, with replacement.
      m: From 0 to 30. It need not be whole.
      exclude: Ops never to draw.
    """
    check(f"from 0 to {TOP}", lambda x: 0 <= x <= TOP, m=m)

    def levels(key: Array, shape: Shape) -> Array:
        return m * jax.random.rademacher(key, shape, jnp.int32)

    return random_ops(without(STANDARD, exclude), n=n, levels=levels)


@factory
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
