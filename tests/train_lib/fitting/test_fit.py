import contextlib
import itertools
import re
import shutil
from unittest.mock import Mock

import jax
import numpy as np
import pytest

from randms.train_lib import ask, data, fit, parallel, resolve
from randms.train_lib.commands.cli import main
from randms.train_lib.config import load_config
from randms.train_lib.features import gaussian_process as gp
from randms.train_lib.fitting import head_stages
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.inference import Predictor
from randms.train_lib.inference.model import load_model
from randms.train_lib.labelling import review
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny
from tests.models.stored_vits import SIDE, write

pytestmark = pytest.mark.slow


def request(vit, source, config="finetune", **more):
    changes = {"model.weights": vit, "data.source": str(source), "data.image_size": 8}
    changes |= {"augment.name": "basic", "train.steps": 2} if config == "finetune" else {}
    return ask(load_config(config), changes | {k.replace("__", "."): v for k, v in more.items()})


@contextlib.contextmanager
def compilations():
    names = []

    def note(event, seconds, **about):
        if event.endswith("backend_compile_duration"):
            names.append(about.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


def test_a_run_holds_the_model_that_fit_gives_without_a_folder(vit, source, tmp_path):
    asked = request(vit, source, data__folds=2)
    result, model = train(asked, tmp_path), fit(*resolve(asked))
    np.testing.assert_equal(Run(tmp_path).weights(), model.arrays())
    assert result["temperature"] == model.temperature != asked.train.temperature


def test_the_model_and_its_folds_get_a_readout_at_each_scale_alike(vit, source, monkeypatch):
    monkeypatch.setattr(head_stages, "fit_head", spy := Mock(wraps=gp.fit_head))
    settings, dataset = resolve(request(vit, source, data__folds=2))
    model = fit(settings, dataset)
    assert [len(call.args[1]) for call in spy.call_args_list] == [30, 30, 15, 15, 15, 15]
    assert [each.classifier.size for each in model.members] == [(4, 4), None]
    votes = []
    for member in model.members:
        x, blocks = member.embed(dataset.train).features, member.classifier.layout.blocks
        kernel = gp.Kernel.learn(x, blocks, dataset.train.labels)
        votes.append(gp.fit_head(kernel, x, dataset.train.labels, 3)(x))
    found = model.logits(dataset.train.images()) * model.temperature
    np.testing.assert_allclose(found, np.mean(votes, 0), atol=0.02)


def test_a_first_model_predicts_while_tuning_goes_on(vit, source, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(head_stages, "MOST_FIRST", 18)
    monkeypatch.setattr(head_stages, "fit_head", spy := Mock(wraps=gp.fit_head))
    answers = []

    def predict(line):
        answers.append(Predictor(tmp_path).logits(test.images()).argmax(1))

    test = data.load(str(source), image_size=8).test
    train(request(vit, source, train__log_every=2, train__eval_every=2), tmp_path, callback=predict)
    assert np.mean(answers[0] == test.labels) > 0.9
    assert [len(call.args[1]) for call in spy.call_args_list[:4]] == [18, 18, 30, 30]
    assert "this is a first model" in caplog.text
    assert not [*tmp_path.rglob("so_far*")]


def test_the_progress_counts_the_folds_too(vit, source, tmp_path, caplog):
    with np.load(source) as arrays:
        np.savez(tmp_path / "whole.npz", x=arrays["x_train"], y=arrays["y_train"])
    caplog.set_level("INFO", "randms")
    result = train(request(vit, tmp_path / "whole.npz"), tmp_path / "run")
    assert re.findall(r"Step (\d+) of (\d+)", caplog.text)[-1] == ("6", "6")
    assert (result["num_train"], result["num_eval"], result["folds"]) == (30, 12, 5)


def test_a_partner_votes_and_is_stored_with_the_run(vit, source, tmp_path):
    (partner := tmp_path / "partner").mkdir()
    asked = request(vit, source, "finetune:quick", model__partner=write(partner, "google"))
    result = train(asked, run := tmp_path / "run")
    shutil.rmtree(partner)
    model, test = load_model(run), data.load(str(source), image_size=8).test
    assert [each.classifier.size for each in model.members] == [None, (SIDE, SIDE)]
    np.testing.assert_allclose(model.logits(test.images()), Run(run).scored().logits, atol=0.01)
    assert result["accuracy"] == 1


def test_a_partner_has_as_much_say_as_all_scales_of_the_network(vit, source):
    asked = request(vit, source, "finetune:quick", model__partner=vit, model__scales=(0.5, 1.0))
    model = initial_model(*resolve(asked))
    assert model.vote([1.0, 3.0, 10.0]) == 6


def test_an_image_is_embedded_once_whoever_asks(vit, tmp_path, monkeypatch):
    embedded, run = [], parallel.InBatches.__call__

    def spy(self, weights, read, count, size):
        embedded.append(count)
        return run(self, weights, read, count, size)

    monkeypatch.setattr(parallel.InBatches, "__call__", spy)
    source = tiny.write_data(tmp_path / "new.npz", seed=7)
    first = train(request(vit, source, "finetune:quick", data__folds=3), tmp_path / "a")
    assert sum(embedded) == 30 + 13
    embedded.clear()
    again = train(request(vit, source, "finetune:quick", data__folds=3, seed=1), tmp_path / "b")
    review(tmp_path / "a")
    resolve(request(vit, source, "finetune:quick", train__stages=None))  # It decides on tuning.
    assert not embedded
    assert again["weights_sha256"] == first["weights_sha256"]


def test_another_seed_or_subset_compiles_nothing_from_python(source, tmp_path):
    for seed, subset in itertools.product(range(2), repeat=2):
        config = tiny.config(source, seed=seed, data__per_class=4, data__subset_seed=subset)
        with compilations() as compiled:
            train_and_evaluate(config, tmp_path / f"{seed}{subset}")
        assert not (compiled and (seed or subset))
    assert len({Run(run).manifest.preprocessing.mean for run in tmp_path.glob("0?")}) == 2


def test_a_sweep_of_seeds_and_subsets_compiles_as_one_run_does(source, tmp_path):
    def count(name, *grid):
        flags = [*tiny.flags(source, data__per_class=4), f"--workdir={tmp_path / name}"]
        with compilations() as compiled:
            assert main(["sweep", *flags, "--no-images", *grid]) == 0
        return len(compiled)

    count("warm", "--grid=seed=0")
    one = count("one", "--grid=seed=0")
    assert count("nine", "--grid=seed=0,1,2", "--grid=data.subset_seed=0,1,2") == one > 0
