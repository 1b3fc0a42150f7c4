import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from randms.train_lib import ImageClassifier
from randms.train_lib.commands.cli import main
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import Predictor
from randms.train_lib.labelling import review
from randms.train_lib.runs.folder import Run

pytestmark = pytest.mark.slow


@pytest.fixture
def estimator(vit):
    return ImageClassifier(overrides={"model.weights": vit, "data.image_size": 8})


@pytest.fixture(scope="module")
def arrays(source):
    with np.load(source) as stored:
        return stored["x_train"], np.array([2, 10, 1])[stored["y_train"]], stored["x_test"]


@pytest.fixture
def paths(arrays, tmp_path):
    paths = [tmp_path / f"photos/{label}/{row:02}.png" for row, label in enumerate(arrays[1])]
    for path, image in zip(paths, arrays[0], strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return paths


def test_it_makes_the_model_that_the_command_does(estimator, arrays, paths, tmp_path):
    flags = [f"--config.{path}={value}" for path, value in estimator.overrides.items()]
    flags += [f"--config.data.source={tmp_path}/photos", f"--workdir={tmp_path}/run"]
    assert main(["train", "--config=finetune:quick", *flags]) == 0
    estimator.fit(paths, arrays[1])
    assert estimator.result_["weights_sha256"] == Run(tmp_path / "run").result["weights_sha256"]
    theirs = np.array([p.probabilities for p in Predictor(tmp_path / "run").each(arrays[2])])
    assert estimator.classes_.tolist() == [1, 2, 10]  # As text, the run has 1, 10 and 2.
    np.testing.assert_allclose(estimator.predict_proba(arrays[2]), theirs[:, [0, 2, 1]], atol=1e-5)


def test_it_is_a_scikit_learn_estimator(estimator, arrays):
    x, y, new = arrays
    assert cross_val_score(estimator, x, y, cv=2).mean() > 0.9
    with pytest.raises(NotFittedError):
        clone(estimator.fit([*map(Image.fromarray, x)], y)).predict(new)
    stored = pickle.dumps(estimator)
    assert x[0].tobytes() not in stored
    np.testing.assert_array_equal(
        pickle.loads(stored).predict_proba(new), estimator.predict_proba(new)
    )
    with pytest.raises(UsageError, match="a list"):
        estimator.predict("photo.jpg")


@pytest.mark.parametrize("are_files", [True, False])
def test_what_it_saves_is_a_run_for_every_command(estimator, arrays, paths, tmp_path, are_files):
    x, y, new = arrays
    estimator.fit(paths if are_files else x, y, unlabelled=new, groups=np.arange(30) // 2)
    assert (estimator.result_["num_groups"], estimator.result_["num_unlabelled"]) == (15, 13)
    estimator.save(tmp_path / "saved")
    run = (tmp_path / "saved").rename(tmp_path / "moved")
    assert Predictor(run, details=True)(new[0]).label == str(estimator.predict(new[:1])[0])
    assert len(findings := review(run)) == 30
    assert ({f.path for f in findings} == {*map(str, paths)}) is are_files
    for command in (["train"], ["evaluate"], ["export", f"--out={tmp_path}/export"]):
        assert main([*command, f"--workdir={run}"]) == 0
    assert main(["report", str(run)]) == 0
    with pytest.raises(UsageError, match="holds a run already"):
        estimator.save(run)


def test_with_one_class_it_answers_unusual(estimator, arrays):
    images = arrays[0][arrays[1] == arrays[1][0]]
    p = estimator.fit(images, ["good"] * len(images)).predict_proba(arrays[2])
    assert estimator.classes_.tolist() == ["good", "unusual"]
    np.testing.assert_allclose(p.sum(1), 1)
    assert {*estimator.predict(arrays[2])} == {"good", "unusual"}
