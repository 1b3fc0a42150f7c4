import numpy as np
import pytest

from randms.train_lib.data import Split
from randms.train_lib.training.orientation import has_no_upright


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
    assert has_no_upright(split, features) is expected
    assert not has_no_upright(split.evenly(12), features)  # One image a class cannot tell.
