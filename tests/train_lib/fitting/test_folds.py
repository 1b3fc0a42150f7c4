import numpy as np
import pytest

from randms.train_lib import data
from randms.train_lib.features import folds
from randms.train_lib.inference import evaluate
from randms.train_lib.inference.evaluation import wilson
from randms.train_lib.runs.folder import Run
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
    np.testing.assert_array_equal(folds.out_of_fold(dealt, np.flatnonzero), np.arange(36))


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
    low, high = wilson(result["accuracy"], 40)  # Each fold had three quarters of the images.
    assert evaluate(run)["accuracy_interval"] == pytest.approx([low, 1 - (1 - high) * 0.75**0.75])

    for name in ("result.json", "derived/fold2.npz"):
        (run / name).unlink()
    assert train_and_evaluate(config, run)["loss"] == result["loss"]


@pytest.mark.parametrize(
    ("count", "options", "expected"),
    [(40, {}, 3), (300, {}, 0), (100, {"per_class": 5}, 0), (40, {"score_on": "validation"}, 0)],
)
def test_auto_cross_validates_only_where_a_hold_out_would_be_small(
    tmp_path, count, options, expected
):
    dataset = data.load(noise(tmp_path / "noise.npz", count), folds="auto", **options)
    assert (dataset.folds, dataset.validation is None) == (expected, bool(expected))
    assert data.load("fashion_mini", folds="auto").folds == 0
