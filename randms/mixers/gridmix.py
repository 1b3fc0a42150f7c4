"""GridMix, which is CutMix through a grid of holes."""

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Mixer
from randms.core.examples import Draw
from randms.core.options import require
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.core.sampling import below
from randms.mixers.blend import mask_mixer
from randms.mixers.mixup import mixup
from randms.ops.boxes import box


@factory
def gridmix(*, alpha: float = 0.2, cells: tuple[int, int] = (2, 6)) -> Mixer:
    """Shows the partner through a grid of square holes, each 1 − λ of its cell.

    Args:
      alpha: λ is drawn from Beta(α, α).
      cells: The fewest and the most cells across the grid, which covers a random box of half of
        the image's area or more.
    """
    fewest, most = cells
    require(
        isinstance(fewest, int) and isinstance(most, int) and 1 <= fewest <= most,
        f"cells must be whole numbers (low, high) with 1 <= low <= high; got {cells}",
    )
    interp = mixup(alpha=alpha)

    def draw(key: Array, shape: Shape) -> Draw:
        lam_key, grid_key = jax.random.split(key)
        sides, u = jnp.array(shape[:2]), jax.random.uniform(grid_key, (5,), jnp.float32)
        area, aspect = 0.5 + 0.5 * u[0], 0.5 + 1.5 * u[1]
        size = (sides * jnp.sqrt(area * jnp.stack([aspect, 1 / aspect]))).astype(jnp.int32)
        across = fewest + below(u[2], most - fewest + 1)
        return interp.draw(lam_key, shape) | {
            "corner": ((sides - size) * u[3:]).astype(jnp.int32),
            "size": size,
            "cell": jnp.maximum(-(-size[1] // across), 2),
        }

    def mask(draw: Draw, shape: Shape) -> Array:
        corner, cell = draw["corner"], draw["cell"]
        hole = jnp.clip((cell * jnp.sqrt(1 - draw["lam"])).astype(jnp.int32), 1, cell - 1)
        rows, columns = ((jnp.arange(shape[axis]) - corner[axis]) % cell < hole for axis in (0, 1))
        return rows[:, None] & columns[None, :] & box(shape, corner, corner + draw["size"])

    return mask_mixer(draw, mask, name="gridmix")
