"""Ranks a run's labelled images by how wrong their labels look."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.models.layers import HasWeights
from randms.train_lib import data
from randms.train_lib.features import folds
from randms.train_lib.features.calibration import temperature
from randms.train_lib.features.familiar import spread
from randms.train_lib.features.heads import fit_logistic
from randms.train_lib.features.neighbours import distances_across_groups
from randms.train_lib.fitting.fit import cross_validate
from randms.train_lib.fitting.initial_weights import from_origin, initial_model
from randms.train_lib.fitting.job import Job
from randms.train_lib.fitting.store import Store
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.programs import SHARED

PROBE_FOLDS, TRAINED_FOLDS = 10, 3
FLOPS_A_FOLD = 2e12  # About half a minute on a CPU.
DISTRUSTED = 0.12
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
    logits, features = _out_of_fold(run, dataset.only_training(split))
    p = softmax(logits.astype(float) / temperature(split.scored(logits)))
    doubt = 1 - p[np.arange(len(p)), split.labels]
    problems = {
        "copies disagree": data.has_two_labels(split.copies, split.labels),
        "like another class": p.argmax(1) != split.labels,
        "unlike its class": _is_outlier(features, split),
    }
    problem = np.select([*problems.values()], [*problems], "")
    # Of two copies that disagree one is wrong, and an outlier has no right label to be found.
    least = np.select([problems["copies disagree"], problems["unlike its class"]], [0.99, 0.9], 0)
    order = np.lexsort((-doubt, -np.maximum(doubt, least)))
    found = {"predicted": p.argmax(1), "probability": p.max(1), "problem": problem}
    run.keep_derived("review", {"order": order, "names": split.names, **found})

    labels, predicted = np.array(names)[[split.labels, found["predicted"]]].tolist()
    rows = data.paths(source, split), labels, predicted, p.max(1).tolist(), problem.tolist()
    return [Finding(*(column[i] for column in rows)) for i in order]


def probe_logits(features: np.ndarray, split: data.Split, classes: int) -> np.ndarray:
    """Out of fold. A second round leaves out the labels that the first doubted most."""
    labels, trusted = split.labels, np.ones(len(split), bool)

    def answer(held_out: np.ndarray) -> np.ndarray:
        rows = trusted & ~held_out
        return fit_logistic(features[rows], labels[rows], classes)(features[held_out])

    for seed in range(2):
        logits = folds.out_of_fold(folds.deal(labels, split.groups, PROBE_FOLDS, seed), answer)
        given = softmax(logits)[np.arange(len(split)), labels]
        trusted = given >= np.quantile(given, DISTRUSTED)
        trusted |= np.bincount(labels, trusted)[labels] < 2  # No class is emptied.
    return logits


def _out_of_fold(run: Run, dataset: data.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Logits that owe nothing to an image's own label, and features to compare images by."""
    settings, split, is_fitted = run.manifest.settings, dataset.train, bool(run.manifest.brought)
    if is_fitted and (not run.earlier() or data.recognise(split, run.earlier()).any()):
        settings, is_fitted = from_origin(settings), False  # Its start may know these labels.
    start = initial_model(settings, dataset)
    if isinstance(start.classifier.module, HasWeights) and not is_fitted:
        features = start.embed(split).features
        return probe_logits(features, split, len(dataset.class_names)), features

    # Any other network's features have been fitted to these labels, so it is trained again.
    flops = training_flops_per_image(start.classifier) * settings.train.batch_size
    steps = int(min(settings.train.steps, max(FLOPS_A_FOLD / flops, 200)))
    count = min(TRAINED_FOLDS, len(np.unique(split.groups)))
    settings = settings.replace({"train.epochs": None, "train.steps": steps, "data.folds": count})
    if SHARED.trainer(settings, dataset).recipe.guesser:
        _, dataset = run.labelled_now(unlabelled=True)
    job = Job(settings, dataset.only_training(split, count), Store(), SHARED, start)
    logits = cross_validate(start, job).history.out_of_fold
    assert logits is not None
    texture = load_model(run.folder).embed(split).texture
    texture -= texture.mean(0)
    return logits, texture / spread(texture)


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
