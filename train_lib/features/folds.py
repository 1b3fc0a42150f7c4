"""Cross-validation, in which a group of images is never on both sides."""

from collections.abc import Callable

import numpy as np

from randms.train_lib.scores import UNSCORED, Scored

NEVER = -1  # The fold of an image that is not held out.


def deal(labels: np.ndarray, groups: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Each image's fold. Groups are dealt round in a random order, a class at a time.

    A group of several classes goes with its rarest. A class's only group is never held out, since
    no model could then know the class. With one class there is nothing to score.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    groups_a_class = np.bincount(np.unique([labels, groups], axis=1)[0])
    by_rarity = np.lexsort((labels, groups_a_class[labels]))
    rarest = labels[by_rarity][np.unique(groups[by_rarity], return_index=True)[1]]
    order = np.random.RandomState(seed).permutation(len(rarest))
    order = order[np.argsort(rarest[order], kind="stable")]
    is_needed = np.isin(groups, groups[groups_a_class[labels] == 1]) | (labels == labels[0]).all()
    return np.where(is_needed, NEVER, (np.argsort(order) % most)[groups])


def scored(
    labels: np.ndarray,
    groups: np.ndarray,
    dealt: np.ndarray,
    classes: int,
    answer: Callable[[np.ndarray], np.ndarray],
) -> Scored:
    """Out of fold. `answer` gets a mask of one fold, and gives the logits of those images."""
    logits = np.zeros((len(labels), classes), np.float32)
    for fold in np.unique(dealt[dealt != NEVER]):
        logits[dealt == fold] = answer(dealt == fold)
    return Scored(logits, labels, np.where(dealt == NEVER, UNSCORED, groups))
