"""Ends the last step of a run that began with a probe, by fitting its head again."""

import functools
from typing import Any, NamedTuple

import numpy as np

from randms.train_lib.config.settings import Train
from randms.train_lib.data import Split
from randms.train_lib.inference.classifier import Weights
from randms.train_lib.inference.probe import Probe, fit_ridge
from randms.train_lib.training.propagation import propagate
from randms.train_lib.training.step import count_guesses
from randms.train_lib.training.trainer import Trainer

FEWEST_IMAGES, MOST_IMAGES = 2000, 10_000  # Of a large split or pool.
FEW_PASSES = 12  # With fewer, the head lags behind the features: by 3 points on CIFAR-100.


class Refitted(NamedTuple):
    head: Probe
    images_seen: int  # A forward pass is a third of one.
    guesses: Any = (0, 0, 0, 0)


def refit(
    trainer: Trainer, train: Train, weights: Weights, split: Split, pool: Split | None
) -> Refitted | None:
    """If there is a pool that the objective has not used, or the run chose few passes.

    It looks at so few images that it costs less than the steps did.
    """
    seen, pool = train.steps * train.batch_size, None if trainer.recipe.guesser else pool
    is_short = train.epochs == "auto" and seen < FEW_PASSES * len(split)
    if not train.probe or not (pool or is_short):
        return None
    most = int(np.clip(2 * seen, FEWEST_IMAGES, MOST_IMAGES))
    describe = functools.partial(trainer.score.describe, weights, batch_size=16)
    features = describe(own := split.evenly(most)).features
    if not pool:
        head = fit_ridge(features, own.labels, np.ones(len(own)), trainer.recipe.num_classes)
        return Refitted(head, len(own) // 3)
    pool = pool.take(np.sort(np.random.RandomState(0).permutation(len(pool))[:most]))
    found = propagate(features, own.labels, describe(pool))
    guesses = count_guesses(found.guesses, found.accepted, pool.labels)
    return Refitted(found.head, (len(own) + len(pool)) // 3, guesses)
