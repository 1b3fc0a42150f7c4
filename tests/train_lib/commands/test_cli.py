import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image

from randms.catalogue import METHODS, OBJECTIVES
from randms.train_lib.commands.cli import main
from randms.train_lib.reports.grid import label_text
from tests import tiny
from tests.conftest import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("trian", "Did you mean 'train'"),
        ("--config=quikstart", "Did you mean 'quickstart'"),
        ("--config=missing.py", "does not exist"),
        ("--steps=5", "--config.a.b=value"),
        ("--config.train.steps", "needs a value"),
        ("--config.sed=1", "Did you mean 'seed'"),
        ("--config.trian.steps=1", "Did you mean 'train'"),
        ("--config.train.step=1", "Did you mean 'steps'"),
        ("--config.train.steps=0", "train.steps=0 is not valid"),
        ("--config.train.learning_rate=nan", "finite number"),
        ("--config.train.schedule=step", "'cosine', 'linear', 'fixmatch', 'randmsaugment'"),
        ("--config.train.optimizer=adam", "Did you mean 'adamw'"),
        ("--config=fast:tpu", "minute, cpu, gpu"),
        ("--config=default:big", "default:big failed"),
        ("--config=fast --config.model.members=0", "members must be at least 1"),
        ("--config.data.perclass=3", "Did you mean 'per_class'"),
        ("--config.data.per_class=101", "100"),
        ("--config.augment.name=mixpu", "Did you mean 'mixup'? Choices: none, basic"),
        ("--config.augment.name=nowhere:thing", "No module named 'nowhere'"),
        ("--config.augment.name=basic --config.augment.alpha=1", "for basic, 'alpha'"),
        ("--config.augment.alpha=-1", "alpha must be positive"),
        ("--config.augment.alpha=high", "augment.alpha='high' is not valid"),
        ("--config.augment.exclude=rotat", "rotate"),
        ("--config.objective.delta=0.1", "for plain, 'delta'"),
        ("--config.objective.name=wemix --config.objective.drop=150", "fraction of the run"),
        ("--config.objective.name=wemix --config.objective.clean_size=128", "exceeds"),
        ("--config.model.name=wrn_27_2", "10, 16, 22, 28"),
        ("--config.model.name=resnet", "resnet18"),
        ("--config.train.momentum={[]:1}", "{[]:1}"),
        ("--config.train.batch_size=1000000", "less than or equal to 32768"),
        ("--config.train.batch_size=32768 --config.data.image_size=260", "past the limit of 31764"),
        ("--config.train.steps=5 --config.train.epochs=5", "Give one"),
        ("--config.train.accumulate=3", "Use a multiple of 3"),
        ("--config.train.b2=0.9", "for muon, 'b2'"),
        ("--config.train.optimizer=optax:adam --config.train.weight_decay=1", "no `weight_decay`"),
        ("--config.model.weights=nowhere", "not a run's folder or an export"),
        ("--config.augment.before=mixup", "transforms of one image"),
        ("--config.objective.name=randms:mixup", "must return tuple"),
        ("compare --data=fashion_mini --seeds=100000000", "from 1 to 1000"),
        ("--hosts=2", "go together"),
        ("preview --step=99999", "outside this run"),
        ("preview --out=grid", ".png"),
        ("list everything", "does not take 'everything'"),
    ],
)
def test_mistakes_are_refused_before_any_work(
    arguments, words, tmp_path, monkeypatch, capsys, caplog
):
    monkeypatch.chdir(tmp_path)
    with jax.log_compiles():
        assert main(arguments.split()) == 2
    assert words in capsys.readouterr().err
    assert "Compiling" not in caplog.text
    assert not list(tmp_path.iterdir())


def test_a_config_file_trains_alone_and_its_result_is_printed_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: pytest.fail("a cluster"))
    config = tiny.config(tiny.write_data(tmp_path / "tiny.npz"))
    (tmp_path / "mine.py").write_text(f"def get_config():\n    return {config!r}\n")
    assert main(["--config=mine.py"]) == 0
    first = capsys.readouterr()
    assert "Accuracy 100.00%" in first.out
    assert "Step 12 of 12: loss" in first.err
    assert main(["train", "--config=mine.py"]) == 0
    again = capsys.readouterr()
    assert (again.out, "already complete" in again.err) == (first.out, True)


def test_preview_draws_the_asked_step(tmp_path):
    flags = tiny.flags(tiny.write_data(tmp_path / "tiny.npz"))
    for name, step in [("a", 3), ("b", 3), ("c", 4)]:
        assert main(["preview", *flags, f"--step={step}", f"--out={tmp_path / name}.png"]) == 0
    a, b, c = (Image.open(tmp_path / f"{name}.png").tobytes() for name in "abc")
    assert a == b != c


def test_a_mixed_label_in_words():
    assert label_text(np.array([0.3, 0, 0.7]), ["$a", "b", "c"]) == "c 0.70, $a 0.30"
    assert label_text(np.array([0, 1.0, 0]), ["a", "b", "c"]) == "b"


def test_list_names_everything_with_its_options(capsys):
    assert main(["list"]) == 0
    words = capsys.readouterr().out.split()
    assert {*METHODS, *OBJECTIVES, "wrn_D_K", "quickstart", "delta=0.05", "alpha=1.0"} <= set(words)


def test_help_and_a_stored_score_import_no_jax():
    run = ROOT / "tests/train_lib/runs/format_3/run"
    program = f"""
import contextlib, sys
from randms.train_lib.commands import cli, usage
for name in usage.COMMANDS:
    with contextlib.suppress(SystemExit):
        cli.main([name, "--help"])
assert "numpy" not in sys.modules
assert cli.main(["evaluate", "--workdir={run}"]) == 0 and "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True, capture_output=True)
