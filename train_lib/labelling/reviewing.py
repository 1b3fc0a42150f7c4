"""Ranks a run's labelled images by how wrong their labels look."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.train_lib import data
from randms.train_lib.inference.calibration import temperature
from randms.train_lib.inference.familiar import distances, spread
from randms.train_lib.inference.probe import fit_probe
from randms.train_lib.inference.trained import load_trained
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import Scored, softmax
from randms.train_lib.training import folds
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.probing import Start
from randms.train_lib.training.starting import from_origin
from randms.train_lib.training.trainer import trainer_for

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
    """Every labelled image of a finished run, the most doubtful first. Its report shows them."""
    (run := Run(Path(workdir))).check_complete()
    dataset = run.dataset()
    split, names = dataset.labelled(), dataset.class_names
    logits, features = _out_of_fold(run, dataset, split)
    p, doubt = doubts(Scored(logits, split.labels, split.groups))
    copies = split.digests if run.settings.data["group"] else split.groups
    problems = {
        "copies disagree": data.has_two_labels(copies, split.labels),
        "like another class": p.argmax(1) != split.labels,
        "unlike its class": _is_outlier(features, split),
    }
    problem = np.select([*problems.values()], [*problems], "")
    # Of two copies that disagree one is wrong, and a stranger has no right label to be found.
    least = np.select([problems["copies disagree"], problems["unlike its class"]], [0.99, 0.9], 0)
    order = np.lexsort((-doubt, -np.maximum(doubt, least)))
    found = {"predicted": p.argmax(1), "probability": p.max(1), "problem": problem}
    run.keep_extra("review", {"order": order, **found})

    paths = data.paths(run.asked(unlabelled=False).data["source"], split)
    return [
        Finding(
            paths[i],
            names[split.labels[i]],
            names[p[i].argmax()],
            float(p[i].max()),
            str(problem[i]),
        )
        for i in order
    ]


def doubts(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    """Calibrated probabilities, and how much of each image's is not for its label."""
    p = softmax(scored.logits.astype(float) / temperature(scored))
    return p, 1 - p[np.arange(len(p)), scored.labels]


def probe_logits(features: np.ndarray, split: data.Split, classes: int) -> np.ndarray:
    """Out of fold. A second round leaves out the labels that the first doubted most."""
    count = min(PROBE_FOLDS, len(np.unique(split.groups)))
    logits = np.zeros((len(split), classes), np.float32)
    trusted = np.ones(len(split), bool)
    for seed in range(2):
        dealt = folds.deal(split, count, seed)
        for fold in range(count):
            rows = trusted & (dealt != fold)
            probe = fit_probe(features[rows], split.labels[rows], classes)
            logits[dealt == fold] = probe(features[dealt == fold])
        given = softmax(logits)[np.arange(len(split)), split.labels]
        trusted = given >= np.quantile(given, DISTRUSTED)
        trusted |= np.bincount(split.labels, trusted)[split.labels] < 2  # No class is emptied.
    return logits


def _out_of_fold(
    run: Run, dataset: data.Dataset, split: data.Split
) -> tuple[np.ndarray, np.ndarray]:
    """Logits that owe nothing to an image's own label, and features to compare images by."""
    settings, is_fitted = run.settings, bool(run.manifest.brought)
    if is_fitted and (not run.earlier() or data.recognise(split, run.earlier()).any()):
        settings, is_fitted = from_origin(settings), False  # Its start may know these labels.
    trainer = trainer_for(settings, dataset.preprocessing, dataset.class_names)
    start, classifier = Start(trainer, split, views=0), trainer.recipe.classifier
    if hasattr(classifier.module, "pretrained") and not is_fitted:
        features = start.describe(split).features
        return probe_logits(features, split, len(dataset.class_names)), features

    # Any other network's features have been fitted to these labels, so it is trained again.
    affordable = FLOPS_A_FOLD / training_flops_per_image(classifier) / settings.train.batch_size
    shorter = {
        "train.epochs": None,
        "train.steps": int(min(settings.train.steps, max(affordable, 200))),
    }
    dealt = folds.deal(split, min(TRAINED_FOLDS, len(np.unique(split.groups))), 0)
    each = folds.Folds(
        settings.replace(shorter), run.dataset(unlabelled=True), split, dealt, start.weights
    )
    logits = [each.train(fold).logits for fold in range(dealt.max() + 1)]
    texture = load_trained(run.folder).describe(split).texture
    texture -= texture.mean(0)
    return folds.gather(dealt, logits), texture / spread(texture)


def _is_outlier(features: np.ndarray, split: data.Split) -> np.ndarray:
    """Whether an image is much further from its nearest classmate than the others are."""
    gaps = np.zeros(len(split))
    for label in np.unique(split.labels):
        members = np.flatnonzero(split.labels == label)
        mates = members[:: -(-len(members) // MOST_CLASSMATES)]
        apart = distances(features[members], features[mates])
        nearest = np.where(split.groups[members, None] == split.groups[mates], np.inf, apart).min(1)
        if np.isfinite(nearest).all():
            gaps[members] = np.log((nearest + 1e-9) / (np.median(nearest) + 1e-9))
    low, high = np.quantile(gaps, [0.25, 0.75])
    return gaps > max(high + 2.5 * (high - low), np.log(1.2))
