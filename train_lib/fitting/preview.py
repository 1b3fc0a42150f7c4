"""The batch of any step, drawn again from the seed."""

from typing import NamedTuple

import numpy as np

from randms.core.combinators import row
from randms.train_lib import data, parallel
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.programs import SHARED


class Preview(NamedTuple):
    images: np.ndarray  # float32 in [0, 1].
    targets: np.ndarray
    drawn: list[str]  # For each image, in words.


def preview(settings: Settings, dataset: data.Dataset, step: int) -> Preview:
    """A method that uses the network, or keeps state, sees these as they are before training."""
    if not 0 <= step < settings.train.steps:
        raise UsageError(f"--step={step} is outside this run's 0 to {settings.train.steps - 1}.")
    trainer = SHARED.trainer(settings, dataset)
    recipe = trainer.recipe
    key = parallel.seed_key(settings.seed, recipe.devices)
    feed = Feed(dataset.train, settings, dataset.unlabelled, recipe.ratio, recipe.devices)
    seen = trainer.inspect(
        key, initial_model(settings, dataset).backbone.weights, step, feed.read(step)
    )

    def words(slot: int) -> str:
        method = (
            recipe.method.describe(row(seen.draws, slot)) if trainer.phase(step).augmented else ""
        )
        return "; ".join(filter(None, [recipe.crop.describe(row(seen.crop_draws, slot)), method]))

    drawn = [words(slot) for slot in range(len(seen.images))]
    return Preview(np.asarray(seen.images), np.asarray(seen.targets), drawn)
