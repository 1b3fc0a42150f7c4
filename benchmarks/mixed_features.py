"""Whether augmented views of the training images help a head on frozen features.

python -m benchmarks.mixed_features SETS

SETS is as in `suite.py`. It is `finetune:quick`'s head at 5 images a class, scored on the pool.
"""

import sys
from pathlib import Path

import jax
import numpy as np

import randms
from benchmarks import records, suite
from randms.core.pixels import to_uint8
from randms.train_lib import ask, data
from randms.train_lib.config import load_config
from randms.train_lib.features.gaussian_process import Kernel, fit_head
from randms.train_lib.fitting.frozen import frozen_model

VIEWS, MOST_SCORED = 4, 300
METHODS = {
    "none": None,
    "preset_randaugment": randms.preset_randaugment(),
    "randmsaugment": randms.randmsaugment(),
    "randblend, unpaced": randms.chain(
        randms.both_apart(randms.preset_randaugment(probability=0.75)),
        randms.maybe(randms.mixup(alpha=1.0), 0.9),
    ),
}


def accuracy(model, folder: Path, augment) -> float:
    def read(photos: list[suite.Photo]) -> tuple[data.Split, np.ndarray]:
        names = sorted({photo.label for photo in own})
        split = data.load_files([photo.path for photo in photos], model.preprocessing)
        return split, np.array([names.index(photo.label) for photo in photos])

    own, rest = suite.draw(folder, 5, seed=0)
    (train, labels), (scored, answers) = read(own), read(rest[:MOST_SCORED])
    classes, backbone = labels.max() + 1, model.backbone
    features, targets = [backbone.embed(train).features], [np.eye(classes, dtype="f")[labels]]
    kernel = Kernel.learn(features[0], backbone.classifier.layout.blocks, labels)
    for key in jax.random.split(jax.random.key(0), VIEWS) if augment else ():
        images, mixed = augment(key, train.images(), targets[0])
        features.append(backbone.embed(data.Split.whole(np.asarray(to_uint8(images)))).features)
        targets.append(mixed / VIEWS)  # Together, the views weigh as much as the image.

    # A soft label is a row for each of its classes, whose precision is that class's share.
    rows, marked = np.nonzero(weights := np.vstack(targets))
    noise = kernel.noise * (1 / weights[rows, marked] - 1)
    head = fit_head(kernel, np.vstack(features)[rows], marked, classes, noise=noise)
    return round(100 * np.mean(head(backbone.embed(scored).features).argmax(1) == answers), 2)


def main(sets: Path) -> None:
    model = frozen_model(ask(load_config("finetune:quick")))
    for folder in suite.sets(sets):
        for name, augment in METHODS.items():
            if not records.has("mixed_features", key := {"name": name, "set": folder.name}):
                records.add("mixed_features", key | {"accuracy": accuracy(model, folder, augment)})
    records.print_table("mixed_features", "accuracy", rows=("name",))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
