from types import SimpleNamespace

import numpy as np
import pytest

from randms.train_lib.data import Split
from randms.train_lib.fitting.hyperparameters import variety, why_not_tune


@pytest.mark.parametrize(
    ("count", "last", "earlier", "reason"),
    [
        (100, 0, 9, "apart well"),
        (100, 2, 0, "pretrained to tell apart"),
        (100, 0, 0, "no clear pattern"),
        (15, 0, 0, "no clear pattern"),
        (10, 0, 1, ""),  # Two images a class are too few to show one.
        (5, 0, 2, "no class has two"),
        (100, 0, 2, ""),
    ],
)
def test_it_tunes_only_where_earlier_layers_show_what_the_last_misses(count, last, earlier, reason):
    labels, random = np.arange(count) % 5, np.random.default_rng(0)
    signal = np.hstack([strength * np.eye(10)[labels] for strength in (last, earlier)])
    features = (random.normal(size=signal.shape) + signal).astype(np.float32)
    backbone = SimpleNamespace(
        embed=lambda split: SimpleNamespace(features=features[split.rows]),
        classifier=SimpleNamespace(layout=SimpleNamespace(blocks=(10, 10), pooled=10)),
    )
    found = why_not_tune(backbone, Split.whole(np.zeros((count, 1, 1, 1), np.uint8), labels))
    assert reason in found and bool(found) == bool(reason)


@pytest.mark.parametrize(("levels", "expected"), [((0, 200), 0.5), ((100, 200), 0.1)])
def test_variety_is_the_share_of_the_energy_in_which_images_differ(levels, expected):
    backbone = SimpleNamespace(embed=lambda _: SimpleNamespace(pooled=np.array(levels)[:, None]))
    split = Split.whole(np.zeros((2, 1, 1, 1), np.uint8), np.arange(2))
    assert variety(backbone, split) == pytest.approx(expected)
