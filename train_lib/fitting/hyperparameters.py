"""Chooses how to tune a pretrained network, from its features of a few training images."""

import functools
from collections.abc import Callable

import numpy as np

from randms.train_lib.data import Split
from randms.train_lib.features.backbone import Backbone, View
from randms.train_lib.features.neighbours import directions

IMAGES, A_CLASS, MOST_CLASSES = 100, 3, 100
# Of an image's margin for its own class, the share that a turn may cost: on average, with two
# standard errors added, and in the class that loses most.
MOST_LOST, MOST_LOST_IN_A_CLASS = 0.12, 0.35

TURNED = View("turned", lambda split: np.rot90(split.images(), 1, (1, 2)))


class FeatureStatistics:
    """It loads the backbone and embeds the images only when it is asked something."""

    def __init__(self, train: Split, load: Callable[[], Backbone]) -> None:
        self._classes, self._load = len(np.unique(train.labels)), functools.cache(load)
        self._some = train.evenly(max(IMAGES, A_CLASS * min(self._classes, MOST_CLASSES)))
        self._others = self._some.labels[:, None] != self._some.labels
        self._mates = ~self._others & (self._some.groups[:, None] != self._some.groups)

    def variety(self) -> float:
        """The share of the features' energy in which the images differ. No label enters it.

        It is low where they all look alike to the network, which then has much to learn.
        """
        energy = np.square(self._features).mean(0).sum()
        return float(self._features.var(0).sum() / (energy + 1e-12))

    def margin(self) -> float:
        """How much more like its classmates than like the others an image is, in mean cosines."""
        return float(self._margins(self._features).mean()) if self._mates.any(1).all() else 0.0

    def is_rotation_invariant(self) -> bool:
        """Whether a quarter turn plainly leaves each image as like its classmates as it was."""
        some, (height, width, _) = self._some, self._some.pixels.shape[1:]
        if height != width or self._classes > MOST_CLASSES or (usual := self.margin()) <= 0:
            return False
        turned = self._load().embed(some, TURNED).features
        lost = (self._margins(self._features) - self._margins(turned)) / usual
        worst = max(lost[some.labels == label].mean() for label in np.unique(some.labels))
        doubt = 2 * lost.std() / np.sqrt(len(lost))
        return bool(lost.mean() + doubt < MOST_LOST and worst < MOST_LOST_IN_A_CLASS)

    def _margins(self, features: np.ndarray) -> np.ndarray:
        these, plain = directions(np.stack([features, self._features]), self._features.mean(0))
        mates, others = (x / x.sum(1, keepdims=True) for x in (self._mates, self._others))
        return (these @ plain.T * (mates - others)).sum(1)

    @functools.cached_property
    def _features(self) -> np.ndarray:
        return self._load().embed(self._some).features
