import numpy as np
import pytest
import scipy.special

from randms.train_lib.features.calibration import temperature
from randms.train_lib.features.familiar import Distribution
from randms.train_lib.scores import Scored


@pytest.mark.parametrize("true", [0.5, 3.0])
def test_the_temperature_is_the_one_that_the_labels_were_drawn_at(true):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(4000, 5))
    labels = (logits / true + random.gumbel(size=logits.shape)).argmax(1)
    assert temperature(Scored(logits, labels, np.arange(4000))) == pytest.approx(true, rel=0.06)


def test_a_few_right_answers_do_not_make_a_model_certain():
    found = temperature(Scored(np.tile([1.0, 0.0], (5, 1)), np.zeros(5, int), np.arange(5)))
    assert scipy.special.expit(1 / found) == pytest.approx(6 / 7, abs=0.01)  # Laplace's rule.


def test_answers_that_mean_nothing_get_even_odds():
    logits, labels = np.tile([[5.0, 0], [0, 5]], (15, 1)), np.arange(30) // 15
    labels[0] = 1
    assert scipy.special.expit(5 / temperature(Scored(logits, labels, np.arange(30)))) < 0.52


@pytest.mark.parametrize(("count", "copies"), [(10, 1), (50, 2)])
def test_new_images_of_a_kind_are_familiar_at_the_stated_rate(count, copies):
    random, own, other = np.random.default_rng(0), [], []

    def images(count, shift=0):
        return random.normal(1 - shift, size=(count, 60)), random.normal(shift, size=(count, 60))

    for _ in range(40):
        pooled, textures = (x.repeat(copies, 0) for x in images(count))
        known = Distribution.of(pooled, textures, np.arange(count).repeat(copies))
        own.append(known.novelty(*images(100)) <= 1)
        other.append(known.novelty(*images(100, 1)) <= 1)
    assert 0.9 < np.mean(own) < 0.98
    assert np.mean(other) < 0.02


def test_what_format_3_stored_still_tells_what_is_familiar():
    stored = Distribution(np.zeros((1, 2)), np.zeros(2), np.ones(2), reach=np.float32(5))
    assert stored.novelty(None, np.array([[3.0, 4], [6, 8]])) == pytest.approx([1, 2])
