import json
import shutil

import numpy as np
import pytest
import scipy.special
from sklearn import metrics

from randms.train_lib.inference import evaluate
from randms.train_lib.inference.measures import calibration_error, measures
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import Scored
from randms.train_lib.training.run import train_and_evaluate


def test_measures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    labels = random.choice(8, 200, p=np.arange(1, 9) / 36)
    logits = random.normal(size=(200, 8)) + np.eye(8)[labels]
    scores, predicted = (
        measures(Scored(logits, labels, np.arange(200)), tuple("abcdefgh")),
        logits.argmax(1),
    )
    expected = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "top_5_accuracy": metrics.top_k_accuracy_score(labels, logits, k=5),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "loss": metrics.log_loss(labels, scipy.special.softmax(logits, axis=1)),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["confusion_matrix"] == metrics.confusion_matrix(labels, predicted).tolist()
    precision, recall, _, images = metrics.precision_recall_fscore_support(labels, predicted)
    found = [[row[name] for row in scores["classes"]] for name in ("precision", "recall", "images")]
    np.testing.assert_allclose(found, [precision, recall, images])


def test_two_classes_get_scikit_learns_curves_and_no_top_5():
    labels = (np.arange(90) % 3 > 0).astype(int)
    lead = (np.random.default_rng(0).normal(size=90) - labels).round(1)  # With ties.
    scores = measures(Scored(np.column_stack([lead, 0 * lead]), labels, np.arange(90)), ("a", "b"))
    curves, is_rare = scores["curves"], labels == 0
    assert (curves["positive"], scores["top_5_accuracy"]) == ("a", None)
    assert curves["roc_area"] == pytest.approx(metrics.roc_auc_score(is_rare, lead))
    expected = metrics.average_precision_score(is_rare, lead)
    assert curves["average_precision"] == pytest.approx(expected)
    expected = metrics.roc_curve(is_rare, lead, drop_intermediate=False)[:2]
    np.testing.assert_allclose([curves["false_alarms"], curves["recall"]], expected)


def test_two_runs_are_compared_on_what_neither_trained_on(photo_run, command, tmp_path):
    photos, run, _ = photo_run
    swapped = shutil.copytree(photos, tmp_path / "swapped")
    for old, new in [("-5", "other"), ("=1+1", "-5"), ("other", "=1+1")]:
        (swapped / old).rename(swapped / new)
    other = Run(run).settings.replace({"data.source": str(swapped), "data.per_class": 2})
    train_and_evaluate(other.model_dump(), tmp_path / "other")
    arguments = "evaluate", f"--workdir={run}", f"--against={tmp_path / 'other'}"
    found = json.loads(command(*arguments, "--json")[1])
    held_out, taught = Run(run).identity("validation"), Run(tmp_path / "other").identity("train")
    assert found["num_eval"] == np.sum(~np.isin(held_out["digests"], taught["digests"]))
    assert found["difference"] == pytest.approx(found["accuracy"] - found["other_accuracy"])
    assert found["difference"] == pytest.approx(len(found["changed"]) / found["num_eval"])
    assert command(*arguments)[1].count("now right") == len(found["changed"]) > 0


def test_the_interval_is_wilsons():
    scores = measures(
        Scored(np.tile([1.0, 0.0], (50, 1)), np.array([0] * 45 + [1] * 5), np.arange(50)),
        ("a", "b"),
    )
    z = 1.959964
    centre, half = 45 + z**2 / 2, z * np.sqrt(45 * 5 / 50 + z**2 / 4)
    expected = np.array([centre - half, centre + half]) / (50 + z**2)
    np.testing.assert_allclose(scores["accuracy_interval"], expected, atol=1e-6)


def test_too_much_and_too_little_confidence_do_not_cancel():
    confidence, right = np.array([0.9, 0.9, 0.55, 0.55, 1.0]), np.array([1, 0, 1, 1, 1], bool)
    assert calibration_error(confidence, right) == pytest.approx((2 * 0.4 + 2 * 0.45) / 5)


def test_the_command_repeats_the_runs_own_score(photo_run, command):
    _, run, result = photo_run
    scores = json.loads(command("evaluate", f"--workdir={run}", "--json")[1])
    for name in "accuracy", "loss", "num_eval", "scored_on":
        assert scores[name] == result[name]
    status, out, _ = command("evaluate", f"--workdir={run}")
    assert status == 0
    assert "100.00% (95% interval 61.0% to 100.0%)" in out
    assert out.splitlines()[-2].split() == ["1", "=1+1", "0", "2", "0"]


def test_other_data_is_matched_by_class_name(photo_run, command, tmp_path):
    photos, run, _ = photo_run
    (tmp_path / "bée, big").mkdir()
    held_out = Run(run).identity("validation")["names"]
    for i, name in enumerate(held_out[[4, 5, 0]]):
        shutil.copy(photos / name, tmp_path / "bée, big" / f"{i}.jpg")
    assert evaluate(run, tmp_path)["confusion_matrix"] == [[0, 0, 0], [0, 0, 0], [1, 0, 2]]
    shutil.copytree(photos / "-5", tmp_path / "dog")
    status, _, err = command("evaluate", f"--workdir={run}", f"--data={tmp_path}")
    assert status == 2
    assert "the model lacks: 'dog'" in err


def test_training_images_are_known_by_their_content(photo_run, command, tmp_path):
    photos, run, _ = photo_run
    for number, photo in enumerate(photos.glob("*/*")):
        (tmp_path / photo.parent.name).mkdir(exist_ok=True)
        shutil.copy(photo, tmp_path / photo.parent.name / f"renamed {number}.jpg")
    found, own = evaluate(run, tmp_path), evaluate(run)
    assert (found["num_eval"], found["num_left_out"]) == (6, 24)
    assert found["loss"] == pytest.approx(own["loss"], rel=1e-4)
    assert (
        "24 more are left out" in command("evaluate", f"--workdir={run}", f"--data={tmp_path}")[1]
    )
    for name in Run(run).identity("validation")["names"]:
        next(
            f for f in tmp_path.glob("*/*") if f.read_bytes() == (photos / name).read_bytes()
        ).unlink()
    status, _, err = command("evaluate", f"--workdir={run}", f"--data={tmp_path}")
    assert (status, "trained on all 24 images" in err) == (2, True)
