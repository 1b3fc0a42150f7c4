"""The area under the ROC curve of a model that is trained on one class, beside PatchCore's method.

python -m benchmarks.anomalies SETS

SETS is as in `suite.py`. The usual class is `solar`'s sound cells, or each of `steel`'s in turn.
PatchCore (arXiv 2106.08265) is approximated: it has timm's ResNet-50 in place of a wide one, keeps
every patch, and does not reweight its score.
"""

import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import scipy.ndimage
from sklearn.metrics import roc_auc_score

from benchmarks import records, suite
from randms.train_lib import ask, data, fit, resolve
from randms.train_lib.config import load_config
from randms.train_lib.fitting.frozen import frozen_model

USUAL = 30  # Training images.
RESNET = {"model.name": "pretrained_resnet50", "data.image_size": 224}


def ours(config: str, train: list[suite.Photo], test: list[suite.Photo]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        source = suite.write_table(Path(scratch, "usual.csv"), train=train)
        model = fit(*resolve(ask(load_config(config), {"data.source": source})))
    return model.logits(data.load_files([x.path for x in test], model.preprocessing))[:, 1]


def resnet_patches(model, photos: list[suite.Photo]) -> np.ndarray:
    """The second and third stages at the second's size, each averaged over 3×3 places."""

    @jax.jit
    def grids(weights, image):
        tapped = {}
        model.classifier.logits(weights, image[None], lambda site, x: tapped.setdefault(site, x))
        return tapped["stage2"][0], tapped["stage3"][0]

    def patches(image: np.ndarray) -> np.ndarray:
        second, third = (scipy.ndimage.uniform_filter(x, (3, 3, 1)) for x in grids(weights, image))
        third = jax.image.resize(third, (*second.shape[:2], third.shape[2]), "linear")
        both = np.dstack([second, np.reshape(third, (*second.shape, 2)).mean(-1)])
        return both.reshape(-1, both.shape[-1])

    weights, paths = jax.device_put(model.backbone.whole), [photo.path for photo in photos]
    return np.stack([*map(patches, data.load_files(paths, model.preprocessing).images())])


def patchcore(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    memory = train.reshape(-1, train.shape[-1])
    squares = np.square(memory).sum(1)
    return np.array([((squares - 2 * x @ memory.T).min(1) + (x * x).sum(1)).max() for x in test])


def main(sets: Path) -> None:
    resnet = frozen_model(ask(load_config("finetune:quick"), RESNET))
    for folder in suite.sets(sets, "solar,steel"):
        test, (photos, _) = suite.labelled(folder, "test"), suite.draw(folder, USUAL, 0)
        test, names = test[:: 1 if folder.name == "solar" else 3], {x.label for x in photos}
        theirs = resnet_patches(resnet, test)
        for usual in sorted(names - {"defective"}):
            train = [photo for photo in photos if photo.label == usual]
            found = {x: ours(x, train, test) for x in ("finetune:quick", "finetune")}
            found["patchcore"] = patchcore(resnet_patches(resnet, train), theirs)
            for name, scores in found.items():
                area = roc_auc_score([photo.label != usual for photo in test], scores)
                key = {"name": name, "set": f"{folder.name} {usual}"}
                records.add("anomalies", key | {"area": round(100 * area, 1)})
    records.print_table("anomalies", "area", rows=("name",))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
