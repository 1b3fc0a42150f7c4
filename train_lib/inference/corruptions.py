"""Accuracy under the common corruptions (Hendrycks and Dietterich, arXiv 1903.12261)."""

import contextlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import filters, util
from tqdm import tqdm

from randms.train_lib import data
from randms.train_lib.data.dataset import as_pillow
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.evaluation import images_to_score
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs.folder import Run

SEVERITIES = 5
MOST_IMAGES = 1000  # To corrupt ourselves.
# CIFAR-C's other four files are for validation, and are not in its mean.
PUBLISHED = (
    *("gaussian_noise", "shot_noise", "impulse_noise", "defocus_blur", "glass_blur", "motion_blur"),
    *("zoom_blur", "snow", "frost", "fog", "brightness", "contrast", "elastic_transform"),
    *("pixelate", "jpeg_compression"),
)

Batches = Iterator[tuple[str, np.ndarray, np.ndarray]]  # A corruption, its images and their labels.


def evaluate_corrupted(
    workdir: str | Path, published: str | Path | None = None, source: str | Path | None = None
) -> dict[str, Any]:
    """The accuracy at each severity of each corruption, and the mean error over them all.

    `published` is a folder of CIFAR-C's files. Without it, the run's held-out images, or those of
    `source`, get eight corruptions by scikit-image and Pillow.
    """
    run, model = Run(Path(workdir)), load_model(workdir)
    batches = _read(Path(published), run) if published else _made(_held_out(run, source))
    accuracies: dict[str, list[float]] = {}
    for name, images, labels in tqdm(batches, "Corruptions", leave=False, disable=None):
        right = model.logits(images).argmax(1) == labels
        accuracies.setdefault(name, []).append(float(right.mean()))
    error = 1 - float(np.mean([*accuracies.values()]))
    with contextlib.suppress(OSError):  # For the tables, unless the folder is read-only.
        run.keep_derived("corrupted", {"error": error, "published": bool(published)})
    return {"corruption_error": error, "published": bool(published), "accuracies": accuracies}


def _read(folder: Path, run: Run) -> Batches:
    """Each file has the test set at every severity, one after another."""
    files = [folder / f"{name}.npy" for name in ("labels", *PUBLISHED)]
    try:
        labels, *arrays = (np.load(file, "r") for file in files)
    except (OSError, ValueError) as error:
        raise UsageError(f"{folder} must hold CIFAR-C's files: {error}.") from None
    test = run.dataset().test
    if test is None or not np.array_equal(labels, np.tile(test.labels, SEVERITIES)):
        raise UsageError(f"The labels in {folder} are not those of this run's test set.")
    for name, array in zip(PUBLISHED, arrays, strict=True):
        if len(array) != len(labels):
            raise UsageError(f"{folder / name}.npy has {len(array)} images, and not {len(labels)}.")
        for images in np.split(array, SEVERITIES):
            if images.shape[1:] != run.manifest.preprocessing.shape:
                ((_, images),) = data.prepare_batches(
                    images, run.manifest.preprocessing, len(images)
                )
            yield name, images, test.labels


def _held_out(run: Run, source: str | Path | None) -> data.Split:
    if source:
        _, split, seen = images_to_score([run], str(source), run.manifest.class_names)
        return split.take(~seen)
    if (name := run.result["scored_on"]) == "folds":
        raise UsageError("The run trained on all its images. Give others to corrupt, with --data.")
    return run.dataset().held_out(name).take(run.scored().groups >= 0)


def _made(split: data.Split) -> Batches:
    split = split.take(np.sort(np.random.RandomState(0).permutation(len(split))[:MOST_IMAGES]))
    for name, (corrupt, levels) in CORRUPTIONS.items():
        for level in levels:
            random = np.random.default_rng(0)
            changed = [corrupt(image / 255, level, random) for image in split.images()]
            yield name, _bytes(np.stack(changed)), split.labels


def _bytes(x: np.ndarray) -> np.ndarray:
    return np.round(255 * x.clip(0, 1)).astype(np.uint8)


def _brighter(x: np.ndarray, by: float, _: Any) -> np.ndarray:
    value = x.max(-1, keepdims=True)  # HSV's.
    return (x + 1e-9) / (value + 1e-9) * np.minimum(value + by, 1)


def _pixelated(x: np.ndarray, share: float, _: Any) -> np.ndarray:
    image = as_pillow(_bytes(x))
    size = max(int(image.width * share), 1), max(int(image.height * share), 1)
    small = image.resize(size, Image.Resampling.BOX)
    return np.reshape(np.asarray(small.resize(image.size, Image.Resampling.NEAREST)), x.shape) / 255


def _compressed(x: np.ndarray, quality: float, _: Any) -> np.ndarray:
    as_pillow(_bytes(x)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.reshape(np.asarray(Image.open(file)), x.shape) / 255


# Of an image in [0, 1], at ImageNet-C's levels. Those of the blur are for 224 pixels.
CORRUPTIONS: dict[str, tuple[Callable[[np.ndarray, float, Any], np.ndarray], tuple[float, ...]]] = {
    "gaussian_noise": (lambda x, c, random: random.normal(x, c), (0.08, 0.12, 0.18, 0.26, 0.38)),
    "shot_noise": (lambda x, c, random: random.poisson(x * c) / c, (60, 25, 12, 5, 3)),
    "impulse_noise": (
        lambda x, c, random: util.random_noise(x, "s&p", random, amount=c),
        (0.03, 0.06, 0.09, 0.17, 0.27),
    ),
    "gaussian_blur": (
        lambda x, c, _: filters.gaussian(x, c * len(x) / 224, channel_axis=-1),
        (1, 2, 3, 4, 6),
    ),
    "brightness": (_brighter, (0.1, 0.2, 0.3, 0.4, 0.5)),
    "contrast": (lambda x, c, _: c * x + (1 - c) * x.mean((0, 1)), (0.4, 0.3, 0.2, 0.1, 0.05)),
    "pixelate": (_pixelated, (0.6, 0.5, 0.4, 0.3, 0.25)),
    "jpeg_compression": (_compressed, (25, 18, 15, 10, 7)),
}
