"""How good a set of logits is."""

import numpy as np
import scipy.special


def summarise(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Accuracy, its mean over the classes that are present, and cross-entropy."""
    right = logits.argmax(1) == labels
    log_p = scipy.special.log_softmax(logits.astype(np.float64), axis=1)
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([right[labels == c].mean() for c in np.unique(labels)])),
        "loss": float(-log_p[np.arange(len(labels)), labels].mean()),
    }


def confusion_matrix(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Counts of images, with a row for each true class and a column for each predicted one."""
    counts = np.zeros((logits.shape[1],) * 2, int)
    np.add.at(counts, (labels, logits.argmax(1)), 1)
    return counts
