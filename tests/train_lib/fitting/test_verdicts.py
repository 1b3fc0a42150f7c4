"""What a run says of itself where a score is hard to give."""

import numpy as np
import pytest
from PIL import Image

from randms.train_lib.commands.cli import main
from randms.train_lib.inference import Predictor, evaluate
from randms.train_lib.labelling import review
from randms.train_lib.runs.folder import Run

pytestmark = pytest.mark.slow


@pytest.fixture
def train(vit, tmp_path, capsys):
    """Trains on noisy photos of these colours under these labels, and gives what it printed."""

    def train(colours, labels, side=8):
        random = np.random.default_rng(0)
        for i, (colour, label) in enumerate(zip(colours, labels, strict=True)):
            pixels = random.integers(120, size=(8, 8, 3)) + 120 * np.eye(3, dtype=int)[colour]
            (folder := tmp_path / "photos" / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.astype("u1")).resize((side, side), 0).save(folder / f"{i}.png")
        fields = {"model.weights": vit, "data.source": tmp_path / "photos", "data.image_size": 8}
        flags = [f"--config.{name}={value}" for name, value in fields.items()]
        assert main(["train", "--config=finetune", f"--workdir={tmp_path / 'run'}", *flags]) == 0
        return capsys.readouterr().out

    return train


def test_one_score_appears_everywhere_with_its_interval(train, tmp_path):
    said, run = train(np.arange(30) % 3, np.arange(30) % 3), Run(tmp_path / "run")
    low, high = run.result["accuracy_interval"]
    score = f"Accuracy {run.result['accuracy']:.2%} (95% interval {low:.1%} to {high:.1%})"
    assert score in said and score in (run.folder / "report.html").read_text()
    assert evaluate(run.folder)["accuracy_interval"] == [low, high]
    assert (run.result["steps"], run.result["num_train"]) == (0, 30)


def test_labels_that_mean_nothing_are_called_chance(train, tmp_path):
    said = train([0] * 30, np.arange(30) % 2, side=64)
    assert "not clearly better than chance" in said and "shrunk 8 times" in said
    predictions = Predictor(tmp_path / "run").each(tmp_path.glob("photos/*/*"))
    assert np.mean([each.probability for each in predictions]) < 0.65


def test_a_class_that_cannot_be_scored_is_named(train, tmp_path):
    assert "No image of 'bad' was scored" in train([0] * 20 + [1], ["good"] * 20 + ["bad"])
    result = Run(tmp_path / "run").result
    assert (result["balanced_accuracy"], result["headline"]) == (None, "accuracy")


def test_one_image_a_class_gives_a_model_and_no_score(train, tmp_path):
    assert "There is no score" in train([0, 1], "ab")
    assert Run(run := tmp_path / "run").result["accuracy"] is None
    assert Predictor(run)(tmp_path / "photos/b/1.png").label == "b"
    assert [finding.problem for finding in review(run)] == ["", ""]
    assert (main(["report", str(run)]), main(["evaluate", f"--workdir={run}"])) == (0, 2)


def test_one_class_alone_gives_a_model_of_what_is_unusual(train, tmp_path):
    assert "no score without unusual images" in train([0] * 30, ["good"] * 30)
    random, new = np.random.default_rng(1), tmp_path / "new"
    for i in range(40):
        pixels = random.integers(120, size=(8, 8, 3)) + np.array([120, 0, 0])
        pixels[:4, :4] = (0, 0, 255) if i % 2 else pixels[:4, :4]
        (folder := new / ["good", "stained"][i % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype("u1")).save(folder / f"{i}.png")
    found = evaluate(tmp_path / "run", new)
    assert found["class_names"] == ["good", "unusual"]
    assert found["accuracy"] > 0.85 and found["curves"]["roc_area"] > 0.95
