"""The stages that fit a new head to the embeddings, and leave the rest of the network as it is."""

import dataclasses
import functools
import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from randms.train_lib.data import Split
from randms.train_lib.features import folds, propagation
from randms.train_lib.features.backbone import PLAIN, View
from randms.train_lib.features.heads import Head, fit_logistic, fit_ridge
from randms.train_lib.fitting.job import Job, with_cost
from randms.train_lib.inference.model import Model
from randms.train_lib.training.step import PseudolabelCounts

logger = logging.getLogger(__name__)

MOST_VIEWS = 2000  # Of all images together, for the probe.
LEAST_A_CLASS = 5  # Images, however many classes there are.
MOST_SCORED = 200  # Images, so that the probe's score takes seconds.
FEWEST_IMAGES, MOST_IMAGES = 2000, 10_000  # Of a large split or pool, after tuning.

Fitted = tuple[Head, int, dict[str, float]]  # With the images that it embedded, and any metrics.


def probe(model: Model, job: Job) -> Model:
    """Logistic regression, on each image as it is and on `train.probe` - 1 flips and crops."""
    views, classes = job.settings.train.probe, len(model.class_names)

    def fitted() -> Fitted:
        some = job.dataset.train.evenly(max(MOST_VIEWS, LEAST_A_CLASS * classes))
        crops = (_crop(job, number) for number in range(1, min(views, MOST_VIEWS // len(some))))
        features = np.stack([model.backbone.embed(some, view).features for view in (PLAIN, *crops)])
        head = fit_logistic(features, some.labels, classes)
        if "tune" in job.settings.train.stages:
            _log_score(model, job, head, some, features)
        return head, len(features) * len(some), {}

    return _with_head(model, job, "probe", fitted) if views else model


def refit(model: Model, job: Job) -> Model:
    """Ridge regression on the tuned features, behind which a briefly trained head lags."""

    def fitted() -> Fitted:
        some = job.dataset.train.evenly(_affordable(model, job))
        features, classes = model.embed(some).features, len(model.class_names)
        return fit_ridge(features, some.labels, np.ones(len(some)), classes), len(some), {}

    return _with_head(model, job, "refit", fitted) if job.settings.train.refit else model


def propagate(model: Model, job: Job) -> Model:
    """Spreads the labels to `data.unlabelled`, unless the objective has learnt from that."""
    if not (pool := job.dataset.unlabelled) or job.trainer.recipe.guesser:
        return model

    def fitted() -> Fitted:
        own = job.dataset.train.evenly(most := _affordable(model, job))
        others = pool.take(np.sort(np.random.RandomState(0).permutation(len(pool))[:most]))
        labelled, unlabelled = model.embed(own).features, model.embed(others).features
        found = propagation.propagate(labelled, own.labels, unlabelled, model.backbone.head)
        counts = PseudolabelCounts.of(found.pseudolabels, found.accepted, others.labels)
        return found.head, len(own) + len(others), counts.shares()

    return _with_head(model, job, "propagate", fitted)


def _with_head(model: Model, job: Job, stage: str, fitted: Callable[[], Fitted]) -> Model:
    def compute() -> dict[str, Any]:
        started = time.monotonic()
        head, embedded, metrics = fitted()
        cost = {"images_seen": embedded // 3, "seconds": time.monotonic() - started}
        return head._asdict() | cost | metrics

    kept = dict(job.store.kept(stage, compute))
    backbone = model.backbone.with_head(Head(kept.pop("kernel"), kept.pop("bias")))
    model = with_cost(model, kept.pop("images_seen", 0), kept.pop("seconds", 0))
    metrics = {**model.history.metrics, **{name: float(value) for name, value in kept.items()}}
    history = model.history._replace(metrics=metrics)
    return dataclasses.replace(model, backbone=backbone, history=history)


def _crop(job: Job, number: int) -> View:
    crop = job.settings.augment.model_dump(include={"flip", "turn", "crop", "pad", "crop_area"})
    name = f"{job.settings.augment.name == 'none'} {crop} {number}"
    return View(name, functools.partial(job.trainer.crop, number))


def _affordable(model: Model, job: Job) -> int:
    """So few images that embedding them costs less than the steps did."""
    seen = model.history.steps * job.settings.train.batch_size
    return int(np.clip(2 * seen, FEWEST_IMAGES, MOST_IMAGES))


def _log_score(model: Model, job: Job, head: Head, some: Split, features: np.ndarray) -> None:
    """A first figure, for the user who waits for tuning."""
    dataset = job.dataset
    if name := dataset.watched_on:
        some = dataset.splits[name].take(dataset.unseen[name]).evenly(MOST_SCORED)
        logits = head(model.embed(some).features)
    elif dataset.folds and dataset.unseen["folds"].all():

        def answer(held_out: np.ndarray) -> np.ndarray:
            without = fit_logistic(features[:, ~held_out], some.labels[~held_out], len(head.bias))
            return without(features[0, held_out])

        logits = folds.out_of_fold(folds.deal(some.labels, some.groups, 5, 0), answer)
    else:
        return
    score = some.scored(logits).summary()[dataset.headline]
    logger.info(
        f"A linear probe has {dataset.headline.replace('_', ' ')} {score:.1%} on {len(some)} "
        f"{name or 'training'} images that it did not see. Tuning starts from it."
    )
