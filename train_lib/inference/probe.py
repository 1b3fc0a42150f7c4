"""A linear probe: logistic or ridge regression on a network's features."""

from typing import NamedTuple

import numpy as np

from randms.train_lib.scores import softmax

PENALTY = 0.003  # On the squared weights, against one image's loss, for features of unit length.
RIDGE = 0.3  # The same, for squared errors.


class Probe(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias


def fit_probe(features: np.ndarray, labels: np.ndarray, classes: int) -> Probe:
    """Every class weighs the same. `features` may have a leading axis, for views of each image."""
    import scipy.optimize  # Slow to import.

    views = features.reshape(-1, len(labels), features.shape[-1])
    counts = np.bincount(labels, minlength=classes)
    weights = np.tile(len(labels) / np.count_nonzero(counts) / counts[labels], len(views))
    weights = (weights / len(views)).astype(np.float32)[:, None]
    targets = np.tile(np.eye(classes, dtype=np.float32)[labels], (len(views), 1))
    x = views.reshape(len(targets), -1)
    centre = x.mean(0)
    length = np.sqrt(np.square(x - centre).sum(1).mean()) + np.float32(1e-12)
    x = (x - centre) / length

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        kernel = flat.reshape(-1, classes).astype(np.float32)
        p = softmax(x @ kernel)
        value = -(weights * targets * np.log(p + 1e-30)).sum() + PENALTY * (flat @ flat) / 2
        return value, (x.T @ (weights * (p - targets))).ravel() + PENALTY * flat

    start, options = np.zeros(x.shape[1] * classes), {"maxiter": 100, "ftol": 1e-5}
    found = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    kernel = (found.x.reshape(-1, classes) / length).astype(np.float32)
    return Probe(kernel, -centre @ kernel)


def fit_ridge(features: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int) -> Probe:
    """Least squares, which a few wrong labels hardly move. Every class weighs the same.

    The logits have about the scale of a head that was trained with a smoothing of 0.1.
    """
    totals = np.bincount(labels, weights)
    weights = weights * (weights.sum() / np.count_nonzero(totals)) / (totals[labels] + 1e-30)
    targets = 1.3 * np.log(9 * classes + 1) * np.eye(classes)[labels]
    centre = np.average(features, 0, weights)
    x = (features - centre) * np.sqrt(weights)[:, None]
    scatter = x.T @ x
    penalty = (RIDGE * np.trace(scatter) / weights.sum() + 1e-12) * np.eye(len(scatter))
    kernel = np.linalg.solve(scatter + penalty, x.T @ (targets * np.sqrt(weights)[:, None]))
    return Probe(kernel.astype(np.float32), (-centre @ kernel).astype(np.float32))
