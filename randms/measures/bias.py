"""How far an augmentation moves labels: WeMix's δ_y."""

import numpy as np
from jax import Array

from randms.core.augmentation import Augmentation
from randms.measures.samples import passes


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
        for mixed, *rows in passes(key, augment, images, labels, draws)
    ]
    return np.concatenate(distances)[: draws * len(images)].reshape(draws, -1)
