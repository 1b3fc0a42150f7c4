import numpy as np
import pytest
import scipy.special

from randms.train_lib.inference import probe
from randms.train_lib.inference.calibration import temperature
from randms.train_lib.inference.familiar import Known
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


def test_the_probe_is_logistic_regression():
    random, labels = np.random.default_rng(0), np.arange(90) % 3
    features = (random.normal(size=(90, 6)) + np.eye(6)[labels] + 5).astype(np.float32)
    unit = features - features.mean(0)
    unit /= np.sqrt(np.square(unit).sum(1).mean())
    kernel = np.zeros((6, 3))
    for _ in range(2000):
        error = scipy.special.softmax(unit @ kernel, axis=1) - np.eye(3)[labels]
        kernel -= 0.1 * (unit.T @ error + probe.PENALTY * kernel)
    found = scipy.special.softmax(probe.fit_probe(features, labels, 3)(features), axis=1)
    np.testing.assert_allclose(found, scipy.special.softmax(unit @ kernel, axis=1), atol=0.01)


def test_new_images_of_a_kind_are_familiar_even_if_training_had_each_of_its_own_twice():
    random = np.random.default_rng(0)
    known = Known.of(random.normal(size=(50, 20)).repeat(2, 0), np.arange(50).repeat(2))
    assert known.is_familiar(random.normal(size=(500, 20))).mean() > 0.9
    assert known.is_familiar(random.normal(1.5, size=(500, 20))).mean() < 0.1
