"""How far apart methods are that had the same seeds and were scored on the same images."""

from typing import NamedTuple

import numpy as np
import scipy.special


class Difference(NamedTuple):
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.2f} ({self.low:+.2f} to {self.high:+.2f})"


def leads(right: np.ndarray, level: float = 0.95) -> list[Difference]:
    """The first method's accuracy less each other's, with an interval over new seeds and images.

    `right[method, seed, image]` says whether that run got that image right, or is a group's
    weighted credit. Images give a paired t
    interval. Seeds give another, whose variance is pooled over the methods as in a blocked ANOVA.
    The two add in quadrature, which errs on the wide side.
    """
    methods, seeds, images = right.shape

    def squared_margin(variance: float, freedom: int) -> float:
        return scipy.special.stdtrit(freedom, (1 + level) / 2) ** 2 * variance

    from_seeds = 0.0
    if freedom := (methods - 1) * (seeds - 1):
        runs = right.mean(2)
        residual = runs - runs.mean(0, keepdims=True) - runs.mean(1, keepdims=True) + runs.mean()
        from_seeds = squared_margin(2 * np.square(residual).sum() / freedom / seeds, freedom)

    def lead(by_image: np.ndarray) -> Difference:
        mean, margin = float(by_image.mean()), np.inf
        if images > 1:
            # Never less than if they differed on one image: agreement on a few proves little.
            variance = max(by_image.var(ddof=1), 1 / images) / images
            margin = float(np.sqrt(from_seeds + squared_margin(variance, images - 1)))
        return Difference(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))

    first, *others = right.mean(1)
    return [lead(first - other) for other in others]


def paired_t(differences: np.ndarray, level: float = 0.95) -> Difference:
    """The mean of independent differences in accuracy, with Student's interval."""
    mean, margin = float(differences.mean()), np.inf
    if freedom := len(differences) - 1:
        error = differences.std(ddof=1) / np.sqrt(len(differences))
        margin = float(scipy.special.stdtrit(freedom, (1 + level) / 2) * error)
    return Difference(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))
