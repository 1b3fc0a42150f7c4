import numpy as np
import pytest
from scipy.special import softmax

from randms.train_lib.features import heads


@pytest.mark.parametrize("sizes", [(30, 30, 30), (10, 50), (20, 0, 40, 5)])
def test_the_probe_is_logistic_regression_with_classes_that_weigh_alike(sizes):
    random, labels = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    views = (random.normal(size=(2, len(labels), 6)) + np.eye(6)[labels] + 5).astype(np.float32)
    x, present = views.reshape(-1, 6), np.flatnonzero(sizes)
    unit = (x - x.mean(0)) / np.sqrt(x.var(0).sum())
    targets = np.tile(labels, 2)[:, None] == present
    weights = targets @ (len(labels) / len(present) / targets.sum(0))
    kernel = np.zeros((6, len(present)))
    for _ in range(3000):
        error = weights[:, None] * (softmax(unit @ kernel, axis=1) - targets)
        kernel -= 0.1 * (unit.T @ error + heads.PENALTY * kernel)
    found = softmax(heads.fit_logistic(views, labels, len(sizes))(x), axis=1)
    np.testing.assert_allclose(found[:, present], softmax(unit @ kernel, axis=1), atol=0.01)


def test_ridge_solves_the_normal_equations_with_classes_that_weigh_alike():
    x, labels = np.random.default_rng(0).standard_normal((12, 5)), np.repeat([0, 1, 2], [2, 4, 6])
    weights = 4 / np.bincount(labels)[labels]
    centred = x - np.average(x, 0, weights)
    scatter = centred.T * weights @ centred
    penalty = heads.RIDGE * scatter.trace() / 12 * np.eye(5)
    targets = 1.3 * np.log(28) * np.eye(3)[labels]
    expected = np.linalg.solve(scatter + penalty, centred.T * weights @ targets)
    np.testing.assert_allclose(
        heads.fit_ridge(x, labels, np.ones(12), 3).kernel, expected, atol=1e-5
    )
