"""The stage that takes gradient steps."""

import dataclasses
import logging

import jax

from randms.train_lib.fitting import distillation
from randms.train_lib.fitting.job import Job, with_cost
from randms.train_lib.inference.model import Model
from randms.train_lib.training.loop import Loop, Stepper
from randms.train_lib.training.step import State

logger = logging.getLogger(__name__)


def tune(model: Model, job: Job) -> Model:
    """Trains from the model so far, or from the store's checkpoint. The result is the average."""
    if not job.settings.train.teacher:
        return _trained(model, job)
    taught = distillation.student_data(job)
    student = with_cost(_trained(model, job._replace(dataset=taught.dataset)), 0, taught.seconds)
    history = student.history._replace(metrics=taught.agreement(student))
    return dataclasses.replace(student, history=history)


def _trained(model: Model, job: Job) -> Model:
    settings, dataset, store = job.settings, job.dataset, job.store
    stepper = Stepper(job.trainer, settings, dataset)
    state, tally = stepper.start(model.backbone.weights, store.checkpoints)
    if store.run:
        logger.info(
            f"Training {settings.model.name} with {settings.augment.name} and the "
            f"{settings.objective.name} objective, on {stepper.devices * jax.process_count()} "
            f"{jax.default_backend()} device(s), in {store.run.folder}."
        )
        if stepper.devices < jax.local_device_count():
            logger.warning(
                f"A batch of {settings.train.batch_size} does not divide among all "
                f"{jax.device_count()} devices, so the others only score."
            )
    scored: dict[int, Model] = {}  # The last one remembers its logits, for the final score.

    def averaged(state: State) -> Model:
        return model.with_weights(state.averaged | stepper.frozen)

    def evaluate(state: State) -> dict[str, float]:
        if not (name := dataset.watched_on):
            return {}
        scored.clear()
        latest = scored[tally.step] = averaged(state)
        logits = latest.logits(dataset.splits[name], cached=tally.step == settings.train.steps)
        found = dataset.scored(name, logits).summary()
        headline = dataset.headline(name)
        if "refit" not in settings.train.stages:  # Otherwise it is not yet the model's score.
            job.progress.scored(f"{name} {headline.replace('_', ' ')}", found[headline])
        return {f"{name}_{key}": found[key] for key in ("accuracy", headline, "loss")}

    with store.metrics(tally.step) as log:
        state = Loop(stepper, store.checkpoints, evaluate, log, job.progress).run(state, tally)
    tuned = with_cost(scored.get(tally.step) or averaged(state), tally.images_seen, tally.seconds)
    return dataclasses.replace(tuned, history=tuned.history._replace(steps=tally.step))
