import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from randms.train_lib.features import gaussian_process as gp
from randms.train_lib.features.heads import Head


def blocks(labels, signals, width=20, seed=0):
    """Noise, in which each block shows the class with its own strength."""
    random = np.random.default_rng(seed)
    parts = [random.normal(size=(len(labels), width)) + s * np.eye(width)[labels] for s in signals]
    return np.hstack(parts).astype(np.float32)


def test_the_weights_maximise_scikit_learns_marginal_likelihood(monkeypatch):
    monkeypatch.setattr(gp, "UPDATES", 300)
    labels = np.arange(60) % 3
    x = blocks(labels, [2])
    kernel, targets = gp.Kernel.learn(x, [20], labels), np.eye(3)[labels] - 1 / 3
    reference = kernels.ConstantKernel() * kernels.DotProduct(0, "fixed") + kernels.WhiteKernel()
    reference += kernels.ConstantKernel(gp.CONSTANT, "fixed")
    found = GaussianProcessRegressor(reference).fit(kernel(x).astype(float), targets).kernel_.k1
    assert kernel.noise == pytest.approx(found.k2.noise_level / found.k1.k1.constant_value, 0.02)


def test_a_block_that_says_nothing_counts_for_nothing():
    labels = np.arange(60) % 3
    assert gp.Kernel.learn(blocks(labels, [0, 4, 0]), [20] * 3, labels).shares[1] > 0.9
    one_each = gp.Kernel.learn(blocks(labels[:3], [0, 4, 0]), [20] * 3, labels[:3])
    assert one_each.shares == pytest.approx(1 / 3)


def test_two_classes_are_parted_along_fishers_discriminant():
    labels = np.arange(400) % 2
    x = blocks(labels, [1], width=5) @ np.random.default_rng(1).normal(size=(5, 5)).astype("f4")
    head = gp.fit_head(gp.Kernel.even(x, [5])._replace(noise=1e-3), x, labels, 2)
    ours, theirs = np.diff(head.kernel)[:, 0], LinearDiscriminantAnalysis().fit(x, labels).coef_[0]
    np.testing.assert_allclose(
        ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs), atol=0.01
    )


def test_a_rare_class_is_found_and_an_absent_one_never_is():
    labels, new = np.repeat([0, 1, 3], [60, 60, 4]), np.repeat([0, 1, 3], 100)
    x = blocks(labels, [5])
    answers = gp.fit_head(gp.Kernel.learn(x, [20], labels), x, labels, 4)(blocks(new, [5], seed=1))
    assert (answers.argmax(1) == new).reshape(3, -1).mean(1).min() > 0.85
    assert 2 not in answers.argmax(1)


@pytest.mark.parametrize(("shift", "least", "most"), [(0, 0.1, 1), (1, -0.02, 0.02)])
def test_names_help_if_they_fit_the_labels_and_are_ignored_if_not(shift, least, most):
    labels, new = np.arange(10), np.arange(1000) % 10
    x, others = blocks(labels, [3]), blocks(new, [3], seed=1)
    plain = gp.fit_head(gp.Kernel.even(x, [20]), x, labels, 10)
    names = Head(30 * np.roll(np.eye(20, 10, dtype="f4"), shift, 1), np.zeros(10))
    both = gp.with_names(plain, names, x, labels)
    before, after = (np.mean(head(others).argmax(1) == new) for head in (plain, both))
    assert least < after - before < most
