"""The stage that takes gradient steps."""

import contextlib
import dataclasses
import logging

import jax

from randms.train_lib.features.backbone import Backbone
from randms.train_lib.fitting.job import Job, with_cost
from randms.train_lib.inference.model import Model
from randms.train_lib.training.loop import Loop, Stepper
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.step import State

logger = logging.getLogger(__name__)


def tune(model: Model, job: Job) -> Model:
    """Trains from the model so far, or from the store's checkpoint. The result is the average."""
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
        backbone = Backbone(model.classifier, state.averaged | stepper.frozen)
        return dataclasses.replace(model, backbone=backbone)

    def evaluate(state: State) -> dict[str, float]:
        if not (name := dataset.watched_on):
            return {}
        scored.clear()
        latest = scored[tally.step] = averaged(state)
        logits = latest.logits(dataset.splits[name], cached=tally.step == settings.train.steps)
        found = dataset.scored(name, logits).summary()
        progress.scored(f"{name} {dataset.headline.replace('_', ' ')}", found[dataset.headline])
        return {f"{name}_{key}": found[key] for key in ("accuracy", dataset.headline, "loss")}

    with (
        contextlib.closing(Progress(tally.step, settings.train.steps)) as progress,
        store.metrics(tally.step) as log,
    ):
        state = Loop(stepper, store.checkpoints, evaluate, log, progress).run(state, tally)
    tuned = with_cost(scored.get(tally.step) or averaged(state), tally.images_seen, tally.seconds)
    return dataclasses.replace(tuned, history=tuned.history._replace(steps=tally.step))
