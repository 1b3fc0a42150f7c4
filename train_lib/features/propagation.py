"""Fits a head to unlabelled images too, by one round of self-training.

The pool shows how images vary within a class, which a few labelled ones cannot.
"""

from typing import NamedTuple

import numpy as np

from randms.train_lib import scores
from randms.train_lib.features.heads import Head

NOISE = 0.1  # Of a label, or of a confident pseudo-label.
CONFIDENT = 0.75  # A pseudo-label counts fully from this quantile of their margins.


class Pseudolabels(NamedTuple):
    labels: np.ndarray
    weights: np.ndarray  # From 0 to 1.
    evenness: float  # 1 if all classes have equal shares of the weight, and 0 if one has it all.

    @classmethod
    def of(cls, logits: np.ndarray) -> "Pseudolabels":
        labels, classes, margins = logits.argmax(1), logits.shape[1], scores.margins(logits) + 1e-12
        weights = np.minimum(margins / np.quantile(margins, CONFIDENT), 1) ** 2
        totals = np.bincount(labels, weights)
        return cls(labels, weights, (totals.sum() ** 2 / (totals @ totals) - 1) / (classes - 1))

    def noise(self, labelled: int) -> np.ndarray:
        """For so many labelled images, and then for the pool's."""
        return NOISE / np.append(np.ones(labelled), self.weights + 1e-3)

    def blend(self, without: Head, with_pool: Head) -> Head:
        """A lopsided pool widens its large classes at the others' cost, so it counts for little."""
        share = np.float32(self.evenness**2)
        return Head(*(a + share * (b - a) for a, b in zip(without, with_pool, strict=True)))
