import json
import re
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from randms.train_lib import data
from randms.train_lib.inference import Predictor
from randms.train_lib.runs import weight_files
from randms.train_lib.scores import softmax
from tests.conftest import ROOT

STANDALONE = """
import pathlib, sys
import jax, numpy as np

model = jax.export.deserialize(bytearray(pathlib.Path("model/model.jaxexport").read_bytes()))
images = np.load("images.npy")
np.save("logits.npy", np.concatenate([model.call(images[:1]), model.call(images[1:])]))
assert {"cpu", "cuda", "tpu"} <= set(model.platforms)
assert not {"randms", "flax"} & set(sys.modules)
"""


def test_an_export_gives_the_runs_logits_without_this_package(photo_run, command, tmp_path):
    photos, run, result = photo_run
    for _ in ("new", "over an earlier export"):
        assert command("export", f"--workdir={run}", f"--out={tmp_path}/model")[0] == 0
    dataset = data.load(str(photos), image_size=8)
    np.save(tmp_path / "images.npy", dataset.validation.images())
    subprocess.run([sys.executable, "-I", "-c", STANDALONE], cwd=tmp_path, check=True)
    with np.load(run / "logits.npz") as stored:
        np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), stored["logits"], atol=1e-5)

    weights = safetensors.numpy.load_file(tmp_path / "model/model.safetensors")
    assert weight_files.sha256(weights) == result["weights_sha256"]
    description = json.loads((tmp_path / "model/model.json").read_bytes())
    assert description["class_names"] == ["-5", "=1+1", "bée, big"]
    assert description["preprocessing"]["shape"] == [8, 8, 3]
    assert tuple(description["preprocessing"]["std"]) == dataset.preprocessing.std


def test_other_files_are_never_overwritten(photo_run, command, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    for out in tmp_path, tmp_path / "model.json", photo_run[1]:
        status, _, err = command("export", f"--workdir={photo_run[1]}", f"--out={out}")
        assert (status, "is not an export" in err) == (2, True)
    assert (tmp_path / "model.json").read_text() == "{}"


@pytest.mark.parametrize("runtime", ["onnxruntime", "jax"])
def test_the_docs_programs_prepare_a_photo_as_training_did(photo_run, command, tmp_path, runtime):
    photos, run, _ = photo_run
    assert command("export", "--format=onnx", f"--workdir={run}", f"--out={tmp_path}/model")[0] == 0
    (tmp_path / "new_photos").mkdir()
    exif = Image.Exif()
    exif[274] = 6
    Image.open(photos / "-5" / "0.jpg").save(tmp_path / "new_photos/1.png", exif=exif)
    page = (ROOT / "docs" / "photos.md").read_text().partition("## Export")[2]
    onnx, jax = re.findall(r"```python\n(.*?)```", page.replace("1.jpg", "1.png"), re.DOTALL)
    ending = "np.save('logits.npy', logits); import sys; assert 'randms' not in sys.modules"
    program = f"{onnx}{jax * (runtime == 'jax')}{ending}"
    subprocess.run([sys.executable, "-I", "-c", program], cwd=tmp_path, check=True)
    expected = Predictor(run)(tmp_path / "new_photos/1.png").probabilities
    np.testing.assert_allclose(softmax(np.load(tmp_path / "logits.npy"))[0], expected, atol=1e-4)


def test_a_later_export_leaves_no_stale_file_and_takes_none_of_theirs(photo_run, command, tmp_path):
    export = "export", f"--workdir={photo_run[1]}", f"--out={tmp_path}"
    assert command(*export, "--format=onnx")[0] == command(*export)[0] == 0
    assert not (tmp_path / "model.onnx").exists()
    (tmp_path / "model.onnx").write_text("mine")
    assert (command(*export)[0], command(*export, "--format=onnx")[0]) == (0, 2)
    assert (tmp_path / "model.onnx").read_text() == "mine"
