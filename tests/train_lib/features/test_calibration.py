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
    assert 0.731 < scipy.special.expit(1 / found) < 0.95


def test_new_images_of_a_kind_are_familiar_even_if_training_had_each_of_its_own_twice():
    random = np.random.default_rng(0)
    known = Distribution.of(random.normal(size=(50, 20)).repeat(2, 0), np.arange(50).repeat(2))
    assert known.contains(random.normal(size=(500, 20))).mean() > 0.9
    assert known.contains(random.normal(1.5, size=(500, 20))).mean() < 0.1
