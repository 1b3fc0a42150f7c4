"""Mixup (arXiv 1710.09412)."""

from randms.core.augmentation import Mixer
from randms.core.options import check_positive
from randms.core.pickling import factory
from randms.core.sampling import symmetric_beta
from randms.mixers.blend import mask_mixer


@factory
def mixup(*, alpha: float = 1.0) -> Mixer:
    """Interpolates two images and their labels, with λ ~ Beta(α, α)."""
    check_positive(alpha=alpha)
    return mask_mixer(
        lambda key, shape: {"lam": symmetric_beta(key, alpha)},
        lambda draw, shape: 1 - draw["lam"],
        name="mixup",
        check=False,
    )
