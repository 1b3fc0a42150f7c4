from types import SimpleNamespace

import numpy as np
import pytest

from randms.train_lib.data import Split
from randms.train_lib.features.backbone import PLAIN
from randms.train_lib.fitting.hyperparameters import FeatureStatistics


def statistics(split):
    """With an image's pixels for its features."""

    def embed(split, view=PLAIN):
        return SimpleNamespace(features=view.images(split).reshape(len(split), -1).astype(float))

    return FeatureStatistics(split, lambda: SimpleNamespace(embed=embed))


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
    assert statistics(split).is_rotation_invariant() is expected
    assert not statistics(
        split.evenly(12)
    ).is_rotation_invariant()  # One image a class cannot tell.


def test_variety_is_the_share_of_the_energy_in_which_images_differ():
    def variety(*levels):
        images = np.reshape(levels, (2, 1, 1, 1)).astype(np.uint8)
        return statistics(Split.whole(images, np.arange(2))).variety()

    assert (variety(0, 200), variety(100, 200)) == pytest.approx((0.5, 0.1))


def test_the_margin_says_how_far_apart_the_classes_are():
    corners = np.uint8([[0, 0], [0, 9], [9, 0], [9, 9]]).reshape(4, 1, 2, 1)
    by_side, across = (
        statistics(Split.whole(corners, np.array(y))) for y in ([0, 0, 1, 1], [0, 1, 1, 0])
    )
    assert (by_side.margin(), across.margin()) == pytest.approx((0.5, -1))
