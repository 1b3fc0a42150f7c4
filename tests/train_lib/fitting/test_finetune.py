import functools
import shutil
from unittest.mock import Mock

import jax
import numpy as np
import pytest
import safetensors.numpy

from randms.configs import choices
from randms.train_lib import data, parallel
from randms.train_lib.config import load_config, override
from randms.train_lib.errors import UsageError
from randms.train_lib.features import propagation
from randms.train_lib.fitting import tuning
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.inference import Predictor
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.build import build_recipe
from randms.train_lib.training.run import train_and_evaluate
from randms.train_lib.training.step import Batch, init_state, train_step

pytestmark = pytest.mark.slow


def finetune(changes):
    return override(load_config("finetune:resnet18"), {"data.image_size": 32, **changes})


def test_a_run_starts_from_the_weights_and_then_never_needs_them(hub_weights, tmp_path):
    file, run = tmp_path / "resnet.safetensors", tmp_path / "run"
    file.symlink_to(hub_weights("timm/resnet18.a1_in1k"))
    stored = safetensors.numpy.load_file(file)
    images = np.random.default_rng(0).integers(0, 256, (10, 8, 8), np.uint8)
    np.savez(tmp_path / "grey.npz", x=images, y=np.arange(10) % 2)
    changes = {"data.source": str(tmp_path / "grey.npz"), "model.weights": str(file)}
    changes |= {"augment.name": "none", "train.steps": 2, "train.batch_size": 8}
    changes |= {"train.keep_checkpoints": True}
    config = finetune(changes | {"train.learning_rate": 0.01, "train.weight_decay": 0.1})
    result = train_and_evaluate(config, run)

    file.unlink()
    (run / "result.json").unlink()
    shutil.rmtree(run / "checkpoints" / "2")
    assert train_and_evaluate(config, run)["weights_sha256"] == result["weights_sha256"]
    assert Predictor(run)(images[0]).label in ("0", "1")

    index = (run / "checkpoints" / "2" / "_METADATA").read_text()
    assert ("layer4" in index, "layer3" in index) == (True, False)

    weights = load_model(run).backbone.weights
    fixed = weights["fixed"]["layer3.1.conv2"]["params"]["Conv_0"]["kernel"].transpose(3, 2, 0, 1)
    tuned = weights["params"]["layer4.1.conv2"]["Conv_0"]["kernel"].transpose(3, 2, 0, 1)
    np.testing.assert_array_equal(fixed, stored["layer3.1.conv2.weight"])
    moved = np.linalg.norm(tuned - stored["layer4.1.conv2.weight"]) / np.linalg.norm(tuned)
    assert 0 < moved < 0.05


def test_weights_that_cannot_be_had_leave_no_run_behind(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(UsageError, match=r"timm/resnet18.*set model.weights to its folder"):
        train_and_evaluate(finetune({}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", ["manifold_mixup", "moex", "puzzlemix", "automix"])
def test_methods_that_reach_into_the_network_accept_it(method):
    settings = ask(finetune({"augment.name": method, "objective.name": "wemix"}))
    recipe = build_recipe(settings, data.Preprocessing((64, 64, 3), (0.5,) * 3, (0.2,) * 3), 2)
    key, rows = parallel.seed_key(0), np.arange(32).reshape(4, 8)
    state = jax.eval_shape(functools.partial(init_state, recipe=recipe), key)
    step = functools.partial(train_step, recipe=recipe, phase=recipe.objective[0])
    step = parallel.over_devices(step, (None, None, Batch(None, None, 0)))
    batch = Batch(np.zeros((32, 64, 64, 3), np.uint8), np.zeros(32, np.int32), rows)
    after, _ = jax.eval_shape(step, state, key, batch)
    assert jax.tree.map(np.shape, after) == jax.tree.map(np.shape, state)


def test_the_flagship_recipe_tunes_and_goes_on_without_the_hub(
    hub_weights, shared_data, tmp_path, monkeypatch
):
    stored = safetensors.numpy.load_file(hub_weights("facebook/dinov2-small"))
    changes = {"data.source": str(shared_data / "suite/steel/labelled/train"), "train.steps": 4}
    changes |= {"data.image_size": 56, "data.per_class": 3, "data.unlabelled": "spare"}
    changes |= {"objective.name": "plain", "train.log_every": 1}
    config = override(load_config("finetune"), changes)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(propagation.Pseudolabels, "of", Mock(side_effect=KeyboardInterrupt))
        train_and_evaluate(config, tmp_path)
    monkeypatch.setattr("randms.models.hub._find", lambda *_: pytest.fail("the hub"))
    monkeypatch.setattr(tuning, "Stepper", spy := Mock(wraps=tuning.Stepper))
    result, run = train_and_evaluate(config, tmp_path), Run(tmp_path)

    assert (result["scored_on"], result["num_train"], result["num_unlabelled"]) == ("folds", 18, 12)
    assert result["accuracy"] > 0.6  # Chance is a sixth, and four steps alone stay near it.
    assert run.lines[-1]["pseudolabels_right"] == result["pseudolabels_right"] > 0.6

    train, augment = run.settings.train, run.settings.augment
    assert run.lines[0]["learning_rate"] == pytest.approx(train.learning_rate)
    assert run.settings.model.options["trained_blocks"] == 6
    assert spy.call_count == 3  # The model and its folds.
    for (_, settings, _), _ in spy.call_args_list:
        assert (settings.augment, settings.train.learning_rate) == (augment, train.learning_rate)

    weights = run.weights()
    for block, path in [(5, "fixed.block5.params.up.kernel"), (6, "params.block6.up.kernel")]:
        moved = np.abs(weights[path].T - stored[f"encoder.layer.{block}.mlp.fc1.weight"]).max()
        assert moved == 0 if block == 5 else 0.5 < moved / train.learning_rate < 4
    assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < 91e6  # The weights are 88 MB.
    assert Predictor(tmp_path)(np.zeros((9, 9), np.uint8)).label in result["class_names"]


def with_pool(vit, folder, classes, **others):
    """Images of a few brightnesses, which a frozen network tells apart."""
    labels = np.arange(36) % classes
    noise = np.random.default_rng(0).integers(0, 30, (36, 8, 8, 3), np.uint8)
    np.savez(folder / "x.npz", x=noise + np.uint8(100 * labels[:, None, None, None]), y=labels)
    changes = {"data.source": str(folder / "x.npz"), "model.weights": vit, "data.per_class": 4}
    changes |= {"data.unlabelled": "spare", "data.image_size": 8, "model.scales": (1.0,)}
    return changes | others


BRIEF = {"train.steps": 3, "augment.name": "none"}


def test_a_tuned_network_learns_from_the_pool_in_its_steps(vit, tmp_path, monkeypatch):
    monkeypatch.setattr(propagation.Pseudolabels, "of", lambda _: pytest.fail("self-training"))
    config = override(load_config("finetune"), with_pool(vit, tmp_path, 3, **BRIEF))
    result = train_and_evaluate(config, tmp_path / "run")
    lines = [line for line in Run(tmp_path / "run").lines if "loss" in line]
    assert len(lines) == 3 and all(line["pseudolabels_accepted"] > 0 for line in lines)
    assert lines[-1]["pseudolabels_right"] > 0.7  # Chance is a third.
    assert train_and_evaluate(config, tmp_path / "run") == result


@pytest.mark.parametrize(
    ("classes", "changes", "same"),
    [(3, {}, {"train.stages": choices.FROZEN}), (2, BRIEF, {})],
    ids=["frozen", "two classes"],
)
def test_otherwise_the_pool_is_for_self_training(vit, tmp_path, classes, changes, same):
    changes = with_pool(vit, tmp_path, classes, **changes)
    result, plain = (
        train_and_evaluate(override(load_config("finetune"), changes | more), tmp_path / name)
        for name, more in [("run", {}), ("plain", same | {"objective.name": "plain"})]
    )
    assert (result["steps"], result["pseudolabels_right"]) == (changes.get("train.steps", 0), 1)
    assert result["weights_sha256"] == plain["weights_sha256"]


@pytest.mark.parametrize(("classes", "trainings", "tolerance"), [(2, 3, 0.05), (4, 1, 0.1)])
def test_with_only_a_test_split_it_is_not_sure_of_labels_that_it_has_memorised(
    vit, tmp_path, caplog, classes, trainings, tolerance
):
    images = np.random.default_rng(0).integers(0, 256, (80, 8, 8, 3), np.uint8)
    arrays, labels = {"x_train": images[:40], "x_test": images[40:]}, np.arange(40) % classes
    np.savez(tmp_path / "noise.npz", **arrays, y_train=labels, y_test=labels)
    changes = {"data.source": str(tmp_path / "noise.npz"), "model.weights": vit, "train.steps": 2}
    changes |= {"data.image_size": 8, "augment.name": "none", "model.scales": (1.0,)}
    with caplog.at_level("INFO"):
        result = train_and_evaluate(override(load_config("finetune"), changes), tmp_path / "run")
    assert (result["scored_on"], result["steps"]) == ("test", 2)
    assert result["loss"] == pytest.approx(np.log(classes), abs=tolerance)
    assert f"Step {2 * trainings} of {2 * trainings}:" in caplog.text
    assert (Run(tmp_path / "run").calibration() is not None) == (trainings > 1)  # For thresholds.
