"""Scores a finished run, on its own held-out images or on others."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib import data, scores
from randms.train_lib.errors import UsageError
from randms.train_lib.runs.folder import Run

logger = logging.getLogger(__name__)

CALIBRATION_BINS = 15
Z = 1.959963984540054  # For 95%.
# A fold's model had fewer images and steps than the run's, and errs more: in proportion to their
# product to this negative power, we allow. On five sets at 5 photos a class it was up to 1.
LEARNING = 0.75


def evaluate(workdir: str | Path, source: str | Path | None = None) -> dict[str, Any]:
    """The `measures` of the run's model on `source`, or else on the images of its final score.

    Images that the run trained on are left out.
    """
    run = Run(Path(workdir))
    if source is None:
        scored, scored_on = run.scored(), run.result["scored_on"]
    else:
        scored, scored_on = _score(run, str(source))
    counts = np.bincount(scored.counted.labels), np.array(run.result.get("train_counts", [1]))
    found = measures(scored, run.manifest.class_names)
    if scored_on == "folds":
        for interval in (found["accuracy_interval"], found["balanced_accuracy_interval"]):
            interval[1] = 1 - (1 - interval[1]) * run.result["folds_share"] ** LEARNING
    return {"scored_on": scored_on, "headline": scores.headline(*counts), **found}


def measures(scored: scores.Scored, names: tuple[str, ...]) -> dict[str, Any]:
    """Plain values. The confusion matrix has a row a true class, and a column a predicted one."""
    counted = scored.counted
    logits, labels, groups = counted
    summary, weights = counted.summary(), counted.weights()
    in_top_5 = (np.argsort(-logits, axis=1, kind="stable")[:, :5] == labels[:, None]).any(axis=1)
    confidence = scores.softmax(logits.astype(np.float64)).max(axis=1)

    def interval(measure: str, *, balanced: bool) -> list[float]:
        shares = counted.by_group(np.ones(len(labels)), balanced=balanced)
        return wilson(summary[measure], shares.sum() ** 2 / np.square(shares).sum())  # Kish's n.

    return {
        **summary,
        "accuracy_interval": interval("accuracy", balanced=False),
        "balanced_accuracy_interval": interval("balanced_accuracy", balanced=True),
        "top_5_accuracy": float(np.average(in_top_5, weights=weights)),
        "calibration_error": calibration_error(confidence, counted.right, weights),
        "num_eval": len(labels),
        "num_groups": len(np.unique(groups)),
        "num_left_out": len(scored.labels) - len(labels),
        "class_names": list(names),
        "confusion_matrix": counted.confusion_matrix().tolist(),
    }


def wilson(share: float, count: float) -> list[float]:
    """The 95% interval of a share of `count` independent trials."""
    centre = share * count + Z**2 / 2
    half = Z * np.sqrt(count * share * (1 - share) + Z**2 / 4)
    return (np.array([centre - half, centre + half]) / (count + Z**2)).clip(0, 1).tolist()


def calibration_error(
    confidence: np.ndarray, right: np.ndarray, weights: np.ndarray | float = 1.0
) -> float:
    """The mean gap between confidence and accuracy, in equal bins (arXiv 1706.04599)."""
    bins = np.ceil(confidence * CALIBRATION_BINS).astype(int)
    weights = np.broadcast_to(weights, right.shape)
    return float(np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())


def _score(run: Run, source: str) -> tuple[scores.Scored, str]:
    from randms.train_lib.inference.model import load_model  # A stored score needs no JAX.

    about, group = run.manifest, run.settings.data["group"]
    name, split = data.load_for_scoring(source, about.preprocessing, about.class_names, group=group)
    # A benchmark's own test split is scored as it was published, as it is in training.
    published = data.is_named(source) and name != "train" and source == run.settings.data["source"]
    seen = np.zeros(len(split), bool) if published else _trained_on(run, split)
    if seen.all():
        raise UsageError(
            f"The run trained on all {len(split)} images of {source}, or on their copies or "
            "groups, so none is left to score. With no source, evaluate gives the run's own score."
        )
    if seen.any():
        logger.info(
            f"Leaving out {seen.sum()} of {len(split)} images: those that it trained on, their "
            "copies and their data.group."
        )
    logits = np.zeros((len(split), len(about.class_names)), np.float32)
    logits[~seen] = load_model(run.folder).logits(split.take(~seen))
    groups = np.arange(len(split)) if data.is_named(source) else split.groups
    scored = scores.Scored(logits, split.labels, np.where(seen, scores.SEEN, groups))
    return scored, "all" if name == "train" else name


def _trained_on(run: Run, split: data.Split) -> np.ndarray:
    try:
        return data.recognise(split, run.trained_on())
    except UsageError as error:
        if run.manifest.version >= 3:
            raise
        logger.warning(
            "This run kept no record of its images, and they cannot be read again as it read "
            "them, so any that it trained on count in this score. %s",
            error,
        )
        return np.zeros(len(split), bool)
