"""What a list of runs will cost, in operations and in time on this machine."""

import time
from collections.abc import Sequence

import jax
import numpy as np

from randms.train_lib import data, parallel
from randms.train_lib.config import Settings
from randms.train_lib.sweeps.points import Point
from randms.train_lib.training.build import build_classifier
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.trainer import trainer_for

TRIAL_SECONDS = 2


def flops_a_step(settings: Settings, dataset: data.Dataset) -> int:
    """With one pass over the batch, as most methods make."""
    classifier = build_classifier(settings.model, dataset.preprocessing, len(dataset.class_names))
    return training_flops_per_image(classifier) * settings.train.batch_size


def estimate_seconds(points: Sequence[Point], dataset: data.Dataset) -> float:
    """Times a few steps of the first point, whose run then reuses the compiled program."""
    settings, train = points[0].settings, points[0].settings.train
    trainer = trainer_for(settings, dataset.preprocessing, len(dataset.class_names))
    feed, key = Feed(dataset.train, settings), parallel.seed_key(settings.seed)
    batches, no_signal = feed.batches(0), np.zeros(jax.local_device_count(), np.int32)
    program = trainer.program(trainer.phase(0), feed.resident, False)

    pretrained, started = trainer.pretrained(), time.monotonic()
    state = parallel.replicate(trainer.init(key, pretrained))
    times: list[float] = []
    while len(times) < 3 or (sum(times[1:]) < TRIAL_SECONDS and len(times) < train.steps):
        state, *_ = jax.block_until_ready(program(state, key, next(batches), no_signal))
        times.append(time.monotonic() - started - sum(times))
    compiling, step = times[0], float(np.mean(times[1:]))

    # Scoring a batch is a forward pass, about a third of a step.
    scored = len(dataset.validation or ()) / train.batch_size / 3
    steps = train.steps + scored * (train.steps / (train.eval_every or train.steps) + 1)
    return compiling * len({point.family for point in points}) + step * steps * len(points)
