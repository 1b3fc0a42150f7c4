"""`format_N/` is a run and a sweep as version N first wrote them. Never regenerate one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from randms.train_lib import data
from randms.train_lib.commands.cli import main
from randms.train_lib.inference import evaluate
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.formats import FORMAT_VERSION
from randms.train_lib.runs.plan import read_runs
from randms.train_lib.training.run import train_and_evaluate

pytestmark = pytest.mark.slow


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), autouse=True)
def stored(request, tmp_path, monkeypatch):
    folder = Path(__file__).with_name(f"format_{request.param}")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))


def cut_short(run):
    (run.folder / "result.json").unlink()
    shutil.rmtree(run.folder / "checkpoints" / "4")


def assert_same_lines(run, lines):
    assert Run(run.folder).lines == [pytest.approx(line, rel=1e-3) for line in lines]
    assert not list(run.folder.glob("checkpoints/*damaged*"))


def test_its_model_gives_the_logits_that_it_gave():
    run = Run(Path("run"))
    logits = load_model("run").logits(data.load("data.npz").test)
    np.testing.assert_allclose(logits, run.scored().logits, atol=1e-5)
    for source in (None, "data.npz"):
        assert evaluate("run", source)["loss"] == pytest.approx(run.result["loss"], rel=1e-4)


def test_it_goes_on_from_a_checkpoint_to_the_same_end(monkeypatch):
    run = Run(Path("run").absolute())
    lines = run.lines
    assert train_and_evaluate(run.settings.model_dump(), "run") == run.result
    cut_short(run)
    monkeypatch.chdir("/")
    assert main(["train", f"--workdir={run.folder}"]) == 0
    assert_same_lines(run, lines)


def test_its_sweep_goes_on_by_the_same_command_and_trains_nothing_again(capsys):
    cutout, mixup = read_runs(Path("sweep"))
    lines, files = cutout.lines, sorted(Path("sweep").glob("[!.]*"))
    cut_short(cutout)  # Its fill is the data's mean.
    mixup.folder.rename(renamed := mixup.folder.with_name("any-name"))
    arguments = Path("sweep.args").read_text().split()
    assert main(["sweep", *arguments, "--workdir=sweep", "--no-images"]) == 0
    assert "1 of 2 runs are complete" in capsys.readouterr().err
    assert_same_lines(cutout, lines)
    assert set(Path("sweep").glob("[!.]*")) == {*files, renamed} - {mixup.folder}


def test_more_seeds_of_its_sweep_join_the_same_row(capsys):
    arguments = [*Path("sweep.args").read_text().split()[:-1], "augment.name=mixup"]
    assert main(["sweep", *arguments, "--grid=seed=0,1", "--workdir=sweep", "--no-images"]) == 0
    assert "(2 seeds)" in capsys.readouterr().out
    runs = [run for run in read_runs(Path("sweep")) if run.settings.augment.name == "mixup"]
    assert runs[0].fields | {"seed": 1} == runs[1].fields
