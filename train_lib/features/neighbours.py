"""Distances between features."""

import numpy as np


def directions(features: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Unit vectors from `centre`, whose products are cosines."""
    offsets = features - centre
    return offsets / (np.linalg.norm(offsets, axis=-1, keepdims=True) + 1e-12)


def distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    centre = columns.mean(0)  # Far from the origin, the squares would lose their precision.
    rows, columns = rows - centre, columns - centre
    squares = np.square(rows).sum(1)[:, None] + np.square(columns).sum(1) - 2 * rows @ columns.T
    return np.sqrt(squares.clip(0))


def distances_across_groups(features: np.ndarray, groups: np.ndarray, most: int) -> np.ndarray:
    """From each image to at most so many of them. To one of its own group it is infinite."""
    some = slice(None, None, -(-len(features) // most))
    return np.where(groups[:, None] == groups[some], np.inf, distances(features, features[some]))
