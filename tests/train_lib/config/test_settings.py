import pytest

from randms.train_lib.config import files, load_config, override, parse_overrides
from randms.train_lib.fitting.resolving import ask, resolve


def settings(*arguments, config=None):
    return ask(override(config or load_config("quickstart"), parse_overrides(arguments)))


def test_values_are_read_in_the_spellings_that_people_type():
    found = settings(
        *("--config.train.steps", "1e3", "--config.train.learning_rate=3e-2"),
        *("--config.augment.flip=false", "--config.augment.scale=(0.3,0.6)"),
        *("--config.augment.exclude=rotate,shear_x", "--config.data.source=2024"),
        "--config.augment.weights=(1,0,1)",
        "--config.augment.then=[mixup, {name: cutmix, alpha: 0.2}]",
    )
    assert (found.train.steps, found.train.learning_rate, found.data["source"]) == (
        1000,
        0.03,
        "2024",
    )
    assert (found.augment.flip, found.augment.exclude) == (False, ("rotate", "shear_x"))
    assert [found.augment.options[k] for k in ("scale", "weights")] == [(0.3, 0.6), (1, 0, 1)]
    assert [(c.name, c.options["alpha"]) for c in found.augment.then] == [
        ("mixup", 1),
        ("cutmix", 0.2),
    ]


def test_intervals_follow_the_steps():
    train = resolve(settings("--config.train.steps=500"))[0].train
    assert (train.log_every, train.eval_every, train.checkpoint_every) == (10, 50, 50)


def test_a_method_brings_its_own_defaults_and_keeps_the_common_fields():
    config = {"augment": {"name": "resizemix", "scale": (0.5, 0.6), "flip": False}}
    augment = settings(
        "--config.augment.alpha=2", "--config.augment.name=mixup", config=config
    ).augment
    assert (augment.options, augment.flip) == ({"alpha": 2.0}, False)
    same = settings("--config.augment.name=resizemix", config=config).augment
    assert same.options == {"scale": (0.5, 0.6)}


@pytest.mark.parametrize("section", ["model", "augment", "objective", "train"])
def test_resolved_settings_resolve_to_themselves(section):
    once = settings("--config.objective.name=wemix", "--config.model.name=wrn_16_2")
    assert getattr(ask(once.model_dump(mode="json")), section) == getattr(once, section)


def test_text_after_a_colon_goes_to_get_config(tmp_path):
    path = tmp_path / "a:b" / "mine.py"
    path.parent.mkdir()
    path.write_text("def get_config(steps='5'): return {'train': {'steps': int(steps)}}")
    assert [load_config(name).train.steps for name in (f"{path}", f"{path}:7")] == [5, 7]
    assert files.stem(f"{path}:0.5/a,b") == "mine-0.5-a,b"
