"""`format_3/finetune` is one run with folds and a pool, as 0.3.0 left it at three moments.

The pretrained weights that it started from are gone.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from randms.train_lib import data
from randms.train_lib.commands.cli import main
from randms.train_lib.inference import Predictor
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    folder = Path(__file__).with_name("format_3") / "finetune"
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))


@pytest.mark.parametrize("moment", ["in_tuning", "in_folds"])
def test_it_goes_on_to_the_network_that_it_would_have_had(moment):
    assert main(["train", f"--workdir={moment}"]) == 0
    run, finished = Run(Path(moment)), Run(Path("finished"))
    assert [x["loss"] for x in run.lines] == pytest.approx(
        [x["loss"] for x in finished.lines], 1e-3
    )
    for path, array in finished.weights().items():
        if "head" not in path:  # A readout has taken its place.
            np.testing.assert_allclose(
                run.weights()[path], array, atol=2e-3 * (moment != "in_folds")
            )
    assert run.result["accuracy"] > finished.result["accuracy"] - 2 / 18


def test_it_predicts_and_knows_its_images():
    dataset, predictor = Run(Path("finished")).dataset(), Predictor("finished", details=True)
    answers = [*predictor.each(dataset.train.images())]
    assert all(answer.familiar for answer in answers)
    assert np.mean([int(answer.label) for answer in answers] == dataset.train.labels) > 0.85
    mirrored = data.Split.whole(data.load("data.npz", folds=2).train.images()[:, :, ::-1])
    assert data.recognise(mirrored, Run(Path("finished")).trained_on()).all()


def test_its_settings_stay_the_same_when_they_are_written_back(tmp_path):
    stored = json.loads(Path("in_tuning/config.json").read_bytes())
    stored["train"] |= {"epochs": "auto", "steps": 4}
    (path := tmp_path / "config.json").write_text(json.dumps(stored))
    (first := Manifest.read(path)).write(path)
    assert "refit" in first.settings.train.stages and Manifest.read(path).settings == first.settings
