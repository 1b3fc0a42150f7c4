import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.special
from hypothesis import given, strategies as st

import randms
from randms import objectives
from randms.objectives.phases import logit_adjusted

loss_and_gradient = jax.jit(jax.value_and_grad(randms.corrected_cross_entropy))


def problem(seed, classes, spread=3.0):
    rng = np.random.default_rng(seed)
    label, support = np.zeros(classes), rng.choice([1, 2, 2, classes])
    label[rng.choice(classes, support, replace=False)] = rng.dirichlet(np.ones(support))
    return rng.normal(0, spread, classes), label


def general_solver(logits, label, delta):
    cost = -scipy.special.log_softmax(logits)
    constraints = [
        {"type": "eq", "fun": lambda z: z.sum() - 1, "jac": np.ones_like},
        {
            "type": "ineq",
            "fun": lambda z: 1 - ((z - label) ** 2).sum() / delta**2,
            "jac": lambda z: -2 * (z - label) / delta**2,
        },
    ]
    return scipy.optimize.minimize(
        lambda z: (z @ cost, cost),
        label,
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(label),
        constraints=constraints,
        options={"ftol": 1e-12, "maxiter": 500},
    )


@given(st.integers(0, 1000), st.sampled_from([2, 10, 100]), st.sampled_from([0.005, 0.05, 0.5]))
def test_corrected_loss_matches_a_general_solver(seed, classes, delta):
    logits, label = problem(seed, classes)
    loss, gradient = loss_and_gradient(logits, label, delta)
    best = general_solver(logits, label, delta)
    np.testing.assert_allclose(loss, best.fun, atol=2e-5)
    np.testing.assert_allclose(gradient, scipy.special.softmax(logits) - best.x, atol=1e-3)


@given(st.integers(0, 1000), st.sampled_from([1e-3, 1.0, 100.0]))
def test_corrected_loss_at_the_ends_of_delta(seed, spread):
    logits, label = problem(seed, 10, spread)
    cost = -scipy.special.log_softmax(logits)
    for delta, expected in [(0.0, label @ cost), (1.5, cost.min())]:
        np.testing.assert_allclose(loss_and_gradient(logits, label, delta)[0], expected, 1e-5, 1e-5)


def by_bisection(logits, label, delta):
    """The projection of `label + t * logits` on the simplex, at the last t within `delta`."""
    low, high, best = -40, 40, label
    for _ in range(50):
        v = label + np.exp((low + high) / 2) * (logits - logits.max())
        theta = np.max((np.sort(v)[::-1].cumsum() - 1) / np.arange(1, len(v) + 1))
        z = np.maximum(v - theta, 0)
        if np.linalg.norm(z - label) <= delta:
            low, best = (low + high) / 2, z
        else:
            high = (low + high) / 2
    return best


@pytest.mark.parametrize("classes", [3, 1000])
def test_the_solver_ends_on_heavy_tails_smoothed_labels_and_short_rows(classes):
    rng = np.random.default_rng(0)
    tails = [rng.standard_normal, rng.standard_cauchy, lambda n: -np.exp(rng.uniform(-5, 8, n))]
    for tail, smoothing, total, delta in itertools.product(
        tails, [0, 0.1], [1, 0.9, 0], [0.05, 0.5, 1.3]
    ):
        logits, label = np.float32(tail(classes)), problem(rng.integers(1000), classes)[1]
        label = total * ((1 - smoothing) * label + smoothing / classes)
        cost = -scipy.special.log_softmax(np.float64(logits))
        expected = by_bisection(np.float64(logits), label, delta) @ cost
        np.testing.assert_allclose(loss_and_gradient(logits, label, delta)[0], expected, 1e-4, 1e-4)


def test_a_mixup_label_moves_towards_the_likelier_class():
    logits, label = np.array([4.0, 3, 0, -1]), np.array([0.3, 0.7, 0, 0])
    moved = scipy.special.softmax(logits) - loss_and_gradient(logits, label, 0.1)[1]
    np.testing.assert_allclose(moved, [0.3 + 0.1 / 2**0.5, 0.7 - 0.1 / 2**0.5, 0, 0], atol=1e-5)


def test_tied_logits_in_a_batch_give_plain_cross_entropy():
    losses = randms.corrected_cross_entropy(np.zeros((3, 1000)), np.eye(3, 1000), 0.5)
    np.testing.assert_allclose(losses, [np.log(1000)] * 3, rtol=1e-5)


def test_the_literal_reading_has_its_closed_form():
    logits, label = problem(0, 10)
    cost = -scipy.special.log_softmax(logits)
    loss = randms.corrected_cross_entropy(logits, label, 0.5, simplex=False)
    np.testing.assert_allclose(loss, label @ cost - 0.5 * np.linalg.norm(cost), atol=1e-5)


@pytest.mark.parametrize(
    ("objective", "plan"),
    [
        (objectives.plain(), "AAAAAAAAAA"),
        (objectives.augdrop(drop=0.7), "AAAAAAACCC"),
        (objectives.mixloss(), "BBBBBBBBBB"),
        (objectives.wemix(drop=0.8), "BBBBBBBBCC"),
        (objectives.clean_first(objectives.wemix(), end=0.2), "CCBBBBBBBC"),
        (objectives.clean_first(objectives.plain(), end=0.0), "AAAAAAAAAA"),
    ],
)
def test_phases(objective, plan):
    """A is augmented, C is clean, and B is both."""
    phases = [objectives.phase_at(objective, step, 10) for step in range(10)]
    assert "".join(" ACB"[bool(p.augmented) + 2 * bool(p.clean)] for p in phases) == plan


def test_adjusted_logits_are_best_when_they_leave_out_the_prior():
    """With no evidence in the image, equal logits minimise the loss on classes of 9 to 1."""
    (phase,) = logit_adjusted(objectives.plain(), (0.9, 0.1))
    labels = jnp.eye(2)[jnp.array([0] * 9 + [1])]
    gradient = jax.grad(lambda z: phase.augmented.loss(jnp.tile(z, (10, 1)), labels).mean())
    np.testing.assert_allclose(gradient(jnp.zeros(2)), 0, atol=1e-6)
    np.testing.assert_allclose(gradient(jnp.log(jnp.array([1.0, 9.0]))), [-0.4, 0.4], atol=1e-6)
