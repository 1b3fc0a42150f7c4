import csv
import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from randms.train_lib.commands.cli import main
from randms.train_lib.errors import UsageError
from randms.train_lib.labelling import review, suggest
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny

pytestmark = pytest.mark.slow

COLOURS = ("red", "green", "blue")


def save(path, colour, random):
    pixels = random.integers(120, size=(8, 8, 3)) + 120 * np.eye(3, dtype=int)[colour]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).resize((32, 32), Image.BICUBIC).save(path)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A run on photos of which one is misfiled, one is filed twice and one is of no class."""
    root, random = tmp_path_factory.mktemp("project"), np.random.default_rng(0)
    for split, count in [("train", 12), ("test", 4)]:
        for colour, name in enumerate(COLOURS):
            for i in range(count):
                save(root / "photos" / split / name / f"{i}.png", colour, random)
    save(root / "photos/test/red/misfiled.png", 2, random)
    (root / "photos/train/blue/twin.png").write_bytes(
        (root / "photos/train/green/0.png").read_bytes()
    )
    board = np.indices((8, 8)).sum(0) % 2 * 255
    Image.fromarray(board.astype(np.uint8)).resize((32, 32), 0).save(
        root / "photos/train/red/board.png"
    )
    network = {"model__name": "small_cnn", "model__width": 4, "data__image_size": 8}
    config = tiny.config(root / "photos", augment__name="none", train__steps=60, **network)
    train_and_evaluate(config, root / "run")
    return root


def test_review_puts_the_doubtful_first_and_shows_them(project, capsys):
    assert main(["review", f"--workdir={project / 'run'}"]) == 0
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["path", "label", "predicted", "probability", "problem"]
    assert sorted(row[0] for row in rows) == sorted(map(str, project.glob("photos/*/*/*")))
    first = {row[0].removeprefix(f"{project}/photos/"): row for row in rows[:5]}
    assert first["test/red/misfiled.png"][1:3] == ["red", "blue"]
    assert first["train/blue/twin.png"][4] == first["train/green/0.png"][4] == "copies disagree"
    assert first["train/red/board.png"][4] in ("unlike its class", "like another class")
    shown = (project / "run/report.html").read_text().partition('id="doubts"')[2]
    assert all((name in shown) == bool(row[4]) for name, row in first.items())


def test_weights_that_learnt_a_label_do_not_judge_it(project, tmp_path):
    """The first run's folds would be retrained from scratch, and so must the second's."""
    network = {"model__name": "small_cnn", "model__weights": str(project / "run")}
    config = tiny.config(project / "photos", augment__name="none", train__steps=60, **network)
    config["model"]["width"] = 4
    config["data"]["image_size"] = 8
    train_and_evaluate(config, tmp_path)
    first, second = (
        {f.path: f.probability for f in review(run)} for run in (project / "run", tmp_path)
    )
    assert second == pytest.approx(first, abs=1e-4)


def test_suggestions_are_never_copies(project, tmp_path, capsys):
    for i in range(5):
        save(tmp_path / f"new{i}.png", i % 3, np.random.default_rng(i + 1))
    ImageOps.mirror(Image.open(project / "photos/train/red/3.png")).save(tmp_path / "labelled.png")
    Image.open(tmp_path / "new0.png").save(tmp_path / "z.png")
    assert main(["suggest", f"--workdir={project / 'run'}", "--count=5", str(tmp_path)]) == 0
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert (header[0], sorted(row[0] for row in rows)) == (
        "path",
        sorted(map(str, tmp_path.glob("new*"))),
    )
    assert Image.open(project / "run/suggestions.png").size == (5 * 192, 192)
    with pytest.raises(UsageError, match="Only 5 of those images"):
        suggest(project / "run", [tmp_path], 6)


def test_the_loop_goes_on_after_a_suggested_photo_is_labelled(project, tmp_path):
    root = shutil.copytree(project, tmp_path / "project")
    config = Run(root / "run").settings.replace({"data.source": str(root / "photos")})
    train_and_evaluate(config.model_dump(), run := root / "again")
    for i in range(4):
        save(root / f"new/{i}.png", 0, np.random.default_rng(i + 1))
    first = suggest(run, [root / "new"], 1)[0].path
    moved = shutil.copy(first, root / "photos/train/red/added.png")
    assert {s.path for s in suggest(run, [root / "new"], 3)} == {*root.glob("new/*")} - {first}
    assert main(["review", f"--workdir={run}"]) == 0
    assert [f.predicted for f in review(run) if f.path == str(moved)] == ["red"]
