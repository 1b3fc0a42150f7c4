"""How far augmented examples stray from real ones: in a network's eyes, and in their labels."""

from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax import Array

from randms.augmentation import Augmentation, Example, check_batch
from randms.losses import cross_entropy
from randms.measures.samples import sample

BATCH = 128


def realism(
    key: Array,
    augment: Augmentation,
    images: np.ndarray,
    labels: np.ndarray,
    predict: Callable[[Array], Array],
    *,
    draws: int = 1,
) -> np.ndarray:
    """The cross-entropy of `draws` samples of each image (RandMSAugment, §3.3).

    The lower their mean, the more real they look. `predict` takes float images in [0, 1] to the
    logits of a network that was trained on other images, with no augmentation.
    """
    batches = _batches(key, augment, images, labels, draws)
    losses = [cross_entropy(predict(mixed.image), mixed.label) for mixed, _, _ in batches]
    return np.concatenate(losses)[: draws * len(images)].reshape(draws, -1)


def bias(
    key: Array, augment: Augmentation, images: np.ndarray, labels: np.ndarray, *, draws: int = 1
) -> np.ndarray:
    """For `draws` samples of each image, the Euclidean distance that its label moved.

    It is measured from the nearer of the labels that were mixed. WeMix's δ_y is the maximum.
    """
    distances = [
        np.linalg.norm(
            np.take(labels, np.stack(rows), 0) - np.asarray(mixed.label)[None], axis=-1
        ).min(0)
        for mixed, *rows in _batches(key, augment, images, labels, draws)
    ]
    return np.concatenate(distances)[: draws * len(images)].reshape(draws, -1)


def _batches(
    key: Array, augment: Augmentation, images: np.ndarray, labels: np.ndarray, draws: int
) -> Iterator[tuple[Example, np.ndarray, np.ndarray]]:
    """Passes over the images in order. The last batch wraps round, so all have one shape."""
    check_batch(images, labels)  # type: ignore[arg-type]
    images, labels = np.asarray(images), np.asarray(labels)
    for start in range(0, draws * len(images), BATCH):
        rows = np.arange(start, start + BATCH) % len(images)
        mixed, partners = sample(jax.random.fold_in(key, start), augment, images, labels, rows)
        yield mixed, rows, partners
