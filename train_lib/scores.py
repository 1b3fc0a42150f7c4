"""How good a set of logits is."""

from typing import NamedTuple

import numpy as np

UNEQUAL = 2  # Classes are clearly unequal past this ratio of their sizes.
SEEN = -1  # The group of an image that the model was trained on.


class Scored(NamedTuple):
    """A model's answers. Every image counts alike, unless it is `SEEN`. Groups widen intervals."""

    logits: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.logits.argmax(1) == self.labels

    @property
    def counted(self) -> "Scored":
        return Scored(*(values[self.groups != SEEN] for values in self))

    def weights(self, *, balanced: bool = False) -> np.ndarray:
        """Each image's. With `balanced`, every class that is present weighs the same."""
        weights = (self.groups != SEEN).astype(float)
        if balanced:
            weights /= np.maximum(np.bincount(self.labels, weights), 1e-30)[self.labels]
        return weights

    def by_group(self, values: np.ndarray, *, balanced: bool = False) -> np.ndarray:
        """Independent terms, one a group, whose mean is the weighted mean of `values`."""
        weights = self.weights(balanced=balanced)
        names, group = np.unique(self.groups, return_inverse=True)
        terms = np.bincount(group, weights * values)[names != SEEN]
        return terms * (len(terms) / weights.sum())

    def summary(self) -> dict[str, float]:
        """Accuracy, its mean over the classes that are present, and cross-entropy."""
        logits = self.logits.astype(np.float64)
        losses = np.logaddexp.reduce(logits, 1) - logits[np.arange(len(logits)), self.labels]
        balanced = np.average(self.right, weights=self.weights(balanced=True))
        return {
            "accuracy": float(np.average(self.right, weights=self.weights())),
            "balanced_accuracy": round(float(balanced), 12),
            "loss": float(np.average(losses, weights=self.weights())),
        }

    def confusion_matrix(self) -> np.ndarray:
        """Counts of images, with a row for each true class and a column for each predicted one."""
        logits, labels, _ = self.counted
        counts = np.zeros((logits.shape[1],) * 2, int)
        np.add.at(counts, (labels, logits.argmax(1)), 1)
        return counts


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def are_unequal(counts: np.ndarray) -> bool:
    """Of the classes that are present."""
    return bool(counts.max() > UNEQUAL * counts[counts > 0].min())


def headline(*counts: np.ndarray) -> str:
    """The measure to judge by, given the classes' sizes in training and in scoring."""
    return "balanced_accuracy" if any(map(are_unequal, counts)) else "accuracy"
