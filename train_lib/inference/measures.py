"""All that `evaluate` and the report say of a set of answers, as plain values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from randms.train_lib import scores

CALIBRATION_BINS = 15
MOST_POINTS = 200  # Of a curve.


def measures(scored: scores.Scored, names: Sequence[str], folds: int = 0) -> dict[str, Any]:
    """What means nothing for these classes is None. The confusion matrix has a row a true class."""
    logits, labels, groups = counted = scored.counted
    in_top_5 = (np.argsort(-logits, axis=1, kind="stable")[:, :5] == labels[:, None]).any(axis=1)
    confidence = scores.softmax(logits.astype(np.float64)).max(axis=1)
    is_binary = len(names) == 2 and not len(scored.absent)
    return {
        **counted.summary(),
        **scored.intervals(folds),
        "top_5_accuracy": float(in_top_5.mean()) if len(names) > 5 else None,
        "calibration_error": calibration_error(confidence, counted.right),
        "mean_confidence": float(confidence.mean()),
        "num_eval": len(labels),
        "num_groups": len(np.unique(groups)),
        "num_left_out": int(np.sum(scored.groups == scores.SEEN)),
        "class_names": list(names),
        "classes": [_of_class(scored, label, folds) for label in range(len(names))],
        "curves": _curves(counted, names) if is_binary else None,
        "confusion_matrix": counted.confusion_matrix().tolist(),
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in equal bins (arXiv 1706.04599)."""
    bins = np.ceil(confidence * CALIBRATION_BINS).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def _of_class(scored: scores.Scored, label: int, folds: int) -> dict[str, Any]:
    logits, labels, groups = counted = scored.counted
    found: dict[str, Any] = {"images": int(np.sum(labels == label))}
    for name, rows in [("precision", logits.argmax(1) == label), ("recall", labels == label)]:
        found[name] = found[f"{name}_interval"] = None
        if rows.any():
            sizes = np.unique(groups[rows], return_counts=True)[1]
            count = scores.effective_size(sizes) / scored.widening(folds)
            found[name] = float(counted.right[rows].mean())
            found[f"{name}_interval"] = scores.wilson(found[name], count)
    return found


def _curves(counted: scores.Scored, names: Sequence[str]) -> dict[str, Any]:
    """The ROC and precision-recall curves of the rarer class, or else of the second."""
    positive = int(np.mean(counted.labels) <= 0.5)
    lead = counted.logits[:, positive] - counted.logits[:, 1 - positive]
    _, levels = np.unique(-lead, return_inverse=True)  # Equal answers make one point.
    hits = np.bincount(levels, counted.labels == positive).cumsum()
    raised = np.bincount(levels).cumsum()
    recall, precision = np.append(0, hits / hits[-1]), np.append(1, hits / raised)
    false_alarms = np.append(0, (raised - hits) / (raised - hits)[-1])
    some = np.unique(np.linspace(0, len(recall) - 1, MOST_POINTS).round().astype(int))
    return {
        "positive": names[positive],
        "roc_area": float(np.trapezoid(recall, false_alarms)),
        "average_precision": float(np.diff(recall) @ precision[1:]),
        "recall": recall[some].tolist(),
        "precision": precision[some].tolist(),
        "false_alarms": false_alarms[some].tolist(),
    }
