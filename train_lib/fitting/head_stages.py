"""The stages that fit heads to the embeddings, and leave the networks as they are."""

import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from randms.train_lib.data import Split
from randms.train_lib.features import anomalies
from randms.train_lib.features.backbone import PLAIN, Backbone, View, prompt
from randms.train_lib.features.gaussian_process import Kernel, fit_head, with_names
from randms.train_lib.features.heads import Head, fit_logistic
from randms.train_lib.features.propagation import Pseudolabels
from randms.train_lib.fitting.job import Job, with_cost
from randms.train_lib.inference.model import Model
from randms.train_lib.training.step import PseudolabelCounts

logger = logging.getLogger(__name__)

MOST_VIEWS = 2000  # Of all images together, for the probe.
MOST_FIRST = 500  # Images, for the model that serves while tuning goes on.
LEAST_A_CLASS = 5  # Images, however many classes there are.
MOST_LABELLED, MOST_UNLABELLED = 10_000, 2000  # For a readout, whose memory goes with their square.


def readout(model: Model, job: Job) -> Model:
    """A head on several layers of each frozen network. With no tuning, that is the model."""
    if "tune" not in job.settings.train.stages:
        return _with_readouts(model, job, "readout")
    if not job.store.run or job.store.run.weights_so_far():  # It is only for use meanwhile.
        return model
    some = job.dataset.only_training(_sample(job, MOST_FIRST))
    job.store.keep_so_far(_with_readouts(model, job._replace(dataset=some), "readout"))
    logger.info("A first model is saved, which `predict` can use while tuning goes on.")
    return model


def probe(model: Model, job: Job) -> Model:
    """Starts the last layer by logistic regression, on `train.probe` views of each image."""
    views, classes = job.settings.train.probe, len(model.class_names)

    def fitted() -> dict[str, Any]:
        some = _sample(job, MOST_VIEWS)
        crops = (_crop(job, number) for number in range(1, min(views, MOST_VIEWS // len(some))))
        pooled = np.stack([model.backbone.embed(some, view).pooled for view in (PLAIN, *crops)])
        head = fit_logistic(pooled, some.labels, classes)
        return head._asdict() | {"images_seen": len(pooled) * len(some) // 3}

    if not views:
        return model
    model, kept = _kept(model, job, "probe", fitted)
    backbone = model.backbone.with_head(Head(kept["kernel"], kept["bias"]))
    return dataclasses.replace(model, backbone=backbone)


def refit(model: Model, job: Job) -> Model:
    """As `readout`, on the tuned network."""
    model = _with_readouts(model, job, "refit")
    if job.dataset.folds:
        job.store.keep_so_far(model)
    return model


def propagate(model: Model, job: Job) -> Model:
    """Fits the readouts to `data.unlabelled` too, unless the objective has learnt from that."""
    if not (pool := job.dataset.unlabelled) or job.trainer.recipe.guesser:
        return model

    def fitted() -> dict[str, Any]:
        own, classes = job.dataset.train.evenly(MOST_LABELLED), len(model.class_names)
        others = pool.take(
            np.sort(np.random.RandomState(0).permutation(len(pool))[:MOST_UNLABELLED])
        )
        fitters = [_fitter(each, own, model) for each in model.backbones]
        without = [fit(x, own.labels, classes) for fit, x in fitters]
        unlabelled = [each.embed(others).features for each in model.backbones]
        found = Pseudolabels.of(model.vote([*map(Head.__call__, without, unlabelled)]))
        labels, noise = np.append(own.labels, found.labels), found.noise(len(own))
        heads = [
            found.blend(head, fit(np.vstack([x, more]), labels, classes, noise=noise))
            for head, (fit, x), more in zip(without, fitters, unlabelled, strict=True)
        ]
        counts = PseudolabelCounts.of(found.labels, found.weights > 0.25, others.labels)
        cost = {"images_seen": len(heads) * len(others) // 3}
        return model.with_readouts(heads).readout_arrays() | cost | counts.shares()

    model, kept = _kept(model, job, "propagate", fitted)
    metrics = {name: float(value) for name, value in kept.items() if "pseudolabel" in name}
    history = model.history._replace(metrics={**model.history.metrics, **metrics})
    return dataclasses.replace(model.with_stored_readouts(kept), history=history)


def _with_readouts(model: Model, job: Job, stage: str) -> Model:
    def fitted() -> dict[str, Any]:
        some, classes = job.dataset.train.evenly(MOST_LABELLED), len(model.class_names)
        heads: list[Any]
        if job.dataset.is_one_class:
            some = some.evenly(anomalies.MOST_IMAGES)
            heads = [
                anomalies.memorise(each.patches(some), some.groups) for each in model.backbones
            ]
        else:
            fitters = (_fitter(each, some, model) for each in model.backbones)
            heads = [fit(features, some.labels, classes) for fit, features in fitters]
        cost = {"images_seen": len(heads) * len(some) // 3}
        return model.with_readouts(heads).readout_arrays() | cost

    model, kept = _kept(model, job, stage, fitted)
    return model.with_stored_readouts(kept)


def _sample(job: Job, most: int) -> Split:
    return job.dataset.train.evenly(max(most, LEAST_A_CLASS * len(job.dataset.class_names)))


def _fitter(backbone: Backbone, own: Split, model: Model) -> tuple[Callable[..., Head], np.ndarray]:
    """`fit_head`, with the kernel that suits these images; and their features."""
    features = backbone.embed(own).features
    kernel = Kernel.learn(features, backbone.classifier.layout.blocks, own.labels)
    names = backbone.text_head([*map(prompt, model.class_names)])

    def fit(*arrays: Any, **options: Any) -> Head:
        head = fit_head(kernel, *arrays, **options)
        worth = 2 if model.is_partner(backbone) else 1  # A partner has half of the vote.
        return with_names(head, names, features, own.labels, worth) if names else head

    return fit, features


def _kept(
    model: Model, job: Job, stage: str, fitted: Callable[[], dict[str, Any]]
) -> tuple[Model, Mapping[str, Any]]:
    """What `fitted` gives, or gave before a restart; and the model with its cost."""

    def timed() -> dict[str, Any]:
        started = time.monotonic()
        return fitted() | {"seconds": time.monotonic() - started}

    kept = job.store.kept(stage, timed)
    return with_cost(model, kept.get("images_seen", 0), kept.get("seconds", 0)), kept


def _crop(job: Job, number: int) -> View:
    crop = job.settings.augment.model_dump(include={"flip", "turn", "crop", "pad", "crop_area"})
    name = f"{job.settings.augment.name == 'none'} {crop} {number}"
    return View(name, functools.partial(job.trainer.crop, number))
