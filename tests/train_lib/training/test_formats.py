"""`format_1/` is a run folder as the first release wrote it. Never regenerate it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from randms.train_lib import data, folders
from randms.train_lib.training import manifest, metrics_log
from randms.train_lib.training.run import train_and_evaluate
from randms.train_lib.training.trained import load_trained
from randms.train_lib.training.trainer import Scorer


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "copy"))
    return Path("run")


def test_its_model_gives_the_logits_that_it_gave(run):
    trained = load_trained(run)
    logits = Scorer(trained.classifier)(trained.weights, data.load("data.npz").test, 8)
    with np.load(run / "logits.npz") as stored:
        np.testing.assert_allclose(logits, stored["logits"], atol=1e-5)


def test_it_goes_on_from_a_checkpoint_to_the_same_end(run):
    config, lines = manifest.read(run).settings.model_dump(), metrics_log.read(run)
    assert train_and_evaluate(config, run) == folders.read_json(run / "result.json")
    (run / "result.json").unlink()
    shutil.rmtree(run / "checkpoints" / "4")
    train_and_evaluate(config, run)
    assert metrics_log.read(run) == [pytest.approx(line, rel=1e-3) for line in lines]
    assert not list(run.glob("checkpoints/*damaged*"))
