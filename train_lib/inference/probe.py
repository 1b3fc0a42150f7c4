"""A linear probe: logistic regression on a network's features."""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from randms.train_lib.scores import softmax

PENALTY = 0.003  # On the squared weights, against one image's loss, for features of unit length.


class Probe(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.kernel + self.bias


def fit_probe(features: np.ndarray, labels: np.ndarray, classes: int) -> Probe:
    """Every class weighs the same. `features` may have a leading axis, for views of each image."""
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
