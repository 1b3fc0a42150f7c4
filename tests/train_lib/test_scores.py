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


def test_groups_widen_the_interval_and_never_move_the_score(scored):
    plain, grouped = (
        measures(scored._replace(groups=groups), tuple("abc"))
        for groups in (np.arange(60), np.maximum(np.arange(60), 20))
    )
    matrix = np.array(grouped["confusion_matrix"])
    assert grouped["accuracy"] == plain["accuracy"] == pytest.approx(matrix.trace() / 60)
    assert grouped["balanced_accuracy"] == pytest.approx(np.mean(matrix.diagonal() / matrix.sum(1)))
    assert np.ptp(grouped["accuracy_interval"]) > 2 * np.ptp(plain["accuracy_interval"])


def test_seen_images_do_not_count(scored):
    found = measures(scored._replace(groups=np.r_[:50, [SEEN] * 10]), tuple("abc"))
    assert (found["num_eval"], found["num_left_out"]) == (50, 10)
    assert found["accuracy"] == pytest.approx(scored.right[:50].mean())


def test_the_groups_terms_average_to_the_balanced_accuracy(scored):
    groups = np.arange(60) // 3 % 7 + 7 * (np.arange(60) < 10)
    expected = metrics.balanced_accuracy_score(scored.labels, scored.logits.argmax(1))
    grouped = scored._replace(groups=groups)
    terms = grouped.by_group(grouped.right, balanced=True)
    assert (len(terms), terms.mean()) == (11, pytest.approx(expected))
    assert grouped.summary()["balanced_accuracy"] == pytest.approx(expected)


def test_the_headline_is_balanced_beyond_two_to_one():
    def of_counts(*counts):
        return headline(*(np.repeat(range(len(x)), x) for x in counts))

    assert of_counts([20, 10], [4, 2]) == "accuracy"
    assert of_counts([21, 10], [4, 4]) == of_counts([5, 5], [95, 5]) == "balanced_accuracy"
    assert of_counts([21, 10, 10], [4, 0, 2]) == "accuracy"  # A class has no scored image.
