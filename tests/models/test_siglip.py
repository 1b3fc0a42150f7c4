"""The figures are transformers 5.27's, for the same inputs."""

import jax
import numpy as np
import pytest
from PIL import Image

from randms.models import PretrainedViT
from randms.train_lib import ZeroShotPredictor
from tests.models.stored_vits import wave

pytestmark = pytest.mark.slow

SIGLIP = "google/siglip2-base-patch16-224"


def test_both_towers_give_transformers_embeddings(hub_weights):
    hub_weights(SIGLIP)
    network, image, tapped = PretrainedViT(2, weights=SIGLIP), wave(224, 224), {}
    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), image, train=False))
    variables = network.pretrained(shapes)
    variables["params"]["head"] = {"kernel": np.zeros((768, 2), "f4"), "bias": np.zeros(2, "f4")}
    network.apply(variables, image, train=False, tap=tapped.setdefault)
    pooled = np.asarray(tapped["pooled"][0])
    expected = [0.2075, -0.3189, 0.0488, -0.8969, 0.0116, -0.0602]
    np.testing.assert_allclose(pooled[::128], expected, atol=2e-4)
    rows = network.embed_text(["This is a photo of stripes.", "Eine große Katze"])
    np.testing.assert_allclose(rows @ pooled / np.linalg.norm(pooled), [16.854, 3.0005], atol=2e-3)


def test_names_alone_label_photos(hub_weights, shared_data):
    hub_weights(SIGLIP)
    files = [sorted(shared_data.glob(f"ants_and_bees/val/{x}/*"))[0] for x in ("bees", "ants")]
    predictions = ZeroShotPredictor(["ant", "bee", "SportsCar"]).each(map(Image.open, files))
    assert [each.label for each in predictions] == ["bee", "ant"]
