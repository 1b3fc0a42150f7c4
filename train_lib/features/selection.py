"""Which unlabelled images to label next."""

import numpy as np

from randms.train_lib.features.neighbours import directions, distances


def cover(pool: np.ndarray, labelled: np.ndarray, p: np.ndarray, count: int) -> list[int]:
    """Rows of `pool`. Each in turn brings the most images nearer to one that has a label.

    So they lie in crowds that no label has reached. An image counts by the model's doubt of it.
    """
    pool, labelled = directions(pool, centre := pool.mean(0)), directions(labelled, centre)
    apart, nearest = distances(pool, pool) ** 2, distances(pool, labelled).min(1) ** 2
    second, first = np.sort(p, 1)[:, -2:].T
    doubt = (1 - first + second + 1e-3).astype(np.float32)
    chosen: list[int] = []
    for _ in range(count):
        gains = (nearest - apart).clip(0) @ doubt
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        nearest = np.minimum(nearest, apart[best])
    return chosen
