"""What a run decides from its data, and what it starts from."""

import dataclasses
import shutil
import sys

import numpy as np
import pytest

from randms.train_lib import data
from randms.train_lib.config import load_config, override
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.fitting.preview import preview
from randms.train_lib.fitting.resolving import ask, resolve
from randms.train_lib.inference import evaluate, export
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs.folder import Run
from randms.train_lib.sweeps.points import Point, placed
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny
from tests.models.stored_vits import DEPTH, PATCH, PIXELS, SIDE, write

pytestmark = pytest.mark.slow


def marked(path, counts, marks):
    """Noise, in which each class has a bright mark in its own columns."""
    labels = np.repeat(np.arange(len(counts)), counts)
    images = np.random.default_rng(0).integers(100, size=(len(labels), 16, 16, 1), dtype=np.uint8)
    for label, columns in enumerate(marks):
        images[labels == label, 4:12, columns] += 150
    np.savez(path, x=images, y=labels)
    return path


def test_a_flip_that_destroys_the_label_is_left_out_unless_the_user_wants_it(tmp_path, caplog):
    source = marked(tmp_path / "sides.npz", [30, 30], [slice(0, 5), slice(11, 16)])
    caplog.set_level("INFO", "randms")
    config = tiny.config(source, augment__name="basic", train__steps=30)
    assert train_and_evaluate(config, tmp_path / "run")["accuracy"] == 1
    assert "Leaving out the flip" in caplog.text
    assert Run(tmp_path / "run").settings.augment.flip is False
    assert resolve(ask(config, {"augment.flip": True}))[0].augment.flip is True
    paper = ask(load_config("wemix_mixup"), {"data.source": str(source)})
    assert resolve(paper)[0].augment.flip is True


def test_a_rare_class_is_learnt_and_leads_the_score(tmp_path):
    source = marked(tmp_path / "rare.npz", [200, 10], [slice(0, 0), slice(7, 9)])
    result = train_and_evaluate(tiny.config(source, train__steps=40), tmp_path / "run")
    assert result["headline"] == "balanced_accuracy" and result["balanced_accuracy"] > 0.95
    assert Run(tmp_path / "run").settings.objective.class_prior == (0.82, 0.18)  # √160 : √8.
    assert Run(tmp_path / "run").settings.train.balance
    assert evaluate(tmp_path / "run")["headline"] == "balanced_accuracy"


def test_epochs_give_the_steps_and_all_that_follows_them(source):
    changes = {"data.source": str(source), "train.epochs": 20_000, "data.image_size": 8}
    settings = resolve(ask(load_config("fast:minute"), changes))[0]
    assert (settings.train.steps, settings.train.eval_every) == (20_000 * 30 // 64, 937)
    assert (1 - settings.objective.drop) * settings.train.steps == pytest.approx(400, abs=0.1)


@pytest.mark.parametrize("fill", [None, (0.5,)])
def test_a_stated_fill_wins_even_if_it_is_the_default(source, fill):
    config = tiny.config(source, augment__name="cutout", augment__size=1.0, augment__fill=fill)
    settings, dataset = resolve(ask(config))
    colours, counts = np.unique(
        preview(settings, dataset, 0).images.reshape(-1, 3), axis=0, return_counts=True
    )
    wanted = np.broadcast_to(fill or dataset.preprocessing.mean, 3)
    np.testing.assert_allclose(colours[counts.argmax()], wanted, atol=0.003)


@pytest.fixture(scope="module")
def earlier(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    network = {"model__name": "small_cnn", "model__width": 2, "train__steps": 2}
    train_and_evaluate(tiny.config(source, **network), folder / "run")
    export(folder / "run", folder / "export")
    return folder


@pytest.mark.parametrize("kind", ["run", "export"])
@pytest.mark.parametrize("names", [("0", "1", "2"), ("x", "y", "z"), ("x", "y")])
def test_earlier_weights_bring_their_network_and_a_head_for_their_own_classes(earlier, kind, names):
    asked = ask(
        load_config("own_data"), {"model.weights": str(earlier / kind), "data.per_class": 2}
    )
    before = load_model(earlier / "run")
    settings, dataset = resolve(asked)
    assert (asked.model.name, asked.model.options["width"]) == ("small_cnn", 2)
    for fact in ("shape", "mean", "std"):
        assert getattr(dataset.preprocessing, fact) == getattr(before.preprocessing, fact)
    kept = {
        k: x for k, x in before.arrays().items() if names == before.class_names or "head" not in k
    }
    start = initial_model(settings, dataclasses.replace(dataset, class_names=names))
    np.testing.assert_equal(start.arrays(whole=False), kept)


def test_a_run_goes_on_when_the_one_that_it_started_from_is_gone(earlier, source, tmp_path):
    start = shutil.copytree(earlier / "export", tmp_path / "start")
    config = {"data": {"source": str(source)}, "model": {"weights": str(start)}}
    config["train"] = {"steps": 2, "batch_size": 8, "checkpoint_every": 1}
    with pytest.raises(UsageError, match=r"has no .* of shape .* width=2"):
        train_and_evaluate(override(config, {"model.width": 3}), tmp_path / "run")
    whole = train_and_evaluate(config, tmp_path / "run")
    for gone in (start, tmp_path / "run/checkpoints/2"):
        shutil.rmtree(gone)
    (tmp_path / "run/result.json").unlink()
    assert train_and_evaluate(config, tmp_path / "run")["weights_sha256"] == whole["weights_sha256"]


def test_a_run_is_found_again_after_a_users_factory_gains_an_option(source, tmp_path, monkeypatch):
    config, module = tiny.config(source, augment__name="randms:mixup"), sys.modules["randms"]
    first = Point.of(config, {})
    result = train_and_evaluate(config, tmp_path / first.name)
    mixer = module.mixup()
    monkeypatch.setattr(module, "mixup", lambda *, alpha=1.0, new=0: mixer)
    same, other = placed([Point.of(config, {"augment.new": new}) for new in (0, 1)], tmp_path)
    assert same.name == first.name != other.name
    assert train_and_evaluate(config, tmp_path / same.name) == result


def test_a_run_knows_its_images_and_finds_them_from_anywhere(source, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(source.parent, tmp_path / "project"))
    train_and_evaluate(tiny.config(source.name), "runs/a")
    monkeypatch.chdir(tmp_path)
    tiny.write_data(source.name, seed=1)  # Other images, under the same name.
    run = Run((tmp_path / "project").rename(tmp_path / "moved") / "runs/a")
    assert data.fingerprint(run.dataset()) == data.fingerprint(data.load(str(source)))
    assert run.identity("test")["names"].tolist() == [f"x_test[{i}]" for i in range(13)]


def test_images_that_the_starting_weights_were_trained_on_are_never_scored(
    earlier, source, tmp_path
):
    with np.load(source) as arrays:
        x, y = (np.concatenate([arrays[f"{k}_train"], arrays[f"{k}_test"]]) for k in "xy")
    np.savez(tmp_path / "more.npz", x=x, y=y)  # The earlier run trained on the first 30.
    config = {"model": {"weights": str(earlier / "run")}, "train": {"steps": 1, "batch_size": 8}}
    config["augment"] = {"name": "none"}
    config["data"] = {"source": str(tmp_path / "more.npz"), "per_class": 1}
    result = train_and_evaluate(config, tmp_path / "run")
    held_out = Run(tmp_path / "run").identity("validation")["names"]
    new = np.isin(held_out, [f"x[{row}]" for row in range(30, 43)]).sum()
    assert (result["num_eval"], result["num_left_out"]) == (40, 40 - new)
    assert evaluate(tmp_path / "run", tmp_path / "more.npz")["num_eval"] == new > 0


def test_a_run_starts_from_one_whose_pool_has_since_been_labelled(source, tmp_path):
    network = {"objective__name": "fixmatch", "objective__ratio": 1, "train__steps": 1}
    pool = tiny.write_data(tmp_path / "pool.npz", seed=1)
    train_and_evaluate(tiny.config(source, data__unlabelled=str(pool), **network), tmp_path / "a")
    config = tiny.config(pool, model__weights=str(tmp_path / "a"), train__steps=1)
    result = train_and_evaluate(config, tmp_path / "b")
    assert (result["num_eval"], result["num_left_out"]) == (13, 0)


@pytest.mark.parametrize(("layout", "size"), [("dinov2", 8 * PATCH), ("google", [SIDE, SIDE])])
def test_a_backbone_brings_its_own_defaults_and_the_user_has_the_last_word(tmp_path, layout, size):
    changes = {"model.weights": write(tmp_path, layout), "data.per_class": 1}
    settings, _ = resolve(ask(load_config("finetune:quick"), changes))
    assert (settings.data["image_size"], settings.data["mean"]) == (size, PIXELS["mean"])
    assert settings.model.options["trained_blocks"] == DEPTH // 2
    changes |= {"data.image_size": 8, "data.channels": 1, "model.trained_blocks": 3}
    settings, dataset = resolve(ask(load_config("finetune:quick"), changes))
    assert (dataset.preprocessing.shape, dataset.preprocessing.mean) == ((8, 8, 1), (0.5,))
    assert settings.model.options["trained_blocks"] == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train__stages": "tune,probe"}, "come in the order"),
        ({"train__stages": "probe,calibrate"}, "needs tune"),
        ({"train__stages": "tune", "data__folds": 2}, "needs cross_validate"),
    ],
)
def test_stages_that_make_no_model_or_no_score_are_refused(source, changes, message):
    with pytest.raises(UsageError, match=message):
        tiny.resolved(source, **changes)
