"""Distances between features."""

import numpy as np


def directions(features: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Unit vectors from `centre`, whose products are cosines."""
    offsets = features - centre
    return offsets / (np.linalg.norm(offsets, axis=-1, keepdims=True) + 1e-12)


def distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    from sklearn.metrics import euclidean_distances  # Slow to import.

    return euclidean_distances(rows, columns)


def distances_across_groups(features: np.ndarray, groups: np.ndarray, most: int) -> np.ndarray:
    """From each image to at most so many of them. To one of its own group it is infinite."""
    some = slice(None, None, -(-len(features) // most))
    return np.where(groups[:, None] == groups[some], np.inf, distances(features, features[some]))
