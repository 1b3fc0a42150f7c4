"""Starts the head as a linear probe on the starting weights' features."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from randms.core.pixels import to_uint8
from randms.train_lib import parallel
from randms.train_lib.data import Split
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.classifier import Description, Weights
from randms.train_lib.inference.probe import Probe, fit_probe
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import Scored
from randms.train_lib.training import folds
from randms.train_lib.training.trainer import Trainer

MOST_VIEWS = 2000  # Of all images together.
LEAST_A_CLASS = 5  # Images, however many classes there are.
BATCH_SIZE = 16
KEPT = "start"


class Start:
    """A run's starting weights. Their features are worked out once, for the run and its folds."""

    def __init__(self, trainer: Trainer, train: Split, views: int, run: Run | None = None) -> None:
        self._trainer, self._train, self.views, self._run = trainer, train, views, run

    @functools.cached_property
    def pretrained(self) -> Weights:
        kept = self._run.extra(KEPT) if self._run else {}
        return unflatten_dict(kept, "/") if kept else self._trainer.pretrained()

    def keep_in(self, run: Run) -> None:
        """For its folds, which come last, and must not need the hub when the run goes on."""
        run.keep_extra(KEPT, flatten_dict(self.pretrained, sep="/"))

    def check(self) -> None:
        """Refuses weights that cannot be had, and a probe that cannot be made."""
        classifier, weights = self._trainer.recipe.classifier, self.pretrained
        if self.views and not (
            weights and classifier.takes("tap") and "head" in classifier.shapes()["params"]
        ):
            raise UsageError(
                "train.probe needs starting weights, and a network whose layer `head` reads its "
                'tap "pooled". Set train.probe=0.'
            )

    def weights(self, train: Split) -> Weights:
        """For training on this part of the images. Only their labels reach the head."""
        if not self.views:
            return self.pretrained
        params = self.pretrained.get("params", {}) | {"head": self.probe(train)._asdict()}
        return self.pretrained | {"params": params}

    def probe(self, train: Split) -> Probe:
        some, features = self._features
        allowed = np.isin(some.rows, train.rows)
        return fit_probe(
            features[:, allowed], some.labels[allowed], self._trainer.recipe.num_classes
        )

    def out_of_fold(self) -> Scored:
        """A probe's answers on each training image, from a fold without it."""
        some, features = self._features
        dealt = folds.deal(some, min(5, len(np.unique(some.groups))), 0)
        parts = (dealt == fold for fold in range(dealt.max() + 1))
        logits = [self.probe(some.take(~part))(features[0, part]) for part in parts]
        return Scored(folds.gather(dealt, logits), some.labels, some.groups)

    def describe(self, images: Split | np.ndarray) -> Description:
        return self._trainer.score.describe(self._whole, images, BATCH_SIZE)

    @functools.cached_property
    def _whole(self) -> Weights:
        """With zeros for whatever is not given, which is the head."""
        shapes = flatten_dict(self._trainer.recipe.classifier.shapes())
        zeros = {path: np.zeros(like.shape, like.dtype) for path, like in shapes.items()}
        return parallel.replicate(unflatten_dict(zeros | flatten_dict(self.pretrained)))

    @functools.cached_property
    def _features(self) -> tuple[Split, np.ndarray]:
        """Of some of the images: as they are, and then after flips and crops."""
        recipe = self._trainer.recipe
        some = self._train.evenly(max(MOST_VIEWS, LEAST_A_CLASS * recipe.num_classes))
        views = [self.describe(some).features]
        for view in range(1, min(self.views, MOST_VIEWS // len(some))):
            images = recipe.crop(jax.random.key(view), jnp.asarray(some.images()))
            views.append(self.describe(np.asarray(to_uint8(images))).features)
        return some, np.stack(views)
