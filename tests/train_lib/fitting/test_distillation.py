import json
import shutil

import numpy as np
import pytest

from randms.train_lib import ask, resolve
from randms.train_lib.commands.cli import main
from randms.train_lib.config import load_config
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting import distillation
from randms.train_lib.fitting.job import Job
from randms.train_lib.fitting.store import Store
from randms.train_lib.inference import Predictor
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.run import train_and_evaluate
from tests import tiny

pytestmark = pytest.mark.slow

STUDENT = {"model.name": "tests.tiny:Linear", "data.image_size": 8, "train.teacher_views": 0}
STUDENT |= {"train.steps": 30, "train.batch_size": 8, "augment.name": "mixup"}


@pytest.fixture(scope="module")
def taught(source, tmp_path_factory):
    """The fields that name a teacher and a pool."""
    folder = tmp_path_factory.mktemp("teacher")
    train_and_evaluate(tiny.config(source, train__steps=40), folder / "run")
    pool = tiny.write_data(folder / "pool.npz", train=90, test=30, seed=1)
    return {"train.teacher": str(folder / "run"), "data.unlabelled": str(pool)}


def train(folder, fields):
    flags = (f"--config.{path}={value}" for path, value in (STUDENT | fields).items())
    assert main(["train", "--config=distil", *flags, f"--workdir={folder}", "--no-images"]) == 0
    return Run(folder).result


def test_each_target_is_the_teachers_answer_for_that_very_image(taught):
    fields = STUDENT | taught | {"train.teacher_views": 70}
    settings, dataset = resolve(ask(load_config("distil"), fields))
    lessons = distillation.student_data(Job(settings, dataset, Store(), None, None, None)).dataset
    assert len(lessons.train) == 30 + 120 + 70
    np.testing.assert_array_equal(lessons.targets[:30], np.eye(3)[dataset.train.labels])
    answers = Predictor(taught["train.teacher"]).each(lessons.train.images()[30:])
    np.testing.assert_allclose(lessons.targets[30:], [x.probabilities for x in answers], atol=1e-5)
    plain = {image.tobytes() for image in lessons.train.images()[:150]}
    assert not plain & {image.tobytes() for image in lessons.train.images()[150:]}


@pytest.mark.parametrize("resident_mb", [0, 1])
def test_a_student_is_scored_on_its_teachers_test_and_outlives_it(taught, tmp_path, resident_mb):
    teacher = shutil.copytree(taught["train.teacher"], tmp_path / "teacher")
    fields = taught | {"train.teacher": teacher, "train.resident_mb": resident_mb}
    result = train(run := tmp_path / "student", fields)
    assert (result["scored_on"], result["num_eval"], result["accuracy"]) == ("test", 13, 1)
    (run / "result.json").unlink()
    assert main(["train", f"--workdir={run}"]) == 0
    assert Run(run).result["weights_sha256"] == result["weights_sha256"]
    shutil.rmtree(teacher)
    assert Predictor(run)(np.full((8, 8, 3), [70, 170, 70], np.uint8)).label == "1"


def test_labels_that_the_teacher_learnt_give_no_score(taught, source, tmp_path, capsys):
    with np.load(source) as arrays:
        np.savez(unsplit := tmp_path / "all.npz", x=arrays["x_train"], y=arrays["y_train"])
    train_and_evaluate(tiny.config(unsplit, data__folds=2), tmp_path / "teacher")
    result = train(tmp_path / "student", taught | {"train.teacher": tmp_path / "teacher"})
    assert (result["accuracy"], result["num_agreement"]) == (None, 12)
    assert result["teacher_agreement"] > 0.8
    assert "agrees with its teacher" in "".join(capsys.readouterr())
    json.dumps(result, allow_nan=False)


def test_an_unsure_teacher_teaches_as_much_as_a_sure_one(taught, source, tmp_path):
    train_and_evaluate(tiny.config(source, train__steps=40, train__temperature=50), tmp_path)
    sure, unsure = (
        resolve(ask(load_config("distil"), STUDENT | taught | changes))
        for changes in ({}, {"train.teacher": str(tmp_path)})
    )
    first, second = (
        distillation.student_data(Job(*x, Store(), None, None, None)) for x in (sure, unsure)
    )
    np.testing.assert_allclose(first.dataset.targets, second.dataset.targets, atol=1e-5)
    assert unsure[0].train.temperature == 50


def test_what_a_student_lacks_is_named(taught, tmp_path):
    np.savez(
        two := tmp_path / "two.npz",
        x=np.arange(20, dtype="u1").repeat(64).reshape(20, 8, 8),
        y=np.arange(20) % 2,
    )
    for changes, message in [
        ({"data.unlabelled": taught["data.unlabelled"]}, "Name a finished run"),
        ({"train.teacher": taught["train.teacher"]}, "needs data.unlabelled"),
        (taught | {"train.teacher": str(tmp_path)}, "not a run folder"),
        (taught | {"data.source": str(two)}, "must be the same"),
    ]:
        with pytest.raises(UsageError, match=message):
            resolve(ask(load_config("distil"), STUDENT | changes))
