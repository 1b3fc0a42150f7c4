"""How good a set of logits is."""

from typing import Any, NamedTuple

import numpy as np

UNEQUAL = 2  # Classes are clearly unequal past this ratio of their sizes.
Z = 1.959963984540054  # For 95%.
# The groups of images that do not count: the model was trained on them, or no fold held them out.
SEEN, UNSCORED = -1, -2


class Scored(NamedTuple):
    """A model's answers. Every image that counts does so alike. Groups widen intervals."""

    logits: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.logits.argmax(1) == self.labels

    @property
    def counted(self) -> "Scored":
        return Scored(*(values[self.groups >= 0] for values in self))

    def weights(self, *, balanced: bool = False) -> np.ndarray:
        """Each image's. With `balanced`, every class that is present weighs the same."""
        weights = (self.groups >= 0).astype(float)
        if balanced:
            weights /= np.maximum(np.bincount(self.labels, weights), 1e-30)[self.labels]
        return weights

    def by_group(self, values: np.ndarray, *, balanced: bool = False) -> np.ndarray:
        """Independent terms, one a group, whose mean is the weighted mean of `values`."""
        weights = self.weights(balanced=balanced)
        names, group = np.unique(self.groups, return_inverse=True)
        terms = np.bincount(group, weights * values)[names >= 0]
        return terms * (len(terms) / weights.sum())

    @property
    def absent(self) -> np.ndarray:
        """The classes of which no image counts."""
        return np.setdiff1d(np.arange(self.logits.shape[1]), self.counted.labels)

    def summary(self) -> dict[str, Any]:
        """Accuracy, its mean over the classes, and cross-entropy. None where images are lacking."""
        if not (weights := self.weights()).any():
            return dict.fromkeys(["accuracy", "balanced_accuracy", "loss"])
        logits = self.logits.astype(np.float64)
        losses = np.logaddexp.reduce(logits, 1) - logits[np.arange(len(logits)), self.labels]
        balanced = np.average(self.right, weights=self.weights(balanced=True))
        return {
            "accuracy": float(np.average(self.right, weights=weights)),
            "balanced_accuracy": None if len(self.absent) else round(float(balanced), 12),
            "loss": float(np.average(losses, weights=weights)),
        }

    def intervals(self, folds: int = 0) -> dict[str, list[float] | None]:
        """Wilson's, at 95%, for the accuracies.

        The saved model has more images than a fold's. Its error can at best be lower in proportion.
        """
        summary, widening = self.summary(), self.widening(folds)

        def interval(measure: str) -> list[float] | None:
            if summary[measure] is None:
                return None
            shares = self.by_group(np.ones(len(self.labels)), balanced=measure != "accuracy")
            low, high = wilson(summary[measure], effective_size(shares) / widening)
            return [low, high + (1 - high) / folds if folds else high]

        return {f"{name}_interval": interval(name) for name in ("accuracy", "balanced_accuracy")}

    def widening(self, folds: int) -> float:
        """Of a variance, if the answers are from cross-validation in so many folds.

        Those models share most of their images, and so their errors (Nadeau and Bengio, 2003).
        """
        return float(1 + np.mean(self.groups != UNSCORED) * folds / (folds - 1)) if folds else 1

    def confusion_matrix(self) -> np.ndarray:
        """Counts of images, with a row for each true class and a column for each predicted one."""
        logits, labels, _ = self.counted
        counts = np.zeros((logits.shape[1],) * 2, int)
        np.add.at(counts, (labels, logits.argmax(1)), 1)
        return counts


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def margins(values: np.ndarray) -> np.ndarray:
    """By how much the greatest value of each row leads the next."""
    second, first = np.partition(values, -2)[..., -2:].T
    return first - second


def are_unequal(counts: np.ndarray) -> bool:
    """Of the classes that are present."""
    return bool(counts.max() > UNEQUAL * counts[counts > 0].min())


def headline(trained: np.ndarray, scored: np.ndarray) -> str:
    """The measure to judge by, given the labels of the training images and of the scored ones."""
    if len(np.setdiff1d(trained, scored)):
        return "accuracy"
    is_unequal = any(are_unequal(np.bincount(labels)) for labels in (trained, scored))
    return "balanced_accuracy" if is_unequal else "accuracy"


def effective_size(weights: np.ndarray) -> float:
    """Kish's: the number of equal, independent trials that are as precise as ones so weighted."""
    return weights.sum() ** 2 / np.square(weights).sum()


def wilson(share: float, count: float) -> list[float]:
    """The 95% interval of a share of `count` independent trials."""
    centre = share * count + Z**2 / 2
    half = Z * np.sqrt(count * share * (1 - share) + Z**2 / 4)
    return (np.array([centre - half, centre + half]) / (count + Z**2)).clip(0, 1).tolist()
