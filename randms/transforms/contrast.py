"""A random change of contrast."""

import jax
import jax.numpy as jnp

from randms import ops
from randms.core.augmentation import Transform
from randms.core.options import require


def contrast(*, factor: tuple[float, float] = (0.1, 1.9)) -> Transform:
    """WeMix's label-preserving example: the contrast op, at a factor uniform in this range."""
    low, high = factor
    require(0 <= low <= high, f"factor must be (low, high) with 0 <= low <= high; got {factor}")
    return Transform(
        lambda key, shape: {"factor": jax.random.uniform(key, (), jnp.float32, low, high)},
        lambda draw, image: ops.contrast(image, draw["factor"]),
        lambda draw: f"contrast {draw['factor']:.3g}",
    )
