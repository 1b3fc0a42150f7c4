"""Which unlabelled images to label next, by uncertainty herding (arXiv 2412.20644)."""

import functools
import heapq
from collections.abc import Sequence

import numpy as np

from randms.train_lib.features.gaussian_process import Kernel
from randms.train_lib.scores import margins

SKETCH = 512  # The columns that images are compared in.
CANDIDATES = 1000  # Or twice as many as are wanted.
LABELS_A_CLASS = 2  # With fewer, a model's doubts say little.


def sketch(kernel: Kernel, features: np.ndarray) -> np.ndarray:
    """Short unit vectors, whose products are about the cosines of the features."""
    short = kernel(features) @ _directions(features.shape[1])
    return short / (np.linalg.norm(short, axis=1, keepdims=True) + 1e-12)


def even_kernel(features: np.ndarray, blocks: Sequence[int]) -> Kernel:
    return Kernel.even(features[:CANDIDATES], blocks)


def select(
    pool: np.ndarray, labelled: np.ndarray, logits: np.ndarray | None, count: int
) -> np.ndarray:
    """Rows of `pool`, which is in a random order. Both it and `labelled` are `sketch`es.

    Each in turn brings the most images nearer to one that has a label, so they are typical and
    varied. Given a model's `logits` for the pool, the images that it doubts count for more.
    """
    rows, weights = np.arange(len(pool)), np.ones(len(pool), np.float32)
    if logits is not None and len(labelled) >= LABELS_A_CLASS * logits.shape[1]:
        rows = np.argsort(margins(logits), kind="stable")
        weights = np.linspace(1, 0, len(pool), endpoint=False, dtype=np.float32) ** 4
    most = max(CANDIDATES, 2 * count)
    rows, weights = rows[:most], weights[:most]
    alike = _likeness(pool[rows] @ pool[rows].T)
    covered = _likeness((pool[rows] @ labelled.T).max(1, initial=-np.inf))

    # A gain only falls as others are chosen, so a stale one that still leads once renewed is best.
    queue = [*zip((-(alike - covered).clip(0) @ weights).tolist(), range(len(rows)), strict=True)]
    heapq.heapify(queue)
    chosen: list[int] = []
    while queue and len(chosen) < count:
        _, row = heapq.heappop(queue)
        loss = -float((alike[row] - covered).clip(0) @ weights)
        if queue and loss > queue[0][0] + 1e-6:
            heapq.heappush(queue, (loss, row))
        else:
            chosen.append(row)
            covered = np.maximum(covered, alike[row])
    return rows[chosen]


def _likeness(cosines: np.ndarray) -> np.ndarray:
    return np.exp(2 * cosines - 2)  # A Gaussian kernel.


@functools.lru_cache(maxsize=2)
def _directions(columns: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((columns, SKETCH), np.float32)
