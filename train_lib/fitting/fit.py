"""`fit`: from a data set to a model, through the stages that the settings name.

Each stage takes the model so far and gives the next. One whose own field turns it off gives the
model back as it is.
"""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from randms.train_lib import data, scores
from randms.train_lib.config import Settings
from randms.train_lib.features import calibration, folds
from randms.train_lib.fitting import head_stages
from randms.train_lib.fitting.hyperparameters import frozen_temperature
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.fitting.job import Job, with_cost
from randms.train_lib.fitting.store import Store
from randms.train_lib.fitting.tuning import tune
from randms.train_lib.inference.model import Model
from randms.train_lib.training.programs import SHARED, Programs
from randms.train_lib.training.progress import Progress

logger = logging.getLogger(__name__)

ENOUGH = 1000  # Scored images.
# A tuned fold takes as long as the model, since a shorter one would score far lower.
TUNED_FOLDS, MOST_TUNED, ENOUGH_IF_TUNED = 5, 2, 50
# Tuned on so few classes, a network is as sure of new images as of those that it has memorised.
FEW_CLASSES = 3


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
    dealt = _fold_of_each(settings, _folds_to_calibrate_on(settings, dataset) or dataset)
    trainings = 1 + len({*dealt.tolist()} - {folds.NEVER})
    with contextlib.closing(Progress(trainings * settings.train.steps)) as progress:
        return _through_stages(Job(settings, dataset, store or Store(), programs, model, progress))


def _through_stages(job: Job) -> Model:
    model = job.start
    for name in job.settings.train.stages:
        model = STAGES[name](model, job)
    return model


def cross_validate(model: Model, job: Job) -> Model:
    """Scores training images by models that went through the same stages without them."""
    if not job.dataset.folds:
        return model
    # Streamed batches have one shape whatever a fold's size, and so need one compilation.
    stages = [name for name in job.settings.train.stages if name != "calibrate"]
    settings = job.settings.replace({"train.resident_mb": 0, "train.stages": stages})
    train, dealt = job.dataset.train, _fold_of_each(job.settings, job.dataset)
    done: list[Mapping[str, Any]] = []

    def fit_without(held_out: np.ndarray, name: str) -> dict[str, Any]:
        if "tune" in stages:
            logger.info("To check it, training again without %d of the images.", held_out.sum())
        job.progress.before = model.history.steps + len(done) * settings.train.steps
        rest, store = job.dataset.only_training(train.take(~held_out)), job.store.for_fold(name)
        fold = _through_stages(job._replace(settings=settings, dataset=rest, store=store))
        cost = {"images_seen": fold.history.images_seen, "seconds": fold.history.seconds}
        return {"logits": fold.logits(train.take(held_out)), **cost}

    def answer(held_out: np.ndarray) -> np.ndarray:
        name = f"fold{dealt[held_out][0]}"
        done.append(job.store.kept(name, lambda: fit_without(held_out, name)))
        return done[-1]["logits"]

    scored = folds.scored(train.labels, train.groups, dealt, len(model.class_names), answer)
    is_seen = ~job.dataset.unseen["folds"] & (dealt != folds.NEVER)  # By an earlier run.
    scored = scored._replace(groups=np.where(is_seen, scores.SEEN, scored.groups))
    model = dataclasses.replace(model, history=model.history._replace(out_of_fold=scored))
    for fold in done:
        model = with_cost(model, fold["images_seen"], fold["seconds"])
    return model


def calibrate(model: Model, job: Job) -> Model:
    """Fits the temperature to the validation images, or else to the folds. Never to a test set."""
    settings, dataset, scored = job.settings, job.dataset, model.history.out_of_fold
    if dataset.validation:
        scored = dataset.scored("validation", model.logits(dataset.validation))
    elif folded := _folds_to_calibrate_on(settings, dataset):
        folded_job = job._replace(settings=settings.replace({"data.folds": "auto"}), dataset=folded)
        history = cross_validate(model, folded_job).history
        scored = history.out_of_fold
        model = dataclasses.replace(model, history=history._replace(out_of_fold=None))
    temperature = settings.train.temperature
    if scored is None or not len(scored.counted.labels):
        if "refit" in settings.train.stages:  # Tuning makes it sure of what it has only memorised.
            temperature = max(temperature, frozen_temperature(job.start.backbone, dataset.train))
        return dataclasses.replace(model, temperature=temperature)
    if not dataset.is_one_class:
        temperature = calibration.temperature(scored)
    history = model.history._replace(
        calibration=scored._replace(logits=scored.logits / temperature)
    )
    return dataclasses.replace(model, temperature=temperature, history=history)


STAGES: dict[str, Callable[[Model, Job], Model]] = {
    "readout": head_stages.readout,
    "probe": head_stages.probe,
    "tune": tune,
    "refit": head_stages.refit,
    "propagate": head_stages.propagate,
    "cross_validate": cross_validate,
    "calibrate": calibrate,
}


def fold_count(settings: Settings, dataset: data.Dataset) -> int:
    return min(dataset.folds, TUNED_FOLDS) if _runs_few_folds(settings) else dataset.folds


def _folds_to_calibrate_on(settings: Settings, dataset: data.Dataset) -> data.Dataset | None:
    """For a run that has only a test split: if they cost next to nothing, or are badly needed."""
    stages, train = settings.train.stages, dataset.train
    if dataset.validation or dataset.folds or "calibrate" not in stages:
        return None
    is_needed = _runs_few_folds(settings) and len(dataset.class_names) <= FEW_CLASSES
    if "tune" in stages and not is_needed:
        return None
    folded = dataset.only_training(train, data.suitable_folds(train.labels, train.groups))
    return data.after(folded, dataset.earlier, needs_folds=False)


def _runs_few_folds(settings: Settings) -> bool:
    """Whether the run chooses its folds, and each costs a training."""
    return settings.data["folds"] == "auto" and "tune" in settings.train.stages


def _fold_of_each(settings: Settings, dataset: data.Dataset) -> np.ndarray:
    """Each training image's fold. Of folds that the run chose, it takes as few as give a score."""
    train, count, wanted = dataset.train, fold_count(settings, dataset), dataset.folds
    if not count or settings.train.teacher:  # A teacher would pass on the held-out labels.
        return np.full(len(train), folds.NEVER)
    is_new = dataset.unseen["folds"]  # To an earlier run. No other image could be scored.
    if _runs_few_folds(settings):
        wanted = min(math.ceil(ENOUGH_IF_TUNED * count / max(is_new.sum(), 1)), MOST_TUNED)
    elif settings.data["folds"] == "auto" and not scores.are_unequal(np.bincount(train.labels)):
        wanted = math.ceil(ENOUGH * count / max(is_new.sum(), 1))
    dealt = folds.deal(train.labels, train.groups, count, settings.data["subset_seed"])
    sizes = np.bincount(dealt[is_new & (dealt != folds.NEVER)], minlength=count)
    order = np.arange(count) if is_new.all() else np.argsort(-sizes, kind="stable")
    return np.where(np.isin(dealt, order[sizes[order] > 0][:wanted]), dealt, folds.NEVER)
