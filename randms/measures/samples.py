"""Augmented samples of chosen examples, each mixed with a partner from the whole data set."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array

from randms.core.augmentation import Augmentation, apply_each
from randms.core.batches import Batch, Formats
from randms.core.examples import Example
from randms.core.inputs import read_labels
from randms.core.pixels import check_images

BATCH = 128


def sample(
    key: Array, augment: Augmentation, images: np.ndarray, labels: np.ndarray, rows: np.ndarray
) -> tuple[Example, np.ndarray]:
    """One sample of each of `rows`, and the rows of their partners, which are never their own."""
    draw_key, partner_key = jax.random.split(key)
    offsets = jax.random.randint(partner_key, rows.shape, 1, max(len(images), 2))
    partners = (rows + np.asarray(offsets)) % len(images)
    own, other = (Batch(images[i], labels[i].astype(np.float32)) for i in (rows, partners))
    return _apply(draw_key, augment, own, other), partners


@functools.partial(jax.jit, static_argnames="augment")
def _apply(key: Array, augment: Augmentation, own: Batch, other: Batch) -> Example:
    size, *shape = own.images.shape
    draws = jax.vmap(lambda key: augment.draw(key, tuple(shape)))(jax.random.split(key, size))
    return Example(*apply_each(augment, draws, own, other, Formats())[:2])


def passes(
    key: Array, augment: Augmentation, images: np.ndarray, labels: np.ndarray, draws: int
) -> Iterator[tuple[Example, np.ndarray, np.ndarray]]:
    """Passes over the images in order. The last batch wraps round, so all have one shape."""
    check_images(images, "NHWC")  # type: ignore[arg-type]
    images, labels = np.asarray(images), np.asarray(read_labels(labels, len(images)))
    for start in range(0, draws * len(images), BATCH):
        rows = np.arange(start, start + BATCH) % len(images)
        mixed, partners = sample(jax.random.fold_in(key, start), augment, images, labels, rows)
        yield mixed, rows, partners
