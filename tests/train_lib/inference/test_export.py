import json
import re
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
from PIL import Image, ImageCms

from randms.train_lib import ask, data, resolve
from randms.train_lib.inference import Predictor
from randms.train_lib.runs import weight_files
from randms.train_lib.runs.folder import Run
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
    (path := tmp_path / "new_photos/boot/0.png").parent.mkdir(parents=True)
    exif = Image.Exif()
    exif[274] = 6
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, green = profile.index(b"rXYZ"), profile.index(b"gXYZ")
    profile[red], profile[green] = b"gr"  # A colour space that is far from sRGB.
    photo = Image.open(photos / "-5" / "0.jpg").resize((1200, 900))
    photo.save(path, "JPEG", exif=exif, icc_profile=bytes(profile))
    page = (ROOT / "docs" / "export.md").read_text()
    onnx, jax = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    ending = "np.save('logits.npy', logits); import sys; assert 'randms' not in sys.modules"
    program = f"{onnx}{jax * (runtime == 'jax')}{ending}"
    subprocess.run([sys.executable, "-I", "-c", program], cwd=tmp_path, check=True)
    expected = Predictor(run)(path).probabilities
    np.testing.assert_allclose(softmax(np.load(tmp_path / "logits.npy"))[0], expected, atol=1e-4)


def test_a_later_export_leaves_no_stale_file_and_takes_none_of_theirs(photo_run, command, tmp_path):
    export = "export", f"--workdir={photo_run[1]}", f"--out={tmp_path}"
    assert command(*export, "--format=onnx")[0] == command(*export)[0] == 0
    assert not (tmp_path / "model.onnx").exists()
    (tmp_path / "model.onnx").write_text("mine")
    assert (command(*export)[0], command(*export, "--format=onnx")[0]) == (0, 2)
    assert (tmp_path / "model.onnx").read_text() == "mine"


def test_the_onnx_model_stands_alone(vit, photo_run, command, tmp_path):
    photos, run, out = photo_run[0], tmp_path / "run", tmp_path / "model"
    flags = f"--config.model.weights={vit}", f"--config.data.source={photos}", f"--workdir={run}"
    assert command("train", "--config=finetune", "--config.data.image_size=16", *flags)[0] == 0
    export = "export", f"--workdir={run}", f"--out={out}", "--format=onnx", "--catch=-5:0.8"
    predictor = Predictor(run, catch=("-5", 0.8))
    board = np.indices((16, 16, 3)).sum(0).astype(np.uint8) % 2 * 255
    images = np.stack([*Run(run).dataset().train.images()[::10], board])
    expected = [*predictor.each(images)]
    for more, tolerance in [((), 1e-3), (("--int8",), 0.1)]:
        status, _, said = command(*export, *more)
        assert status == 0 and "On 30 of its images, model.onnx and the run differ" in said
        session = onnxruntime.InferenceSession(out / "model.onnx")
        logits, p, familiar = session.run(None, {"images": images})
        np.testing.assert_allclose(p, softmax(logits), atol=1e-5)
        np.testing.assert_allclose(p[:3], [x.probabilities for x in expected[:3]], atol=tolerance)
        assert familiar.tolist() == [x.familiar for x in expected] == [True, True, True, False]
        assert (b"MatMulInteger" in (out / "model.onnx").read_bytes()) == bool(more)
    about = {k: json.loads(x) for k, x in session.get_modelmeta().custom_metadata_map.items()}
    assert about["class_names"] == [*predictor.class_names]
    assert about["thresholds"] == predictor.decision._asdict()
    assert about["preprocessing"]["shape"] == [16, 16, 3]
    assert str(tmp_path.parent) not in json.dumps(about) + (out / "model.json").read_text()


def test_a_start_from_an_export_is_not_scored_on_its_images(photo_run, command, tmp_path):
    photos, run, _ = photo_run
    assert command("export", f"--workdir={run}", f"--out={tmp_path}")[0] == 0
    changes = {"model.weights": str(tmp_path), "data.source": str(photos), "data.per_class": 1}
    _, dataset = resolve(ask({}, changes))
    is_new = ~np.isin(dataset.validation.digests, Run(run).identity("train")["digests"])
    assert dataset.unseen["validation"].tolist() == is_new.tolist() != [True] * len(is_new)
