"""A linear head on blocks of features, each of which counts as much as the labels say it should.

Each class's indicator is a Gaussian process, with a linear kernel for each block. The kernels'
weights and the noise maximise the marginal likelihood, so nothing is held out and nothing is tuned.
The posterior mean is linear in the features, and so is one dense layer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from randms.train_lib.data.dataset import ranks_in_class
from randms.train_lib.data.splits import suitable_folds
from randms.train_lib.features import folds
from randms.train_lib.features.calibration import temperature
from randms.train_lib.features.heads import ABSENT, Head
from randms.train_lib.scores import Scored

MOST_IMAGES = 400  # For the kernel's weights, each update of which inverts a matrix of this side.
UPDATES = 15
FOLDS = 5
FLOOR = 0.1  # Of its block's mean, added to a column's variance.
SHARPNESS = 4  # A typical image's logit for its class, over the logarithm of the classes' number.
LEAST_NOISE = 1e-3
CONSTANT = 100  # Added to the kernel, where it stands for an unknown mean.


class Kernel(NamedTuple):
    """Calling it gives features whose products are its values, and whose mean square is 1."""

    centre: np.ndarray
    scale: np.ndarray
    shares: np.ndarray  # Each block's. They sum to 1.
    noise: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features - self.centre) * self.scale

    @classmethod
    def even(cls, features: np.ndarray, blocks: Sequence[int]) -> "Kernel":
        """With equal shares, which needs no labels."""
        scales = []
        for variances in np.split(features.var(0) + 1e-12, np.cumsum(blocks)[:-1]):
            squares = 1 / (variances + FLOOR * variances.mean())
            scales.append(np.sqrt(squares / (squares @ variances) / len(blocks)))
        shares = np.full(len(blocks), 1 / len(blocks))
        return cls(features.mean(0), np.hstack(scales), shares, noise=0.1)

    @classmethod
    def learn(cls, features: np.ndarray, blocks: Sequence[int], labels: np.ndarray) -> "Kernel":
        """By MacKay's fixed point. With one image a class, the labels say nothing about it."""
        even, some = cls.even(features, blocks), _some_classmates(labels)
        if len(np.unique(labels[some])) in (1, len(some)):
            return even
        parts = np.split(even(features[some]), np.cumsum(blocks)[:-1], axis=1)
        grams = np.stack([*(len(blocks) * x @ x.T for x in parts), np.eye(len(some))])
        targets = np.eye(labels.max() + 1)[labels[some]]
        targets -= targets.mean(0)
        targets /= np.sqrt(np.square(targets).sum(1).mean())
        weights = np.append(even.shares, even.noise)
        for _ in range(UPDATES):
            jitter = 1e-5 * grams[-1]  # For copies, whose rows are equal.
            inverse = np.linalg.inv(np.tensordot(weights, grams, 1) + CONSTANT + jitter)
            dual = inverse @ targets
            wanted, expected = (np.tensordot(grams, x, 2) for x in (dual @ dual.T, inverse))
            weights *= wanted.clip(1e-12) / expected.clip(1e-12)
        *shares, noise = weights / weights[:-1].sum()
        scale = even.scale * np.repeat(np.sqrt(np.divide(shares, even.shares)), blocks)
        return cls(even.centre, scale.astype(np.float32), np.array(shares), noise + LEAST_NOISE)


def fit_head(
    kernel: Kernel,
    features: np.ndarray,
    labels: np.ndarray,
    classes: int,
    *,
    noise: np.ndarray | float = 0.0,
) -> Head:
    """Its logits are roughly calibrated. `noise` is what each label adds to the kernel's."""
    present, labels = np.unique(labels, return_inverse=True)
    head = Head(
        np.zeros((features.shape[1], classes), np.float32), np.full(classes, ABSENT, np.float32)
    )
    if (count := len(present)) == 1:
        head.bias[present] = 0
        return head
    x, targets = kernel(features), np.eye(count)[labels] - 1 / count
    gram = np.add(x @ x.T, CONSTANT, dtype=float).T  # In the order that LAPACK can overwrite.
    gram[np.diag_indices(len(x))] += (noises := np.full(len(x), kernel.noise) + noise)
    dual = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram, overwrite_a=True), targets)
    weights = kernel.scale[:, None] * (x.T @ dual.astype(np.float32))
    bias = CONSTANT * dual.sum(0) - kernel.centre @ weights

    # The processes are correlated, since some classes are alike. Each class is scored by the
    # cosine under that covariance, which is linear discriminant analysis without class priors.
    mean = np.full((count, count), np.trace(targets.T @ dual) / count**2)  # Makes it invertible.
    precision = np.linalg.inv(targets.T @ dual + mean) @ (np.eye(count) - 1 / count)
    members = np.eye(count)[labels] / noises[:, None]
    centres = members.T @ (targets - noises[:, None] * dual) / members.sum(0)[:, None]
    origin = centres.mean(0)
    lengths = np.sqrt(((centres - origin) @ precision).diagonal().clip(1e-12))
    mixing = SHARPNESS * np.log(count) * precision / (lengths * lengths.mean())
    head.kernel[:, present], head.bias[present] = weights @ mixing, (bias - origin) @ mixing
    return head


def with_names(
    head: Head, names: Head, features: np.ndarray, labels: np.ndarray, worth: float = 1
) -> Head:
    """Adds a head that knows only the classes' names, as so many more images of each class.

    Its temperature is fitted to the labels, so names that mean nothing count for next to nothing.
    """
    kernel = names.kernel / np.linalg.norm(features[:, names.kernel.any(1)], axis=1).mean()
    logits = features @ kernel
    centre = np.stack([logits[labels == label].mean(0) for label in np.unique(labels)]).mean(0)
    scored = Scored(logits - centre, labels, np.arange(len(labels)))
    share = worth * len(centre) / len(labels) / max(temperature(scored), 1)
    return Head(head.kernel + share * kernel, head.bias - share * centre)


def out_of_fold(
    kernel: Kernel, features: np.ndarray, labels: np.ndarray, groups: np.ndarray, classes: int
) -> Scored:
    """A quick cross-validation, whose folds all have the same kernel."""

    def answer(held_out: np.ndarray) -> np.ndarray:
        return fit_head(kernel, features[~held_out], labels[~held_out], classes)(features[held_out])

    dealt = folds.deal(labels, groups, min(suitable_folds(labels, groups), FOLDS), seed=0)
    return folds.scored(labels, groups, dealt, classes, answer)


def _some_classmates(labels: np.ndarray) -> np.ndarray:
    """At most `MOST_IMAGES` rows: as many of each class as can be, and at least five."""
    order = np.random.RandomState(0).permutation(len(labels))
    ranks = ranks_in_class(labels[order])
    return order[np.lexsort((ranks, labels[order], ranks // 5))[:MOST_IMAGES]]
