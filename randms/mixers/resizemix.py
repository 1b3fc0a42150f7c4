"""ResizeMix (arXiv 2012.11101)."""

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Mixer, Scope, describe_fields
from randms.core.control import IN_BOUNDS, stored
from randms.core.examples import Draw, Pair
from randms.core.options import check_range
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.core.sampling import below
from randms.mixers.blend import blend
from randms.ops.boxes import box


@factory
def resizemix(*, scale: tuple[float, float] = (0.1, 0.8)) -> Mixer:
    """Shrinks all of the partner and pastes it in. The label follows the pasted area.

    Args:
      scale: The range of the patch's side, as a fraction of the image's.
    """
    check_range("within (0, 1]", lambda x: 0 < x <= 1, scale=scale)
    low, high = scale

    def draw(key: Array, shape: Shape) -> Draw:
        u = jax.random.uniform(key, (3,), jnp.float32)
        return {"scale": low + (high - low) * u[0], "centre": below(u[1:], jnp.array(shape[:2]))}

    def apply(draw: Draw, pair: Pair) -> Pair:
        shape = pair.own.image.shape
        sides = jnp.array(shape[:2])
        size = jnp.maximum((draw["scale"] * sides).astype(jnp.int32), 1)
        start = jnp.clip(draw["centre"] - size // 2, 0, sides - size)  # Shifted in, never cropped.

        def nearest(axis: int) -> Array:
            """⌊(i + ½) · side / size⌋ for the patch's pixel i, with ¼ added against rounding."""
            centres = (jnp.arange(shape[axis]) - start[axis] + 0.5) * shape[axis] + 0.25
            return jnp.clip((centres * (1 / size[axis])).astype(jnp.int32), 0, shape[axis] - 1)

        places = stored(nearest(0)[:, None] * shape[1] + nearest(1)[None, :])
        patch = pair.other.image.reshape(-1, shape[2]).at[places].get(**IN_BOUNDS)
        pasted = Pair(pair.own, pair.other._replace(image=patch))
        return pair._replace(own=blend(pasted, stored(box(shape, start, start + size))).own)

    def describe(draw: Draw) -> str:
        return f"paste {describe_fields(draw)}"

    return Mixer(draw, apply, describe, {"scale": Scope.EITHER, "centre": Scope.EXAMPLE})
