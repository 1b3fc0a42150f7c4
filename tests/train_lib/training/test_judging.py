import numpy as np
import pytest

from randms.configs import choices
from randms.train_lib.data import Split
from randms.train_lib.training.judging import Judge


def features(images):
    return images.reshape(len(images), -1).astype(float)


@pytest.mark.parametrize(
    ("bars", "expected"),
    [("", True), ("-", False), ("-|", False)],  # The last is unchanged as a set, but not by class.
)
def test_a_turn_must_keep_every_class(bars, expected):
    random, labels = np.random.default_rng(0), np.arange(60) % 12
    images = (
        random.integers(40, size=(60, 8, 8, 3)) + random.integers(120, size=(12, 1, 1, 3))[labels]
    )
    for label, bar in enumerate(bars):
        images[(labels == label, *(np.s_[2:6, :] if bar == "-" else np.s_[:, 2:6]))] += 90
    split = Split.whole(images.astype(np.uint8), labels)
    assert Judge(split, features).has_no_upright() is expected
    assert not Judge(split.evenly(12), features).has_no_upright()  # One image a class cannot tell.


def test_images_that_look_alike_are_tuned_harder_and_longer():
    def variety(*levels):
        images = np.reshape(levels, (2, 1, 1, 1)).astype(np.uint8)
        return Judge(Split.whole(images, np.arange(2)), features).variety()

    assert (variety(0, 200), variety(100, 200)) == pytest.approx((0.5, 0.1))
    assert (choices.rate_factor(0.1), choices.length_factor(0.1)) == (1.5, 2)
    assert choices.rate_factor(0.8) == pytest.approx(0.3)
    assert choices.length_factor(0.8) == 1


def test_classes_that_are_already_apart_get_few_ops():
    corners = np.uint8([[0, 0], [0, 9], [9, 0], [9, 9]]).reshape(4, 1, 2, 1)
    by_side, across = (
        Judge(Split.whole(corners, np.array(y)), features) for y in ([0, 0, 1, 1], [0, 1, 1, 0])
    )
    assert (by_side.lead(), across.lead()) == pytest.approx((0.5, -1))
    assert [choices.ops_probability(judge.lead()) for judge in (by_side, across)] == [0.1, 0.5]
