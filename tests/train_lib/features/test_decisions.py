import numpy as np
import pytest

from randms.train_lib.errors import UsageError
from randms.train_lib.features.decisions import catching, within_error
from randms.train_lib.scores import Scored

NAMES = ("good", "bad")


def answers(random, count):
    """Of a model that is far too sure, and leans to the first class."""
    labels = np.arange(count) % 2
    lead = 5 * (random.normal(size=count) + 2.5 * labels - 2)
    return Scored(np.column_stack([np.zeros(count), lead]), labels, np.arange(count))


@pytest.mark.parametrize("count", [38, 78])
def test_a_class_is_caught_as_promised_and_no_more(count):
    random = np.random.default_rng(0)
    new = answers(random, 2000)
    found = [catching(answers(random, count), NAMES, "bad", 0.95).measures(new) for _ in range(400)]
    assert np.mean([each["found"] for each in found]) == pytest.approx(0.95, abs=0.01)


def test_the_error_among_sure_answers_is_as_promised():
    random = np.random.default_rng(0)
    new = answers(random, 4000)
    found = [within_error(answers(random, 1000), NAMES, 0.05).measures(new) for _ in range(100)]
    errors = np.array([each["error"] for each in found])
    assert 0.035 < errors.mean() < 0.05 and np.mean(errors <= 0.05) > 0.7


def test_too_few_labels_are_refused_with_the_number_that_it_takes():
    scored = answers(np.random.default_rng(0), 36)
    with pytest.raises(UsageError, match=r"takes 19 .* has 18"):
        catching(scored, NAMES, "bad", 0.95)
    with pytest.raises(UsageError, match=r"has 9\."):  # Copies are no new evidence.
        catching(scored._replace(groups=scored.groups // 4), NAMES, "bad", 0.95)
    with pytest.raises(UsageError, match=r"at least 80 .* has 36"):
        within_error(scored, NAMES, 0.02)
    with pytest.raises(UsageError, match="No threshold"):
        within_error(scored._replace(labels=1 - scored.labels), NAMES, 0.1)
    with pytest.raises(UsageError, match="between 0 and 1"):
        catching(scored, NAMES, "bad", 95)
