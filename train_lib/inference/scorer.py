"""Runs a classifier over any number of images, on all devices."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from randms.train_lib import parallel
from randms.train_lib.data import Split
from randms.train_lib.inference.classifier import Classifier, Description, Weights


class Scorer:
    """Passes each image through the network exactly once."""

    def __init__(self, classifier: Classifier) -> None:
        self._logits = _on_devices(classifier.logits)
        self._describe = _on_devices(classifier.describe)

    def __call__(self, weights: Weights, images: Split | np.ndarray, batch_size: int) -> np.ndarray:
        return _in_batches(self._logits, weights, images, batch_size)

    def describe(
        self, weights: Weights, images: Split | np.ndarray, batch_size: int
    ) -> Description:
        return _in_batches(self._describe, weights, images, batch_size)


def _on_devices(function: Callable[[Weights, Array], Any]) -> Callable[[Weights, np.ndarray], Any]:
    return parallel.over_devices(
        lambda weights, images: lax.all_gather(
            function(weights, images), parallel.AXIS, tiled=True
        ),
        (None, 0),
    )


def _in_batches(program: Callable[..., Any], weights: Weights, images: Any, batch_size: int) -> Any:
    read = images.images if isinstance(images, Split) else images.__getitem__
    size = -(-batch_size // jax.device_count()) * jax.device_count()
    outputs: list[Any] = []
    for start in range(0, len(images), size):
        # The last image pads the last batch, so that one program serves them all.
        rows = parallel.local_share(np.arange(start, start + size).clip(max=len(images) - 1))
        outputs.append(program(weights, read(rows)))
        outputs[-2:-1] = jax.device_get(outputs[-2:-1])  # No more than two batches are in flight.
    return jax.tree.map(lambda *xs: np.concatenate(xs)[: len(images)], *jax.device_get(outputs))
