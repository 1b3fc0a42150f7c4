import json

import numpy as np
import pytest

from randms.train_lib.config import files, override
from randms.train_lib.data import Preprocessing
from randms.train_lib.reports.published import published
from randms.train_lib.sweeps.points import Sweep
from randms.train_lib.training import updates
from randms.train_lib.training.build import build_recipe
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny

pytestmark = pytest.mark.slow

RUNS = {
    "randmsaugment_table3": 2 * 3,
    "randmsaugment_table4": 13 * 4 * 3,
    "randmsaugment_table5": 13 * 4 * 3,
    "randmsaugment_table6": 13 * 4 * 3,
    "randmsaugment_table7": 10 * 3,
    "randmsaugment_table8": 2 * 4 * 3,
    "randmsaugment_table11": 4 * 4 * 3,
    "randmsaugment_table12": 8 * 4 * 3,
    "randmsaugment_analyses": 5 * 3 * 3,
    "wemix_mixup": 2 * (5 + 4 + 5 + 5) * 5,
    "wemix_contrast": 2 * (5 + 4 + 5 + 5) * 5,
}
SHAPES = {"cifar10": (32, 10), "cifar100": (32, 100), "stl10": (96, 10), "tiny_imagenet": (64, 200)}


def points(name, workdir, grid=()):
    """All of them. In made-up tuning runs, the drop at epoch 170 and δ = 0.005 do best."""
    sweep = Sweep(files.load_config(name), files.read(name).get_sweep, dict(grid))
    for _ in range(3):
        found, complete = sweep.points(workdir)
        if complete:
            return found
        for point in found:
            options = point.settings.objective.options
            score = (options.get("drop") == 0.85) + (options.get("delta") == 0.005)
            (workdir / point.name).mkdir(exist_ok=True)
            (workdir / point.name / "result.json").write_text(
                json.dumps({"accuracy": score / 2, "headline": "accuracy"})
            )
    pytest.fail("no config has more than three stages")


@pytest.mark.parametrize("name", RUNS)
def test_every_point_builds_and_the_config_says_what_they_cost(name, tmp_path):
    found = points(name, tmp_path)
    assert len(found) == RUNS[name]
    assert f"Cost: {len(found)} runs" in files.shipped()[name]
    for settings in (point.settings for point in found if point.settings.seed == 0):
        side, classes = SHAPES[settings.data["source"]]
        preprocessing = Preprocessing((side, side, 3), settings.data["mean"], settings.data["std"])
        assert build_recipe(settings, preprocessing, classes).steps == settings.train.steps


def test_randmsaugments_settings_are_the_papers(tmp_path):
    grid = {"augment.name": ["randmsaugment"], "data.per_class": [4, 500], "seed": [0]}
    few, many = (point.settings for point in points("randmsaugment_table6", tmp_path, grid))
    assert (few.train.steps, many.train.steps, few.train.batch_size) == (500_000, 2**20, 64)
    assert (few.model.name, few.augment.options["alpha"]) == ("preact_resnet18", 0.2)
    rates = [updates.schedule(few.train)(step) for step in (0, 49_999, 50_000, 100_000)]
    np.testing.assert_allclose(rates, [0.03, 0.03, 0.009, 0.0027], rtol=1e-5)


def test_wemix_tunes_on_validation_and_tests_only_what_it_chose(tmp_path):
    found = points("wemix_mixup", tmp_path, {"data.source": ["cifar100"], "seed": [0]})
    tested = [point.settings for point in found if point.settings.data["score_on"] == "test"]
    assert [
        (s.augment.name, s.objective.name, *map(s.objective.options.get, ("drop", "delta")))
        for s in tested
    ] == [
        ("basic", "plain", None, None),
        ("mixup", "plain", None, None),
        ("mixup", "augdrop", 0.85, None),
        ("mixup", "mixloss", None, 0.005),
        ("mixup", "wemix", 0.85, 0.005),
    ]
    assert {(s.train.steps, s.data["validation_per_class"]) for s in tested} == {(39_062, None)}


def test_another_source_leaves_no_cap_or_statistics_behind(tmp_path):
    for name in RUNS:
        data = override(files.load_config(name), {"data.source": "mine"})["data"]
        assert not any(map(data.get, ("per_class", "validation_per_class", "mean", "std")))
    found = points("randmsaugment_table3", tmp_path, {"data.source": ["mine"]})
    assert {(p.settings.data["mean"], p.settings.data["std"]) for p in found} == {(None, None)}


def test_a_papers_figure_needs_all_of_its_settings(tmp_path):
    def figures(**grid):
        grid = {"augment.name": ["mixup"], "data.per_class": [4], "seed": [9], **grid}
        return published(points("randmsaugment_table6", tmp_path, grid)[0].run(tmp_path))

    assert figures() == {
        "randmsaugment_table6": "7.92±0.16",
        "randmsaugment_table11": "5.39±3.52",
        "randmsaugment_table12": "7.92±0.16",
    }
    changes = {"train.steps": 1000, "data.source": "mine", "augment.per_step": False}
    assert not any(figures(**{path: [value]}) for path, value in changes.items())


@pytest.mark.parametrize(("name", "index"), [("randmsaugment_table3", 0), ("wemix_contrast", -6)])
def test_a_point_takes_real_steps_on_a_small_network(name, index, tmp_path):
    tiny.write_data(tmp_path / "d.npz", train=12, test=6)
    small = {
        "data.source": [str(tmp_path / "d.npz")],
        "model.name": ["small_cnn"],
        "model.width": [4],
        "train.steps": [20],
        "train.batch_size": [8],
        "train.log_every": [5],
        "train.eval_every": [20],
        "train.checkpoint_every": [20],
    }
    point = points(name, tmp_path, small)[index]
    assert train_and_evaluate(point.settings.model_dump(), tmp_path / "run")["steps"] == 20
    lines = (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()
    first, *_, last = (json.loads(line)["loss"] for line in lines)
    assert last < first
