"""A random change of contrast."""

import jax
import jax.numpy as jnp

from randms import ops
from randms.core.augmentation import Transform, unmoved
from randms.core.options import check_range
from randms.core.pickling import factory


@factory
def contrast(*, factor: tuple[float, float] = (0.1, 1.9)) -> Transform:
    """WeMix's label-preserving example: the contrast op, at a factor uniform in this range."""
    check_range("0 or more", lambda x: x >= 0, factor=factor)
    return Transform(
        lambda key, shape: {"factor": jax.random.uniform(key, (), jnp.float32, *factor)},
        lambda draw, image: ops.contrast(image, draw["factor"]),
        lambda draw: f"contrast {draw['factor']:.3g}",
        move=unmoved,
        floats=True,
    )
