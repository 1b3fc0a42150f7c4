import numpy as np
import pytest
from PIL import Image

from randms.models import MODELS
from randms.train_lib import ImageClassifier, outputs
from randms.train_lib.commands.cli import main
from randms.train_lib.inference.heatmaps import SIDE, heatmap
from randms.train_lib.inference.model import load_model

pytestmark = pytest.mark.slow

SCRATCH = {"train.steps": 150, "train.batch_size": 16, "augment.name": "none"}
NARROW, SHALLOW = {"model.width": 8}, {"model.width": 24, "model.depth": 4}
SHORT = {"train.steps": 40, "train.batch_size": 8, "train.learning_rate": 0.01}
FROM_SCRATCH = {
    "small_cnn": NARROW,
    "wavelet_cnn": NARROW,
    "wavelet_fan": NARROW,
    "resnet18": SHORT,
    "preact_resnet18": SHORT,
    "wrn_10_1": {},
    "wrn_var_10_1": {},
    "vit_tiny": SHALLOW,
    "vit_small": SHALLOW,
}
PRETRAINED = {
    "facebook/dinov2-small": "pretrained_vit",
    "google/siglip2-base-patch16-224": "pretrained_vit",
    "timm/resnet18.a1_in1k": "pretrained_resnet18",
    "timm/resnet50.a1_in1k": "pretrained_resnet50",
}


def test_every_shipped_network_is_tried():
    tried = {name.replace("10_1", "D_K") for name in [*FROM_SCRATCH, *PRETRAINED.values()]}
    assert tried == {*MODELS}


def marked(photos, side):
    """Every other one has a magenta square in one of its quarters. Also gives the quarters."""
    images = np.stack([np.asarray(Image.fromarray(x).resize((side, side))) for x in photos])
    quarters = np.random.default_rng(0).integers(2, size=(len(images), 2))
    for image, (y, x) in zip(images[1::2], quarters[1::2] * side // 2 + side // 8, strict=True):
        image[y : y + side // 4, x : x + side // 4] = 255, 0, 255
    return images, quarters


@pytest.mark.parametrize("network", [*FROM_SCRATCH, *PRETRAINED])
def test_it_finds_a_planted_mark(network, photos, hub_weights, tmp_path):
    config, side = "default", 32
    changes = SCRATCH | {"model.name": network} | FROM_SCRATCH.get(network, {})
    if network in PRETRAINED:
        hub_weights(network)
        config, side = "finetune:quick", 112
        changes = {"model.name": PRETRAINED[network], "model.weights": network}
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
