"""`fit`: from a data set to a model, through the stages that the settings name.

Each stage takes the model so far and gives the next. One whose own field turns it off gives the
model back as it is.
"""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from randms.train_lib import data
from randms.train_lib.config import Settings
from randms.train_lib.features import calibration, folds
from randms.train_lib.fitting import head_stages
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.fitting.job import Job, with_cost
from randms.train_lib.fitting.store import Store
from randms.train_lib.fitting.tuning import tune
from randms.train_lib.inference.model import Model
from randms.train_lib.training.programs import SHARED, Programs

logger = logging.getLogger(__name__)


def fit(
    settings: Settings,
    dataset: data.Dataset,
    store: Store | None = None,
    *,
    start: Model | None = None,
    programs: Programs = SHARED,
) -> Model:
    """The model of these resolved settings. It is the same with or without a `store`.

    Args:
      settings, dataset: As `resolve` gives them.
      store: Keeps checkpoints, metrics and each stage's result, and goes on from those it has.
      start: The `initial_model`, if the caller has loaded it already.
      programs: Holds what is compiled, for later calls.
    """
    model = start or initial_model(settings, dataset, programs)
    job = Job(settings, dataset, store or Store(), programs, start=model)
    for name in settings.train.stages:
        model = STAGES[name](model, job)
    return model


def cross_validate(model: Model, job: Job) -> Model:
    """Scores each training image by a model that went through the same stages without it."""
    if not (count := job.dataset.folds):
        return model
    # Streamed batches have one shape whatever a fold's size, and so need one compilation.
    shorter = {"train.epochs": None, "train.steps": fold_steps(job.settings, count)}
    settings = job.settings.replace(shorter | {"train.resident_mb": 0})
    train = job.dataset.train
    done: list[Mapping[str, Any]] = []

    def fit_without(held_out: np.ndarray, name: str) -> dict[str, Any]:
        if "tune" in settings.train.stages:
            logger.info("Fold %d of %d: %d steps.", len(done) + 1, count, settings.train.steps)
        rest, store = job.dataset.only_training(train.take(~held_out)), job.store.for_fold(name)
        fold = fit(settings, rest, store, start=job.start, programs=job.programs)
        cost = {"images_seen": fold.history.images_seen, "seconds": fold.history.seconds}
        logits = dataclasses.replace(fold, temperature=1.0).logits(train.take(held_out))
        return {"logits": logits, **cost}

    def answer(held_out: np.ndarray) -> np.ndarray:
        name = f"fold{len(done)}"
        done.append(job.store.kept(name, lambda: fit_without(held_out, name)))
        return done[-1]["logits"]

    dealt = folds.deal(train.labels, train.groups, count, settings.data["subset_seed"])
    history = model.history._replace(out_of_fold=folds.out_of_fold(dealt, answer))
    model = dataclasses.replace(model, history=history)
    for fold in done:
        model = with_cost(model, fold["images_seen"], fold["seconds"])
    return model


def calibrate(model: Model, job: Job) -> Model:
    """Fits the temperature to the validation images, or else to the folds. Never to a test set."""
    dataset, temperature = job.dataset, job.settings.train.temperature
    if dataset.validation:
        scored = dataset.scored("validation", model.logits(dataset.validation))
        temperature = calibration.temperature(scored, temperature)
    elif (logits := model.history.out_of_fold) is not None:
        trust = fold_share(job.settings, dataset.folds) ** 2
        temperature = calibration.temperature(dataset.scored("folds", logits), temperature, trust)
    return dataclasses.replace(model, temperature=temperature)


STAGES: dict[str, Callable[[Model, Job], Model]] = {
    "probe": head_stages.probe,
    "tune": tune,
    "refit": head_stages.refit,
    "propagate": head_stages.propagate,
    "cross_validate": cross_validate,
    "calibrate": calibrate,
}


def fold_steps(settings: Settings, count: int) -> int:
    """Folds that the run chose for itself together cost as much as it does."""
    return -(-settings.train.steps // (count if settings.data["folds"] == "auto" else 1))


def fold_share(settings: Settings, count: int) -> float:
    """A fold's share of the run's images, times its share of the run's steps."""
    is_tuned = "tune" in settings.train.stages
    of_steps = fold_steps(settings, count) / settings.train.steps if is_tuned else 1
    return round((1 - 1 / count) * of_steps, 4)
