"""Scores a finished run, on its own held-out images or on others."""

import logging
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.special
import scipy.stats

from randms.train_lib import data, outputs
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import manifest
from randms.train_lib.scores import confusion_matrix, summarise
from randms.train_lib.training.run import LOGITS, RESULT, read_logits
from randms.train_lib.training.trained import load_trained
from randms.train_lib.training.trainer import Scorer

logger = logging.getLogger(__name__)

CALIBRATION_BINS = 15


def evaluate(workdir: str | Path, source: str | Path | None = None) -> dict[str, Any]:
    """The `measures` of the run's model on `source`, or else on the images of its final score."""
    workdir, run = Path(workdir), manifest.read(Path(workdir))
    if source is not None:
        name, split = data.load_for_scoring(str(source), run.preprocessing, run.class_names)
        if name == "train" and _same_file(source, run.settings.data["source"]):
            logger.info("The run trained on most of %s: scoring only what it held out.", source)
        else:
            trained = load_trained(workdir)
            batch_size = min(run.settings.train.batch_size, len(split))
            logits = Scorer(trained.classifier)(trained.weights, split, batch_size)
            scored_on = "all" if name == "train" else name
            return {"scored_on": scored_on, **measures(logits, split.labels, run.class_names)}

    if not (workdir / RESULT).exists():
        raise UsageError(f"The run in {workdir} is unfinished. Run its train command again.")
    try:
        logits, labels = read_logits(workdir)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot read {workdir / LOGITS}: {error}. Give --data.") from None
    scored_on = outputs.read_json(workdir / RESULT)["scored_on"]
    return {"scored_on": scored_on, **measures(logits, labels, run.class_names)}


def measures(logits: np.ndarray, labels: np.ndarray, names: tuple[str, ...]) -> dict[str, Any]:
    """Plain values. The confusion matrix has a row a true class, and a column a predicted one."""
    right = logits.argmax(axis=1) == labels
    interval = scipy.stats.binomtest(int(right.sum()), len(right)).proportion_ci(0.95, "wilson")
    top_5 = np.argsort(-logits, axis=1, kind="stable")[:, :5]
    confidence = scipy.special.softmax(logits.astype(np.float64), axis=1).max(axis=1)
    return {
        **summarise(logits, labels),
        "accuracy_interval": [float(interval.low), float(interval.high)],
        "top_5_accuracy": float((top_5 == labels[:, None]).any(axis=1).mean()),
        "calibration_error": calibration_error(confidence, right),
        "num_eval": len(labels),
        "class_names": list(names),
        "confusion_matrix": confusion_matrix(logits, labels).tolist(),
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in equal bins (arXiv 1706.04599)."""
    bins = np.ceil(confidence * CALIBRATION_BINS).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def _same_file(first: str | Path, second: str) -> bool:
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
