"""Cross-validation, in which a group of images is never on both sides."""

from collections.abc import Callable

import numpy as np


def deal(labels: np.ndarray, groups: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Each image's fold. Groups are dealt round in a random order, a class at a time."""
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.RandomState(seed).permutation(len(firsts))
    order = order[np.argsort(labels[firsts][order], kind="stable")]
    return (np.argsort(order) % most)[groups]


def out_of_fold(folds: np.ndarray, answer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A row for each image. `answer` gets a mask of one fold, and gives the rows of those."""
    answers = [answer(folds == fold) for fold in np.unique(folds)]
    return np.concatenate(answers)[np.argsort(np.argsort(folds, kind="stable"))]
