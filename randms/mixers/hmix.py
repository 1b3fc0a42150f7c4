"""HMix and GMix (arXiv 2208.09913), which lie between Mixup and CutMix."""

import jax.numpy as jnp
from jax import Array

from randms.core.augmentation import Mixer
from randms.core.examples import Draw
from randms.core.options import check_fraction
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.mixers.blend import mask_mixer
from randms.mixers.cutmix import cutmix
from randms.ops.boxes import box_about


@factory
def hmix(*, alpha: float = 1.0, ratio: float = 0.5) -> Mixer:
    """CutMix inside a box and Mixup outside it, so that the own label's weight is exactly λ.

    Args:
      alpha: λ is drawn from Beta(α, α).
      ratio: The box's share of the partner's weight, the paper's r. At 0 this is Mixup.
    """
    check_fraction(ratio=ratio)

    def mask(draw: Draw, shape: Shape) -> Array:
        inside = box_about(shape, draw["centre"], ratio * (1 - draw["lam"]))
        outside = jnp.maximum(1 - inside.mean(), 1e-9)
        return jnp.where(inside, 1, 1 - draw["lam"] / outside)

    return mask_mixer(cutmix(alpha=alpha).draw, mask, name="hmix", check=False)


@factory
def gmix(*, alpha: float = 0.5) -> Mixer:
    """Shows the image of lesser weight through a Gaussian spot about a random pixel."""

    def mask(draw: Draw, shape: Shape) -> Array:
        lam, (row, column) = draw["lam"], draw["centre"]
        rows, columns = jnp.arange(shape[0])[:, None], jnp.arange(shape[1])[None, :]
        area = jnp.maximum(jnp.minimum(lam, 1 - lam) * (shape[0] * shape[1]), 1e-9)
        spot = jnp.exp(-jnp.pi * ((rows - row) ** 2 + (columns - column) ** 2) / area)
        return jnp.where(lam < 0.5, 1 - spot, spot)

    return mask_mixer(cutmix(alpha=alpha).draw, mask, name="gmix", check=False)
