"""Whether images have no upright, as from a satellite or a microscope, by a network's features."""

from collections.abc import Callable

import numpy as np

from randms.train_lib.data import Split

IMAGES, A_CLASS, MOST_CLASSES = 100, 3, 100
# Of an image's lead for its own class, the share that a turn may cost: on average, with two
# standard errors added, and in the class that loses most.
MOST_LOST, MOST_LOST_IN_A_CLASS = 0.12, 0.35


def has_no_upright(train: Split, features_of: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether a quarter turn plainly leaves each image as like its classmates as it was."""
    classes, (height, width, _) = len(np.unique(train.labels)), train.pixels.shape[1:]
    if height != width or classes > MOST_CLASSES:
        return False
    some = train.evenly(max(IMAGES, A_CLASS * classes))
    others = some.labels[:, None] != some.labels
    mates = ~others & (some.groups[:, None] != some.groups)
    if not mates.any(1).all():
        return False
    both = np.stack([features_of(np.rot90(some.images(), turns, (1, 2))) for turns in (0, 1)])
    both -= both[0].mean(0)
    both /= np.linalg.norm(both, axis=2, keepdims=True) + 1e-12
    contrast = mates / mates.sum(1, keepdims=True) - others / others.sum(1, keepdims=True)
    upright, turned = (both @ both[0].T * contrast).sum(2)
    lost, lead = upright - turned, upright.mean()
    worst = max(lost[some.labels == label].mean() for label in np.unique(some.labels))
    doubt = 2 * lost.std() / np.sqrt(len(lost))
    return bool(lost.mean() + doubt < MOST_LOST * lead and worst < MOST_LOST_IN_A_CLASS * lead)
