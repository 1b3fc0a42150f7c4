"""What a run's folder keeps, and what it must not."""

import importlib
import sys
from unittest.mock import Mock

import numpy as np
import pytest

from randms.train_lib import data
from randms.train_lib.commands.cli import main
from randms.train_lib.errors import RandmsError
from randms.train_lib.inference import Predictor
from randms.train_lib.runs import folder
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import loop
from tests import tiny
from tests.models import stored_vits

pytestmark = pytest.mark.slow

METHOD = """
import randms

from helper import ALPHA

def mine({}):
    return randms.mixup(alpha=ALPHA)
"""


def stopped(target, name, *arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(target, name, Mock(side_effect=SystemExit))
        main(["train", *arguments])


@pytest.mark.parametrize("more", [[], ["--config.train.log_every=3"]])
def test_a_run_that_was_killed_as_it_began_goes_on_with_its_own_settings(source, tmp_path, more):
    stopped(folder, "_write_arrays", *tiny.flags(source), f"--workdir={tmp_path}/a")
    assert [path.name for path in tmp_path.glob("a/[!.]*")] == ["config.json"]
    assert main(["train", f"--workdir={tmp_path}/a", *more]) == 0
    for name in "ab":  # The first command still means that run.
        assert main(["train", *tiny.flags(source), f"--workdir={tmp_path / name}"]) == 0
    assert tiny.outcome(tmp_path / "a") == tiny.outcome(tmp_path / "b")


def test_nothing_of_an_abandoned_run_is_used(vit, source, tmp_path):
    flags = ["--config=finetune", f"--config.data.source={source}", "--config.data.image_size=8"]
    flags += ["--config.data.folds=2", "--config.train.steps=2", "--config.augment.name=basic"]
    other = f"--config.model.weights={stored_vits.write(tmp_path, 'registers')}"
    for weights in (f"--config.model.weights={vit}", other):
        stopped(loop.Stepper, "advance", *flags, weights, f"--workdir={tmp_path}/a")
    assert main(["train", f"--workdir={tmp_path}/a"]) == 0
    assert main(["train", *flags, other, f"--workdir={tmp_path}/b"]) == 0
    assert tiny.outcome(tmp_path / "a") == tiny.outcome(tmp_path / "b")


def test_an_edit_that_changes_a_method_is_noticed_and_no_other(
    source, tmp_path, monkeypatch, capsys
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def sweep(alpha, options=""):
        (tmp_path / "helper.py").write_text(f"ALPHA = {alpha}")
        (tmp_path / "lab.py").write_text(METHOD.format(options))
        for name in ("lab", "helper"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        flags = [*tiny.flags(source, augment__name="lab:mine"), f"--workdir={tmp_path}/sweep"]
        return main(["sweep", *flags, "--grid=seed=0", "--no-images"]), capsys.readouterr().err

    assert sweep(1.0)[0] == 0
    status, said = sweep(1.0, "unused=0")
    assert status == 0 and "1 of 1 runs are complete" in said
    status, said = sweep(0.2)
    assert status == 2 and "lab:mine has changed" in said
    assert Predictor(*tmp_path.glob("sweep/lab*"))(np.zeros((8, 8, 3), np.uint8)).label in "012"


def test_a_run_holds_too_little_of_an_image_to_show_it(source, tmp_path):
    assert main(["train", *tiny.flags(source), f"--workdir={tmp_path}"]) == 0
    identity = Run(tmp_path).identity("train")
    assert data.recognise(data.load(str(source)).train, identity).all()
    with np.load(tmp_path / "images.npz") as stored:
        numbers = [x for x in stored.values() if x.dtype.kind != "U"]
    assert sum(x.nbytes for x in numbers) / (30 + 13) < 48


def test_damaged_weights_are_refused(source, tmp_path):
    assert main(["train", *tiny.flags(source), f"--workdir={tmp_path}"]) == 0
    content = (path := tmp_path / "weights.safetensors").read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(RandmsError, match=r"damaged.*delete result\.json"):
        Predictor(tmp_path)
