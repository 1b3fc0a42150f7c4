"""A model of one class: a memory of its images' patches, as in PatchCore (arXiv 2106.08265)."""

import numpy as np

from randms.train_lib.classifier import Weights
from randms.train_lib.features.familiar import upper_limit
from randms.train_lib.features.neighbours import distances
from randms.train_lib.summaries import oddness

MOST_IMAGES, MOST_PATCHES = 200, 4096
SHARE = 0.95  # Of new usual images, those that should pass.
SKETCH = 32  # The dimensions in which the patches are chosen.


def memorise(patches: np.ndarray, groups: np.ndarray) -> Weights:
    """From (images, patches, channels). Each image against the other groups shows the usual."""
    owners, flat = groups.repeat(patches.shape[1]), patches.reshape(-1, patches.shape[-1])
    kept = _spread_out(flat)
    usual = [
        oddness(own[None], flat[kept[owners[kept] != group]])[0]
        for own, group in zip(patches, groups, strict=True)
    ]
    threshold = upper_limit(np.array(usual), len(np.unique(groups)), SHARE)
    return {
        "patches": flat[kept],
        "threshold": np.float32(threshold),
        "scale": np.float32(np.std(usual, ddof=1) + 1e-6),
    }


def _spread_out(points: np.ndarray) -> np.ndarray:
    """Rows, each the furthest from those before it, so that rare kinds of patch are kept too."""
    if len(points) <= MOST_PATCHES:
        return np.arange(len(points))
    directions = np.random.RandomState(0).standard_normal((points.shape[1], SKETCH))
    sketch = points @ directions.astype(np.float32)
    squares = np.square(sketch).sum(1)
    chosen, nearest = [0], distances(sketch, sketch[:1])[:, 0] ** 2
    while len(chosen) < MOST_PATCHES:
        chosen.append(row := int(nearest.argmax()))
        nearest = np.minimum(nearest, squares + squares[row] - sketch @ (2 * sketch[row]))
    return np.array(chosen)
