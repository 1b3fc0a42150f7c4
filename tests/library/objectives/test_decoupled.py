import jax
import numpy as np
import pytest
from scipy.special import log_softmax

from randms.objectives import decoupled, decoupled_cross_entropy

LOGITS = np.float32([2.0, -1.0, 0.5, 3.0, 0.0])
MIXED = np.float32([0.7, 0.3, 0, 0, 0])
# Each class in a softmax from which the other is deleted.
APART = -0.7 * log_softmax(np.delete(LOGITS, 1))[0] - 0.3 * log_softmax(np.delete(LOGITS, 0))[0]


def test_each_class_of_a_mix_competes_only_with_the_absent_ones():
    assert decoupled_cross_entropy(LOGITS, MIXED) == pytest.approx(APART, rel=1e-5)


@pytest.mark.parametrize(
    "label", [[0, 0, 1, 0, 0], [0.02, 0.92, 0.02, 0.02, 0.02], [0.2] * 5, [0.6, 0.4]]
)
def test_it_is_cross_entropy_on_one_class_smoothed_or_not_and_on_two_of_two(label):
    label, logits = np.float32(label), LOGITS[: len(label)]
    loss, gradient = jax.value_and_grad(decoupled_cross_entropy)(logits, label)
    assert loss == pytest.approx(-label @ log_softmax(logits), rel=1e-5)
    np.testing.assert_allclose(gradient, np.exp(log_softmax(logits)) - label, atol=1e-6)


def test_huge_logits_have_a_finite_gradient():
    assert np.isfinite(jax.grad(decoupled_cross_entropy)(1e4 * LOGITS, MIXED)).all()


def test_the_objective_weights_the_two_losses_and_ends_clean():
    mixed, clean = decoupled(share=0.25, drop=0.8)
    expected = 0.25 * APART - 0.75 * MIXED @ log_softmax(LOGITS)
    assert mixed.augmented.loss(LOGITS, MIXED) == pytest.approx(expected, rel=1e-5)
    assert (mixed.end, mixed.clean, clean.end, clean.augmented) == (0.8, None, 1, None)


@pytest.mark.parametrize("option", ["share", "drop"])
def test_a_fraction_over_one_is_refused(option):
    with pytest.raises(ValueError, match=option):
        decoupled(**{option: 1.5})
