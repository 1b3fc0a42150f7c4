"""What a pretrained network's features say about how to tune it on some images."""

import functools
from collections.abc import Callable

import numpy as np

from randms.train_lib.data import Split

IMAGES, A_CLASS, MOST_CLASSES = 100, 3, 100
# Of an image's lead for its own class, the share that a turn may cost: on average, with two
# standard errors added, and in the class that loses most.
MOST_LOST, MOST_LOST_IN_A_CLASS = 0.12, 0.35


class Judge:
    """Looks at a few images of each class, and only when it is asked."""

    def __init__(self, train: Split, features_of: Callable[[np.ndarray], np.ndarray]) -> None:
        self._classes, self._features_of = len(np.unique(train.labels)), features_of
        self._some = train.evenly(max(IMAGES, A_CLASS * min(self._classes, MOST_CLASSES)))
        self._others = self._some.labels[:, None] != self._some.labels
        self._mates = ~self._others & (self._some.groups[:, None] != self._some.groups)

    def variety(self) -> float:
        """The share of the features' energy in which the images differ. No label enters it.

        It is low where they all look alike to the network, which then has much to learn.
        """
        return float(
            self._features.var(0).sum() / (np.square(self._features).mean(0).sum() + 1e-12)
        )

    def lead(self) -> float:
        """How much more like its classmates than like the others an image is, in mean cosines."""
        return float(self._leads(self._features).mean()) if self._mates.any(1).all() else 0.0

    def has_no_upright(self) -> bool:
        """Whether a quarter turn plainly leaves each image as like its classmates as it was."""
        some, (height, width, _) = self._some, self._some.pixels.shape[1:]
        if height != width or self._classes > MOST_CLASSES or (lead := self.lead()) <= 0:
            return False
        turned = self._features_of(np.rot90(some.images(), 1, (1, 2)))
        lost = self._leads(self._features) - self._leads(turned)
        worst = max(lost[some.labels == label].mean() for label in np.unique(some.labels))
        doubt = 2 * lost.std() / np.sqrt(len(lost))
        return bool(lost.mean() + doubt < MOST_LOST * lead and worst < MOST_LOST_IN_A_CLASS * lead)

    def _leads(self, features: np.ndarray) -> np.ndarray:
        both = np.stack([features, self._features]) - self._features.mean(0)
        both /= np.linalg.norm(both, axis=2, keepdims=True) + 1e-12
        mates, others = (x / x.sum(1, keepdims=True) for x in (self._mates, self._others))
        return (both[0] @ both[1].T * (mates - others)).sum(1)

    @functools.cached_property
    def _features(self) -> np.ndarray:
        return self._features_of(self._some.images())
