"""A linear head on a network's features, and the logistic one that tuning starts from."""

from typing import NamedTuple

import numpy as np

PENALTY = 0.003  # On the squared weights, against one image's loss, for features of unit length.
ABSENT = -20.0  # The logit of a class that a head has not seen.


class Head(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias


def fit_logistic(features: np.ndarray, labels: np.ndarray, classes: int) -> Head:
    """Every class weighs the same. `features` may have a leading axis, for views of each image."""
    from sklearn.linear_model import LogisticRegression  # Slow to import.

    x = features.reshape(-1, features.shape[-1])
    views, present = len(x) // len(labels), np.unique(labels)
    centre, length = x.mean(0), np.sqrt(x.var(0).sum()) + 1e-12
    kernel = np.zeros((x.shape[1], classes), np.float32)
    if len(present) > 1:
        # For two classes scikit-learn fits the difference of the two columns.
        shares = np.array([[-0.5], [0.5]]) if len(present) == 2 else np.ones((1, 1))
        weights = len(labels) / len(present) / np.bincount(labels)[labels]
        weights /= PENALTY * views * np.square(shares).sum()
        model = LogisticRegression(fit_intercept=False, max_iter=1000)
        model.fit((x - centre) / length, np.tile(labels, views), np.tile(weights, views))
        kernel[:, present] = (shares * model.coef_).T / length
    absent = np.where(np.isin(range(classes), present), 0, np.float32(ABSENT))
    return Head(kernel, absent - centre @ kernel)
