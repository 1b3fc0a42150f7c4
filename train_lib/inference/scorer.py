"""Runs a classifier over any number of images, on all devices."""

from typing import Any

import jax
import numpy as np
from jax import Array, lax

from randms.train_lib import parallel
from randms.train_lib.data import Split
from randms.train_lib.inference.classifier import Classifier, Weights


class Scorer:
    """Computes the logits of every image exactly once."""

    def __init__(self, classifier: Classifier) -> None:
        def logits(weights: Weights, images: Array) -> Array:
            return lax.all_gather(classifier.logits(weights, images), parallel.AXIS, tiled=True)

        self._logits = parallel.over_devices(logits, (None, 0))

    def __call__(self, weights: Weights, images: Split | np.ndarray, batch_size: int) -> np.ndarray:
        read: Any = images.images if isinstance(images, Split) else images.__getitem__
        size = -(-batch_size // jax.device_count()) * jax.device_count()
        logits: list[Array] = []
        for start in range(0, len(images), size):
            # The last image pads the last batch, so that one program serves them all.
            rows = parallel.local_share(np.arange(start, start + size).clip(max=len(images) - 1))
            logits.append(self._logits(weights, read(rows)))
            jax.block_until_ready(logits[-2:-1])  # Keeps no more than two batches in flight.
        return np.concatenate(jax.device_get(logits))[: len(images)]
