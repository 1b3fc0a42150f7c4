import numpy as np
import pytest

from randms.train_lib import data
from randms.train_lib.errors import UsageError
from randms.train_lib.features import folds
from randms.train_lib.inference import evaluate
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import wilson
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny


def noise(path, count, copies=1):
    """Labels that only memory can predict."""
    images = np.random.default_rng(0).integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
    np.savez(path, x=images.repeat(copies, 0), y=(np.arange(count) % 2).repeat(copies))
    return str(path)


def test_folds_share_each_class_evenly_and_never_a_group():
    labels = np.repeat([0, 1, 2], [12, 6, 18])
    dealt = folds.deal(labels, np.arange(36) // 2, 3, seed=0)
    np.testing.assert_array_equal(dealt[::2], dealt[1::2])
    assert [np.bincount(labels[dealt == fold]).tolist() for fold in range(3)] == [[4, 2, 6]] * 3
    scored = folds.scored(labels, labels, dealt, 1, np.argwhere)
    np.testing.assert_array_equal(scored.logits[:, 0], np.arange(36))


def test_a_classs_only_group_is_never_held_out():
    dealt = folds.deal(np.array([0, 0, 0, 1, 1]), np.array([0, 1, 2, 3, 3]), 3, seed=0)
    assert (dealt == folds.NEVER).tolist() == [False, False, False, True, True]


def test_the_model_has_every_image_and_the_score_comes_from_models_that_lacked_it(tmp_path):
    source, run = noise(tmp_path / "noise.npz", 40, copies=2), tmp_path / "run"
    config = tiny.config(source, data__folds=4, augment__name="none", train__steps=40)
    result = train_and_evaluate(config, run)
    assert (result["scored_on"], result["num_train"], result["num_groups"]) == ("folds", 80, 40)
    assert Run(run).lines[-1]["loss"] < 0.2
    assert 0.25 < result["accuracy"] < 0.75
    assert result["temperature"] > 1.5  # It was sure, and wrong half the time.
    assert result["flops"] == 5 * 40 * 8 * 6 * 192 * 2
    assert evaluate(run)["accuracy"] == result["accuracy"]
    # Nadeau and Bengio's variance is (1/4 + 1/3) of a fold's, whose 10 groups are independent.
    low, high = wilson(result["accuracy"], 10 / (1 / 4 + 1 / 3))
    expected = pytest.approx([low, 1 - (1 - high) * 3 / 4])  # A fold's model had 3/4 of the images.
    assert evaluate(run)["accuracy_interval"] == result["accuracy_interval"] == expected

    for name in ("result.json", "derived/fold2.npz"):
        (run / name).unlink()
    assert train_and_evaluate(config, run)["loss"] == result["loss"]


@pytest.mark.parametrize(
    ("count", "options", "expected"),
    [(8, {}, 4), (300, {}, 10), (100, {"per_class": 5}, 0), (40, {"score_on": "validation"}, 0)],
)
def test_auto_cross_validates_unless_there_are_other_images_to_score(
    tmp_path, count, options, expected
):
    dataset = data.load(noise(tmp_path / "noise.npz", count), folds="auto", **options)
    assert (dataset.folds, dataset.validation is None) == (expected, bool(expected))
    assert data.load("fashion_mini", folds="auto").folds == 0


def test_a_run_that_starts_from_another_scores_the_new_images(tmp_path):
    old, new = noise(tmp_path / "old.npz", 120), noise(tmp_path / "new.npz", 121)
    train_and_evaluate(tiny.config(old, data__folds=2, train__steps=2), tmp_path / "old")
    changes = {"data__folds": "auto", "model__weights": str(tmp_path / "old"), "train__steps": 2}
    result = train_and_evaluate(tiny.config(new, **changes), tmp_path / "new")
    assert result["num_groups"] == 1


def test_the_groups_that_hold_a_rare_class_go_to_different_folds():
    labels, groups = np.array([0] * 10 + [1] * 2), np.array([*range(10), 3, 7])
    assert all(len({*folds.deal(labels, groups, 5, seed)[-2:]}) == 2 for seed in range(50))


def test_a_run_with_folds_refuses_other_folds(tmp_path):
    source, changes = noise(tmp_path / "noise.npz", 20), {"data__folds": 2, "train__steps": 2}
    train_and_evaluate(tiny.config(source, **changes), tmp_path / "run")
    with pytest.raises(UsageError, match=r"data\.subset_seed was 0"):
        train_and_evaluate(tiny.config(source, data__subset_seed=1, **changes), tmp_path / "run")
