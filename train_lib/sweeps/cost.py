"""What a list of runs will cost, in operations and in time on this machine."""

import time
from collections.abc import Sequence

from randms.train_lib.config import Settings
from randms.train_lib.inference.classifier import build_classifier
from randms.train_lib.sweeps.points import Point
from randms.train_lib.training import loop
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.settling import settle
from randms.train_lib.training.trainer import trainer_for

TRIAL_SECONDS = 2


def flops_a_step(asked: Settings) -> int:
    """With one pass over the batch, as most methods make."""
    run, _ = settle(asked)
    classifier = build_classifier(run.settings.model, run.preprocessing, len(run.class_names))
    return training_flops_per_image(classifier) * asked.train.batch_size


def estimate(points: Sequence[Point]) -> tuple[int, float]:
    """A run's steps, and the seconds of them all.

    It times a few steps of the first point, whose run then reuses the compiled program.
    """
    run, dataset = settle(points[0].settings)
    train, trainer = (
        run.settings.train,
        trainer_for(run.settings, run.preprocessing, run.class_names),
    )
    stepper, tally = (
        loop.Stepper(trainer, run.settings, dataset.train, dataset.unlabelled),
        loop.Tally(),
    )
    pretrained, length = trainer.pretrained(), loop.steps_a_call(train)
    started = time.monotonic()
    state, _ = stepper.advance(stepper.start(pretrained), tally, min(length, train.steps))
    compiled, untimed = time.monotonic(), tally.step
    while tally.step < train.steps and time.monotonic() - compiled < TRIAL_SECONDS:
        state, _ = stepper.advance(state, tally, min(tally.step + 2 * length, train.steps))
    compiling, step = (
        compiled - started,
        (time.monotonic() - compiled) / max(tally.step - untimed, 1),
    )

    # Scoring a batch is a forward pass, about a third of a step.
    scored = len(dataset.validation or ()) / train.batch_size / 3
    steps = train.steps + scored * train.steps / (train.eval_every or train.steps)
    families = {point.family for point in points}
    return train.steps, compiling * len(families) + step * steps * len(points)
