"""AugDrop and WeMix (arXiv 2010.01267), which end a run on clean images."""

from randms.objectives.mixloss import mixloss
from randms.objectives.phases import Objective, clean_last, plain


def augdrop(*, drop: float = 0.9) -> Objective:
    """Augmented images for the fraction `drop` of the run, then clean ones."""
    return clean_last(plain(), start=drop)


def wemix(
    *,
    drop: float = 0.9,
    delta: float = 0.05,
    clean_weight: float = 0.1,
    clean_size: int | None = None,
    simplex: bool = True,
) -> Objective:
    """MixLoss for the fraction `drop` of the run, then cross-entropy on clean images."""
    first = mixloss(delta=delta, clean_weight=clean_weight, clean_size=clean_size, simplex=simplex)
    return clean_last(first, start=drop)
