import numpy as np
import pytest
from PIL import Image

from randms.train_lib import ImageClassifier, outputs
from randms.train_lib.commands.cli import main
from randms.train_lib.inference.heatmaps import SIDE, heatmap
from randms.train_lib.inference.model import load_model

pytestmark = pytest.mark.slow

SCRATCH = {"train.steps": 150, "train.batch_size": 16, "augment.name": "none"}
RECIPES = {
    "dinov2": ("finetune:quick", {}),
    "resnet": ("finetune:quick", {"model.name": "pretrained_resnet18"}),
    "small_cnn": ("default", SCRATCH | {"model.width": 8}),
    "wavelet_fan": ("default", SCRATCH | {"model.name": "wavelet_fan", "model.width": 8}),
}


def marked(photos, side):
    """Every other one has a magenta square in one of its quarters. Also gives the quarters."""
    images = np.stack([np.asarray(Image.fromarray(x).resize((side, side))) for x in photos])
    quarters = np.random.default_rng(0).integers(2, size=(len(images), 2))
    for image, (y, x) in zip(images[1::2], quarters[1::2] * side // 2 + side // 8, strict=True):
        image[y : y + side // 4, x : x + side // 4] = 255, 0, 255
    return images, quarters


@pytest.mark.parametrize("network", RECIPES)
def test_it_finds_a_planted_mark(network, photos, hub_weights, tmp_path):
    (config, changes), side = RECIPES[network], 32 if RECIPES[network][0] == "default" else 112
    if config != "default":
        hub_weights("facebook/dinov2-small" if network == "dinov2" else "timm/resnet18.a1_in1k")
    images, quarters = marked(photos, side)
    ImageClassifier(config, changes | {"data.image_size": side}).fit(
        images[:40], np.arange(40) % 2
    ).save(tmp_path / "run")
    model = load_model(tmp_path / "run")
    peaks = [divmod(heatmap(model, image, 1).argmax(), SIDE) for image in images[41::2]]
    assert np.mean((np.array(peaks) // (SIDE // 2) == quarters[41::2]).all(1)) > 0.8

    Image.fromarray(images[41]).resize((336, 224)).save(photo := tmp_path / "a.png")
    assert (
        main(["predict", f"--workdir={tmp_path / 'run'}", f"--heatmaps={tmp_path}", str(photo)])
        == 0
    )
    with Image.open(tmp_path / "a.1.png") as drawn:
        assert drawn.size == (448, 299) and outputs.is_marked(drawn.info)
