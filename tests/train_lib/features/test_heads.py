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
