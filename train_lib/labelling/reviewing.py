"""Ranks a run's labelled images by how wrong their labels look."""

import contextlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.models.layers import HasWeights
from randms.train_lib import data
from randms.train_lib.features.calibration import temperature
from randms.train_lib.features.familiar import spread
from randms.train_lib.features.neighbours import distances_across_groups
from randms.train_lib.fitting.fit import cross_validate
from randms.train_lib.fitting.initial_weights import from_origin, initial_model
from randms.train_lib.fitting.job import Job
from randms.train_lib.fitting.store import Store
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import UNSCORED, Scored, softmax
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.programs import SHARED
from randms.train_lib.training.progress import Progress

TRAINED_FOLDS = 3
FLOPS_A_FOLD = 2e12  # About half a minute on a CPU.
ODDS = 10  # Against a label, before it is flagged. Labels are far more often right than wrong.
MOST_CLASSMATES = 1000


class Finding(NamedTuple):
    path: str
    label: str
    predicted: str  # By a model that saw neither this image nor its group.
    probability: float  # Of `predicted`.
    problem: str  # "copies disagree", "like another class", "unlike its class", or "".


def review(workdir: str | Path) -> list[Finding]:
    """Every image that a finished run's source has now, the most doubtful first."""
    (run := Run(Path(workdir))).check_complete()
    source, dataset = run.labelled_now()
    split, names = dataset.labelled(), dataset.class_names
    scored, features = _out_of_fold(run, dataset.only_training(split))
    is_judged = scored.groups != UNSCORED  # A class's only image cannot be.
    p = softmax(scored.logits.astype(float) / (temperature(scored) if is_judged.any() else 1))
    p = np.where(is_judged[:, None], p, np.eye(len(names))[split.labels])
    given = p[np.arange(len(p)), split.labels]
    doubt = 1 - given
    problems = {
        "copies disagree": data.has_two_labels(split.copies, split.labels),
        "like another class": p.max(1) > ODDS * given,
        "unlike its class": _is_outlier(features, split),
    }
    problem = np.select([*problems.values()], [*problems], "")
    # Of two copies that disagree one is wrong, and an outlier has no right label to be found.
    least = np.select([problems["copies disagree"], problems["unlike its class"]], [0.99, 0.9], 0)
    order = np.lexsort((-doubt, -np.maximum(doubt, least)))
    found = {"predicted": p.argmax(1), "probability": p.max(1), "problem": problem}
    labels, predicted = np.array(names)[[split.labels, found["predicted"]]].tolist()
    reviewed = {"names": split.names, "labels": np.array(labels)}
    run.keep_derived("review", {"order": order, **reviewed, **found})

    rows = data.paths(source, split), labels, predicted, p.max(1).tolist(), problem.tolist()
    return [Finding(*(column[i] for column in rows)) for i in order]


def _out_of_fold(run: Run, dataset: data.Dataset) -> tuple[Scored, np.ndarray]:
    """Answers that owe nothing to an image's own label, and features to compare images by."""
    settings, split, is_fitted = run.manifest.settings, dataset.train, bool(run.manifest.brought)
    if is_fitted and (not run.earlier() or data.recognise(split, run.earlier()).any()):
        settings, is_fitted = from_origin(settings), False  # Its start may know these labels.
    start = initial_model(settings, dataset)
    if isinstance(start.classifier.module, HasWeights) and not is_fitted:
        changes: dict[str, object]
        count, changes = (
            data.suitable_folds(split.labels, split.groups),
            {"train.stages": ["readout"]},
        )
        features = start.backbone.embed(split).pooled
    else:  # Any other network's features have been fitted to these labels, so it is trained again.
        flops = training_flops_per_image(start.classifier) * settings.train.batch_size
        steps = int(min(settings.train.steps, max(FLOPS_A_FOLD / flops, 200)))
        count, changes = TRAINED_FOLDS, {"train.epochs": None, "train.steps": steps}
        if SHARED.trainer(settings, dataset).recipe.guesser:
            _, dataset = run.labelled_now(unlabelled=True)
        texture = load_model(run.folder).backbone.embed(split).texture
        features = texture / spread(texture)
    settings = settings.replace(changes | {"data.folds": count, "train.teacher": None})
    with contextlib.closing(Progress(count * settings.train.steps)) as progress:
        job = Job(settings, dataset.only_training(split, count), Store(), SHARED, start, progress)
        scored = cross_validate(start, job).history.out_of_fold
    assert scored is not None
    return scored, features


def _is_outlier(features: np.ndarray, split: data.Split) -> np.ndarray:
    """Whether an image is much further from its nearest classmate than the others are."""
    gaps = np.zeros(len(split))
    for label in np.unique(split.labels):
        own = split.labels == label
        nearest = distances_across_groups(features[own], split.groups[own], MOST_CLASSMATES).min(1)
        if np.isfinite(nearest).all():
            gaps[own] = np.log((nearest + 1e-9) / (np.median(nearest) + 1e-9))
    low, high = np.quantile(gaps, [0.25, 0.75])
    return gaps > max(high + 2.5 * (high - low), np.log(1.2))
