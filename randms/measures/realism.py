"""How real augmented images look to a network that has seen none."""

from collections.abc import Callable

import numpy as np
from jax import Array

from randms.core.augmentation import Augmentation
from randms.measures.samples import passes
from randms.objectives.phases import cross_entropy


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
    batches = passes(key, augment, images, labels, draws)
    losses = [cross_entropy(predict(mixed.image), mixed.label) for mixed, _, _ in batches]
    return np.concatenate(losses)[: draws * len(images)].reshape(draws, -1)
