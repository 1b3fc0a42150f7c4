import numpy as np
import pytest
from sklearn import metrics

from randms.train_lib.inference.evaluation import measures
from randms.train_lib.scores import SEEN, Scored, headline


@pytest.fixture
def scored():
    random = np.random.default_rng(0)
    labels = random.choice(3, 60, p=[0.7, 0.2, 0.1])
    return Scored(random.normal(size=(60, 3)) + np.eye(3)[labels], labels, np.arange(60))


def test_repeats_and_seen_images_change_neither_a_score_nor_its_interval(scored):
    rows = np.array([*range(60), *[3] * 20, 7, 7, 8, 9])
    logits, labels, groups = (values[rows] for values in scored)
    groups[-2:] = SEEN
    plain, repeated = (measures(s, tuple("abc")) for s in (scored, Scored(logits, labels, groups)))
    assert (repeated["num_eval"], repeated["num_groups"], repeated["num_left_out"]) == (82, 60, 2)
    for name in plain.keys() - {"num_eval", "num_left_out", "confusion_matrix", "class_names"}:
        assert repeated[name] == pytest.approx(plain[name]), name


def test_the_groups_terms_average_to_the_balanced_accuracy(scored):
    groups = np.arange(60) // 3 % 7 + 7 * (np.arange(60) < 10)
    weights = 1 / np.bincount(groups)[groups]
    expected = metrics.balanced_accuracy_score(
        scored.labels, scored.logits.argmax(1), sample_weight=weights
    )
    grouped = scored._replace(groups=groups)
    terms = grouped.by_group(grouped.right, balanced=True)
    assert (len(terms), terms.mean()) == (11, pytest.approx(expected))
    assert grouped.summary()["balanced_accuracy"] == pytest.approx(expected)


def test_the_headline_is_balanced_beyond_two_to_one():
    assert headline(np.array([20, 10]), np.array([4, 0, 2])) == "accuracy"
    assert headline(np.array([21, 10]), np.array([4, 4])) == "balanced_accuracy"
    assert headline(np.array([5, 5]), np.array([95, 5])) == "balanced_accuracy"
