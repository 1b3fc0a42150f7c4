"""No command writes over a file that the product did not leave there."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from randms.train_lib.commands.cli import main
from tests import tiny

STORED = Path(__file__).parents[1] / "runs" / "format_2"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))


def test_a_report_replaces_our_files_and_goes_beside_theirs():
    theirs = {"report.tex": r"\documentclass{article}", "report.md": "# My report"}
    for name, text in theirs.items():
        Path("sweep", name).write_text(text)
    for _ in range(2):
        assert main(["report", "sweep", "--no-images"]) == 0
    edited = theirs["report.csv"] = Path("sweep/report.csv").read_text() + "my note\n"
    Path("sweep/report.csv").write_text(edited)
    assert main(["report", "sweep", "--no-images"]) == 0

    assert {name: Path("sweep", name).read_text() for name in theirs} == theirs
    ours = {path.name for path in Path("sweep").glob("report.*")} - theirs.keys()
    assert ours == {"report.html", *(f"report.randms.{end}" for end in ("tex", "md", "csv"))}
    assert Path("sweep/report.html").read_bytes() != (STORED / "sweep/report.html").read_bytes()


def test_an_analysis_never_takes_their_values_for_those_of_its_picture():
    Path("run/convergence.json").write_text("{}")
    for _ in range(2):
        assert main(["analyze", "convergence", "--workdir=run"]) == 0
    assert Path("run/convergence.json").read_text() == "{}"


def test_an_analysis_goes_beside_their_files():
    Path("run/convergence.json").write_text("{}")
    Figure().savefig("run/convergence.png")
    before = Path("run/convergence.png").read_bytes()
    for _ in range(2):
        assert main(["analyze", "convergence", "--workdir=run"]) == 0
    assert Path("run/convergence.json").read_text() == "{}"
    assert Path("run/convergence.png").read_bytes() == before
    assert len([*Path("run").glob("convergence*")]) == 4


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "svg", "pdf"])
def test_a_preview_replaces_only_a_preview(suffix):
    preview = ["preview", *tiny.flags("data.npz"), "--count=2"]
    assert main([*preview, f"--out=a.{suffix}"]) == main([*preview, f"--out=a.{suffix}"]) == 0
    Figure().savefig(theirs := Path(f"plot.{suffix}"))
    before = theirs.read_bytes()
    assert (main([*preview, f"--out={theirs}"]), theirs.read_bytes()) == (2, before)


def test_a_closed_pipe_ends_a_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    process = tiny.launch("evaluate", "--workdir=run", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (process.communicate(timeout=300)[1], process.returncode) == ("", 0)
