"""CutMix (arXiv 1905.04899)."""

import jax
from jax import Array

from randms.core.augmentation import Mixer
from randms.core.combinators import maybe
from randms.core.examples import Draw
from randms.core.options import check_positive
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.core.sampling import symmetric_beta, uniform_pixel
from randms.mixers.blend import mask_mixer
from randms.ops.boxes import box_about


@factory
def cutmix(*, alpha: float = 1.0, probability: float = 1.0) -> Mixer:
    """Replaces a box with the same box of the partner.

    The box has area 1 − λ, with λ ~ Beta(α, α), until the image's border clips it. The label
    follows the area that is left.
    """
    check_positive(alpha=alpha)

    def draw(key: Array, shape: Shape) -> Draw:
        lam_key, centre_key = jax.random.split(key)
        return {"lam": symmetric_beta(lam_key, alpha), "centre": uniform_pixel(centre_key, shape)}

    def mask(draw: Draw, shape: Shape) -> Array:
        return box_about(shape, draw["centre"], 1 - draw["lam"])

    return maybe(mask_mixer(draw, mask, name="cutmix"), probability)
