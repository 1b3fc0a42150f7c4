"""What a list of runs will cost, in operations and in time on this machine."""

import time
from collections.abc import Sequence

from randms.train_lib.config import Request
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.fitting.resolving import resolve
from randms.train_lib.sweeps.points import Point
from randms.train_lib.training import loop
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.programs import Programs

TRIAL_SECONDS = 2


def flops_a_step(request: Request, programs: Programs) -> int:
    """With one pass over the batch, as most methods make."""
    classifier = programs.classifier(*resolve(request, programs=programs))
    return training_flops_per_image(classifier) * request.train.batch_size


def estimate(points: Sequence[Point], programs: Programs) -> tuple[int, float]:
    """A run's steps, and the seconds of them all.

    It times a few steps of the first point, whose run then reuses the compiled program.
    """
    settings, dataset = resolve(points[0].settings, programs=programs)
    stepper = loop.Stepper(programs.trainer(settings, dataset), settings, dataset)
    initial = initial_model(settings, dataset, programs).backbone.weights
    train, length, started = settings.train, loop.steps_a_call(settings.train), time.monotonic()
    state, tally = stepper.start(initial)
    state, _ = stepper.advance(state, tally, min(length, train.steps))
    compiled, untimed = time.monotonic(), tally.step
    while tally.step < train.steps and time.monotonic() - compiled < TRIAL_SECONDS:
        state, _ = stepper.advance(state, tally, min(tally.step + 2 * length, train.steps))
    step = (time.monotonic() - compiled) / max(tally.step - untimed, 1)

    # Scoring a batch is a forward pass, about a third of a step.
    scored = len(dataset.validation or ()) / train.batch_size / 3
    steps = train.steps + scored * train.steps / train.eval_every
    families = {point.family for point in points}
    return train.steps, (compiled - started) * len(families) + step * steps * len(points)
