import copy

import pytest
from ml_collections import ConfigDict

from randms.configs import default, fast, quickstart
from randms.configs.shipped import stated
from randms.train_lib.config import files, load_config, override
from randms.train_lib.fitting.resolving import ask


def fields(config, **changes):
    config = load_config(config) if isinstance(config, str) else config
    return ask(override(config, {k.replace("__", "."): v for k, v in changes.items()})).fields()


def rates(found):
    return found["train.learning_rate"], found["train.weight_decay"], found["train.schedule"]


def test_an_optimiser_brings_its_rate_and_decay_unless_they_are_set():
    assert rates(fields("quickstart", train__optimizer="sgd")) == (0.08, 3e-3, "cosine")
    assert rates(fields("default", train__optimizer="muon")) == (0.02, 0.15, "linear")
    assert rates(fields({"train": {"optimizer": "muon"}})) == (0.02, 0.15, "linear")
    found = fields("quickstart", train__optimizer="sgd", train__learning_rate=0.02)
    assert rates(found) == (0.02, 3e-3, "cosine")
    assert rates(fields("randmsaugment_table4", train__optimizer="sgd"))[:2] == (0.03, 5e-4)


@pytest.mark.parametrize("duplicate", [lambda config: config, copy.deepcopy])
def test_in_a_users_config_what_is_set_wins_even_if_it_equals_what_was_inherited(duplicate):
    config = duplicate(quickstart.get_config())
    config.train.optimizer = "sgd"
    assert rates(fields(config)) == (0.08, 3e-3, "cosine")
    config.train.update(weight_decay=0.15)
    assert rates(fields(duplicate(config))) == (0.08, 0.15, "cosine")
    config.model.name = "resnet18"
    assert "model.width" not in fields(config)
    config.train = ConfigDict({"learning_rate": 0.02})
    assert rates(fields(config)) == (0.02, 3e-3, "cosine")


def test_nothing_in_a_shipped_config_counts_as_the_users():
    assert not any(stated(load_config(name)) for name in files.shipped())


def test_with_sgd_each_member_learns_as_it_would_alone():
    three = {"model__name": "wavelet_cnn", "model__members": 3}
    assert rates(fields("default", **three))[:2] == (0.24, 1e-3)
    assert rates(fields("quickstart", train__optimizer="sgd", **three))[:2] == (0.24, 1e-3)
    assert rates(fields("quickstart", **three))[:2] == (0.02, 0.15)


@pytest.mark.parametrize("config", ["default", "quickstart", "own_data", "fast", "finetune"])
def test_a_pretrained_network_gets_what_finetune_gives_it(config):
    found = fields(config, model__name="pretrained_resnet18")
    assert (found["data.image_size"], found["data.channels"]) == (None, 3)
    assert (found["train.optimizer"], *rates(found)) == ("sgd", 0.03, 1e-4, "cosine")
    assert (found["train.steps"], found["train.batch_size"]) == (150, 32)
    assert (found["train.epochs"], found["train.probe"], found["train.clip"]) == (None, 0, None)


def test_a_network_from_scratch_leaves_a_pretrained_ones_settings_behind():
    found = fields("finetune", model__name="small_cnn")
    assert found == fields("default")
    assert fields("finetune", model__name="pretrained_resnet18") == fields("finetune:resnet18")


@pytest.mark.parametrize(
    ("config", "changes", "objective", "ratio"),
    [
        ("finetune", {}, "freematch", 1),
        ("finetune:best", {"objective.ratio": 3}, "freematch", 3),
        ("finetune:resnet18", {"model.name": "pretrained_vit"}, "freematch", 1),
        ("finetune", {"objective.name": "plain"}, "plain", None),
        ("finetune", {"data.unlabelled": None}, "plain", None),
        ("finetune", {"train.teacher": "run"}, "plain", None),
        ("finetune", {"model.name": "pretrained_resnet18"}, "plain", None),
        ("finetune:quick", {}, "plain", None),
    ],
)
def test_a_pool_brings_freematch_to_a_vit_that_may_be_tuned(config, changes, objective, ratio):
    found = override(load_config(config), {"data.unlabelled": "pool"} | changes)["objective"]
    assert (found["name"], found.get("ratio")) == (objective, ratio)


def test_another_method_leaves_the_mixers_that_followed_the_old_one():
    assert fields("deit", augment__name="mixup")["augment.then"] == []


@pytest.mark.parametrize("steps", [100, 3000, 20_000, 1_000_000])
def test_a_longer_run_keeps_a_short_clean_end(steps):
    drop = fields("fast:minute", train__steps=steps)["objective.drop"]
    assert (1 - drop) * steps == pytest.approx(min(steps / 10, 400), abs=0.1)
    config = fast.get_config("minute")
    config.objective.drop = 0.9
    assert fields(config, train__steps=steps)["objective.drop"] == 0.9


def test_references_follow_an_override():
    config = default.get_config()
    config.train.eval_every = config.train.get_ref("steps") // 2
    config.data.subset_seed = config.get_ref("seed")
    found = fields(config, train__steps=100, seed=3)
    assert (found["train.eval_every"], found["data.subset_seed"]) == (50, 3)
    assert fields(config, model__name="pretrained_resnet18")["train.eval_every"] == 75
    assert fields(config, train__steps=100, train__eval_every=7)["train.eval_every"] == 7
    assert fields(config)["train.eval_every"] == 1500


def test_steps_and_epochs_replace_each_other():
    assert fields("deit")["train.epochs"] == 200
    assert fields("deit", train__steps=5)["train.epochs"] is None
    assert fields({"train": {"epochs": 3}}, train__steps=5)["train.epochs"] is None
