"""How far apart two methods are, given that both were scored on the same images."""

from typing import NamedTuple

import numpy as np
import scipy.stats


class Difference(NamedTuple):
    mean: float
    low: float
    high: float


def paired_difference(first: np.ndarray, second: np.ndarray, level: float = 0.95) -> Difference:
    """The first's accuracy less the second's, with an interval over other seeds and other images.

    Each argument says whether each seed (a row) got each image (a column) right. Seeds and
    images each give a t interval, and the two add in quadrature. That errs on the wide side, where
    Welch's pooled degrees of freedom would be too narrow for three seeds.
    """
    difference = first.astype(float) - second
    seeds, images = difference.shape
    if images < 2:
        return Difference(float(difference.mean()), -1.0, 1.0)
    # Never less than if they differed on one image: agreement on a few images proves little.
    parts = [(max(difference.mean(0).var(ddof=1), 1 / images) / images, images - 1)]
    if seeds > 1:
        parts.append((difference.mean(1).var(ddof=1) / seeds, seeds - 1))
    squares = (scipy.stats.t.ppf((1 + level) / 2, freedom) ** 2 * part for part, freedom in parts)
    margin = float(np.sqrt(sum(squares)))
    mean = float(difference.mean())
    return Difference(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))
