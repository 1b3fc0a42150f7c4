"""Thresholds and losses against the papers' formulas, written out in NumPy."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

from randms import objectives
from randms.objectives.phases import guesser_of

CLASSES = 5


def logits(seed, count=24):
    values = 3 * np.random.default_rng(seed).standard_normal((count, CLASSES))
    return (values - [0, 0, 1, 2, 30]).astype(np.float32)  # The last class is never guessed.


def test_fixmatch_keeps_the_confident_guesses():
    guesser = guesser_of(objectives.fixmatch(threshold=0.8), 10)
    labels, state = objectives.pseudolabels(guesser, None, logits(0))
    expected = np.zeros((24, CLASSES))
    for row, q in zip(expected, softmax(logits(0), 1), strict=True):
        row[q.argmax()] = q.max() >= 0.8
    assert state is None and 0 < expected.sum() < 24
    np.testing.assert_array_equal(labels, expected)


def test_freematch_follows_its_formulas_over_several_steps():
    guesser = guesser_of(objectives.freematch(decay=0.6, fairness=0.3), 10)
    state = guesser.init(CLASSES, 10)
    tau, p, h = 1 / CLASSES, np.full(CLASSES, 1 / CLASSES), np.full(CLASSES, 1 / CLASSES)
    for step in range(5):
        q, strong = softmax(logits(step).astype(float), 1), softmax(logits(step + 50), 1)
        tau = 0.6 * tau + 0.4 * q.max(1).mean()
        p = 0.6 * p + 0.4 * q.mean(0)
        h = 0.6 * h + 0.4 * np.bincount(q.argmax(1), minlength=CLASSES) / len(q)
        kept = q.max(1) >= tau * p[q.argmax(1)] / p.max()
        votes = np.bincount(strong[kept].argmax(1), minlength=CLASSES) / kept.sum()
        a = p / h
        b = np.divide(strong[kept].mean(0), votes, out=np.zeros(CLASSES), where=votes > 0)
        fairness = 0.3 * np.sum(a / a.sum() * np.log(b / b.sum() + 1e-12))

        labels, state = objectives.pseudolabels(guesser, state, logits(step))
        np.testing.assert_array_equal(labels, kept[:, None] * np.eye(CLASSES)[q.argmax(1)])
        np.testing.assert_allclose(np.hstack(state[:3]), np.hstack([tau, p, h]), rtol=1e-5)
        found = guesser.penalty(state, strong, labels.sum(1), None)
        np.testing.assert_allclose(found, fairness, rtol=1e-4)
    assert 0 < kept.sum() < len(kept)


def test_fairness_is_nothing_when_no_guess_is_accepted():
    guesser = guesser_of(objectives.freematch(), 10)

    def penalty(x):
        return guesser.penalty(guesser.init(CLASSES, 10), jax.nn.softmax(x), np.zeros(24), None)

    value, gradient = jax.value_and_grad(penalty)(logits(0))
    assert value == 0 and not np.any(gradient)


@pytest.mark.parametrize(("steps", "decay"), [(5, 0), (1000, 0.98), (2**20, 0.999)])
def test_the_averages_span_a_twentieth_of_a_short_run(steps, decay):
    state = guesser_of(objectives.freematch(), steps).init(CLASSES, steps)
    assert state.decay == pytest.approx(decay)


def test_a_start_and_augdrop_surround_the_guessing():
    objective = objectives.fixmatch(start=0.2, drop=0.8)
    phases = [objectives.phase_at(objective, step, 10) for step in range(10)]
    assert [bool(phase.guesser) for phase in phases] == [False] * 2 + [True] * 6 + [False] * 2
    assert [bool(phase.augmented) for phase in phases] == [True] * 8 + [False] * 2
    assert guesser_of(objectives.fixmatch(start=0.5, drop=0.5), 10) is None


@pytest.mark.parametrize(
    "options", [{"ratio": 0}, {"ratio": 65}, {"weight": 0}, {"start": 2}, {"threshold": 1.5}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        objectives.fixmatch(**options)
