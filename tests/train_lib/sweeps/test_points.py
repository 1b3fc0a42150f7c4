import itertools
import json

import pytest

from randms.train_lib.errors import UsageError
from randms.train_lib.sweeps.points import Sweep

METHODS = [{"augment.name": "mixup", "augment.alpha": 0.2}, {"augment.name": "cutmix"}]


def settings(tmp_path, sweep, grid):
    return [point.settings for point in Sweep({}, lambda: sweep, grid).points(tmp_path)[0]]


def test_seeds_are_adjacent_and_equal_points_run_once(tmp_path):
    found = settings(tmp_path, METHODS * 2, {"seed": [0, 1]})
    order = [(s.augment.name, s.seed) for s in found]
    assert order == [("mixup", 0), ("mixup", 1), ("cutmix", 0), ("cutmix", 1)]


def test_a_value_of_an_axis_chooses_its_points_and_another_replaces_them(tmp_path):
    (chosen,) = settings(tmp_path, METHODS, {"augment.name": ["mixup"]})
    (replaced,) = settings(tmp_path, METHODS, {"augment.name": ["hmix"]})
    assert (chosen.augment.options["alpha"], replaced.augment.options["alpha"]) == (0.2, 1.0)


def test_a_field_that_only_some_points_set_is_set_in_all(tmp_path):
    found = settings(tmp_path, METHODS, {"augment.alpha": [0.2]})
    assert [s.augment.options["alpha"] for s in found] == [0.2, 0.2]


def test_a_name_follows_the_settings_alone_and_is_one_safe_folder(tmp_path):
    def name(config, changes):
        return Sweep(config, lambda: [changes]).points(tmp_path)[0][0].name

    assert name({"train": {"steps": 7}}, {}) == name({}, {"train.steps": 7, "train.log_every": 2})
    assert name({}, {"train.steps": 7}) != name({}, {"train.steps": 8})
    assert name({}, {"augment.name": "randms:mixup"}).startswith("randms_mixup-")


@pytest.mark.parametrize(
    ("get_sweep", "message"),
    [
        (lambda: [{}, {"augment.name": "mixpu"}], "Did you mean 'mixup'.*point is"),
        (lambda: [], "no points"),
        (lambda: [3], "must give dicts"),
        (lambda: ({"seed": seed} for seed in itertools.count()), "at most 10,000"),
        (lambda best: [best([{}])], "must yield points before"),
        (lambda best: (best([{}]) if i else {} for i in (0, 1)), "only among.*'validation'"),
    ],
)
def test_a_bad_sweep_is_refused(tmp_path, get_sweep, message):
    with pytest.raises(UsageError, match=message):
        Sweep({}, get_sweep).points(tmp_path)


def test_a_later_stage_waits_for_the_best_mean_over_seeds(tmp_path):
    def get_sweep(best):
        trials = [{**m, "seed": s, "data.score_on": "validation"} for m in METHODS for s in (0, 1)]
        yield from trials
        yield {"augment.name": best(trials)["augment.name"]}

    sweep = Sweep({}, get_sweep)
    trials = sweep.points(tmp_path)[0]
    for point, accuracy in zip(trials, [0.9, 0.1, 0.6, 0.6], strict=True):
        assert sweep.points(tmp_path) == (trials, False)
        (tmp_path / point.name).mkdir()
        (tmp_path / point.name / "result.json").write_text(
            json.dumps({"accuracy": accuracy, "headline": "accuracy"})
        )
    (*first, final), complete = sweep.points(tmp_path)
    assert (first, final.settings.augment.name, complete) == (trials, "cutmix", True)


def test_a_point_is_refused_if_the_trials_that_tune_it_are_left_out(tmp_path):
    def get_sweep(best):
        trials = [{"augment.name": "mixup", "train.learning_rate": rate} for rate in (0.1, 0.2)]
        yield from [{"augment.name": "basic"}, *trials]
        yield {**best(trials), "augment.name": "basic"}

    with pytest.raises(UsageError, match=r"leave out the points that tune train\.learning_rate"):
        Sweep({}, get_sweep, {"augment.name": ["basic"]}).points(tmp_path)
