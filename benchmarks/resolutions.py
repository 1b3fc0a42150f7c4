"""Whether to choose a frozen network's resolution from the labels, or to let both vote.

python -m benchmarks.resolutions SETS [NAMES]

SETS is as in `suite.py`. These are `finetune`'s heads at 5 images per class, scored on the pool.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.special

from benchmarks import records, suite
from randms.train_lib import ask, data
from randms.train_lib.config import load_config
from randms.train_lib.features.calibration import temperature
from randms.train_lib.features.gaussian_process import Kernel, fit_head, out_of_fold
from randms.train_lib.fitting.frozen import frozen_model

DRAWS = 10


def head_and_loss(features: np.ndarray, blocks: tuple, labels: np.ndarray) -> tuple:
    """The loss is the calibrated cross-entropy of a cross-validation."""
    kernel, classes = Kernel.learn(features, blocks, labels), labels.max() + 1
    scored = out_of_fold(kernel, features, labels, np.arange(len(labels)), classes).counted
    logs = scipy.special.log_softmax(scored.logits / temperature(scored), 1)
    loss = -np.take_along_axis(logs, scored.labels[:, None], 1).mean()
    return fit_head(kernel, features, labels, classes), loss


def accuracies(model, folder: Path) -> dict[str, float]:
    photos = suite.labelled(folder, "train") + suite.pool(folder)
    images = data.load_files([photo.path for photo in photos], model.preprocessing)
    _, labels = np.unique([photo.label for photo in photos], return_inverse=True)
    features, found = [each.embed(images).features for each in model.backbones], []
    classifiers = [each.classifier for each in model.backbones]
    for seed in range(DRAWS):
        drawn, logits, losses = {*suite.draw(folder, 5, seed)[0]}, {}, {}
        own = np.array([photo in drawn for photo in photos])
        for x, classifier in zip(features, classifiers, strict=True):
            name = f"{(classifier.size or classifier.shape)[0]} px"
            head, losses[name] = head_and_loss(x[own], classifier.layout.blocks, labels[own])
            logits[name] = head(x[~own])
        logits |= {"chosen": logits[min(losses, key=losses.get)], "vote": sum(logits.values())}
        found.append([np.mean(x.argmax(1) == labels[~own]) for x in logits.values()])
    return dict(zip(logits, (100 * np.mean(found, 0)).round(2), strict=True))


def main(sets: str, only: str | None = None) -> None:
    model = frozen_model(ask(load_config("finetune")))
    for folder in suite.sets(Path(sets), only):
        if not records.has("resolutions", {"set": folder.name}):
            for name, accuracy in accuracies(model, folder).items():
                records.add("resolutions", {"name": name, "set": folder.name, "accuracy": accuracy})
    records.print_table("resolutions", "accuracy", rows=("name",))


if __name__ == "__main__":
    main(*sys.argv[1:])
