"""`format_N/` is a run folder as version N was first written. Never regenerate one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from randms.train_lib import data, outputs
from randms.train_lib.config import load_config, resolve
from randms.train_lib.runs import manifest, metrics_log
from randms.train_lib.runs.formats import FORMAT_VERSION
from randms.train_lib.sweeps import running
from randms.train_lib.sweeps.points import Point
from randms.train_lib.training.run import train_and_evaluate
from randms.train_lib.training.trained import load_trained
from randms.train_lib.training.trainer import Scorer


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def run(request, tmp_path, monkeypatch):
    stored = Path(__file__).with_name(f"format_{request.param}")
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    return Path("run")


def test_its_model_gives_the_logits_that_it_gave(run):
    trained = load_trained(run)
    logits = Scorer(trained.classifier)(trained.weights, data.load("data.npz").test, 8)
    with np.load(run / "logits.npz") as stored:
        np.testing.assert_allclose(logits, stored["logits"], atol=1e-5)


def test_it_goes_on_from_a_checkpoint_to_the_same_end(run):
    config, lines = manifest.read(run).settings.model_dump(), metrics_log.read(run)
    assert train_and_evaluate(config, run) == outputs.read_json(run / "result.json")
    (run / "result.json").unlink()
    shutil.rmtree(run / "checkpoints" / "4")
    train_and_evaluate(config, run)
    assert metrics_log.read(run) == [pytest.approx(line, rel=1e-3) for line in lines]
    assert not list(run.glob("checkpoints/*damaged*"))


def test_settings_keep_the_folder_names_that_version_1_gave_them():
    paper = load_config("randmsaugment_table4")
    assert Point.of(paper, {}).name == "randmsaugment-e0c4feff-seed0"
    assert manifest.digest(resolve(load_config("default"))).startswith("966adb")
    assert Point.of(paper, {"train.optimizer": "muon"}).name != Point.of(paper, {}).name


def test_a_sweeps_plan_of_version_1_is_one_of_sgd(tmp_path):
    point = Point.of(load_config("default"), {})
    running.write_plan(tmp_path, [point])
    plan = outputs.read_json(tmp_path / running.FILE) | {"format_version": 1}
    del plan["points"][point.name]["train"]["optimizer"]
    outputs.write_json(tmp_path / running.FILE, plan)
    assert running.read_plan(tmp_path)[point.name].train == point.settings.train
