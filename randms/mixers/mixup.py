"""Mixup (arXiv 1710.09412)."""

from randms.core.augmentation import Mixer
from randms.core.sampling import check_alpha, symmetric_beta
from randms.mixers.blend import mask_mixer


def mixup(*, alpha: float = 1.0) -> Mixer:
    """Interpolates two images and their labels, with λ ~ Beta(α, α)."""
    check_alpha(alpha)
    return mask_mixer(
        lambda key, shape: {"lam": symmetric_beta(key, alpha)},
        lambda draw, shape: 1 - draw["lam"],
        name="mixup",
        check=False,
    )
