import numpy as np
import pytest
import scipy.special
import scipy.stats

from randms.train_lib.paired import leads
from randms.train_lib.sweeps import ranking
from randms.train_lib.sweeps.points import Point


def test_one_seed_gives_the_paired_t_interval():
    first, second = np.random.RandomState(0).rand(2, 1, 80) < 0.6
    wanted = scipy.stats.ttest_rel(1.0 * first[0], 1.0 * second[0]).confidence_interval()
    assert leads(np.stack([first, second]))[0][1:] == pytest.approx(wanted)


@pytest.mark.parametrize(("images", "between_seeds"), [(30, 0.0), (300, 0.1), (2000, 0.3)])
def test_equal_methods_are_rarely_told_apart(images, between_seeds):
    """Images are hard for every method or for one, and seeds are lucky or not."""
    random, apart = np.random.RandomState(0), 0
    for _ in range(400):
        ease = random.randn(1, 1, images) + random.randn(4, 1, images)
        chance = scipy.special.expit(2 * ease + between_seeds * random.randn(4, 3, 1))
        _, low, high = leads(random.rand(4, 3, images) < chance)[0]
        apart += not low <= 0 <= high
    assert apart <= 28  # 5% of 400, and two standard errors.


def test_many_images_leave_the_paired_t_interval_over_seeds():
    accuracies = np.array([[0.9, 0.6, 0.8], [0.5, 0.55, 0.6]])
    right = np.linspace(0, 1, 100_000) < accuracies[..., None]
    wanted = scipy.stats.ttest_rel(*accuracies).confidence_interval()
    assert leads(right)[0][1:] == pytest.approx(wanted, abs=1e-3)


def test_two_images_prove_nothing():
    assert leads(np.stack([np.ones((3, 2)), np.zeros((3, 2))]))[0].low < 0


def test_the_verdict_names_those_that_cannot_be_told_from_the_leader(tmp_path):
    points = []
    for method, right in {"basic": 50, "mixup": 79, "cutmix": 80, "hmix": 99}.items():
        for seed in (0, 1):
            points.append(Point.of({}, {"augment.name": method, "seed": seed}))
            (run := tmp_path / points[-1].name).mkdir()
            logits = np.eye(2)[(np.arange(100) < right).astype(int)]
            np.savez(run / "logits.npz", logits=logits, labels=np.ones(100))
            if (method, seed) != ("hmix", 1):
                (run / "result.json").write_text('{"headline": "accuracy"}')

    ranked = ranking.rank(tmp_path, points)
    found = [(entry["method"], entry["accuracy"], entry["told_apart"]) for entry in ranked]
    assert found == [("cutmix", 0.8, False), ("mixup", 0.79, False), ("basic", 0.5, True)]
    assert ranking.verdict(ranked).endswith("cannot be told apart from mixup.")
    assert ranking.verdict(ranked[::2]).startswith("cutmix is ahead of every other")
