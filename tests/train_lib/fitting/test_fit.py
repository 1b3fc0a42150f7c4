import contextlib
import itertools
from unittest.mock import Mock

import jax
import numpy as np
import pytest

from randms.train_lib import ask, fit, parallel, resolve
from randms.train_lib.commands.cli import main
from randms.train_lib.config import load_config
from randms.train_lib.features import heads
from randms.train_lib.fitting import head_stages
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.labelling import review
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny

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


@pytest.mark.parametrize(
    "length", [{"train__steps": 2}, {"train__steps": None, "train__epochs": 1}]
)
def test_the_model_and_its_folds_have_their_heads_fitted_again_alike(
    vit, source, length, monkeypatch
):
    monkeypatch.setattr(head_stages, "fit_ridge", spy := Mock(wraps=heads.fit_ridge))
    settings, dataset = resolve(request(vit, source, data__folds=2, **length))
    model = fit(settings, dataset)
    assert [len(call.args[0]) for call in spy.call_args_list] == [30, 15, 15]
    features = model.embed(dataset.train.images()).features
    expected = heads.fit_ridge(features, dataset.train.labels, np.ones(30), 3)
    np.testing.assert_allclose(model.backbone.head(features), expected(features), atol=1e-3)


def test_an_image_is_embedded_once_whoever_asks(vit, tmp_path, monkeypatch):
    embedded, run = [], parallel.InBatches.__call__

    def spy(self, weights, read, count, size):
        embedded.append(count)
        return run(self, weights, read, count, size)

    monkeypatch.setattr(parallel.InBatches, "__call__", spy)
    source = tiny.write_data(tmp_path / "new.npz", seed=7)
    first = train(request(vit, source, "finetune:quick", data__folds=3), tmp_path / "a")
    assert sum(embedded) == 4 * 30 + 13  # Four views of a training image, and one of a test image.
    embedded.clear()
    again = train(request(vit, source, "finetune:quick", data__folds=3, seed=1), tmp_path / "b")
    review(tmp_path / "a")
    resolve(request(vit, source, augment__turn=False))  # It chooses a rate from the features.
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
