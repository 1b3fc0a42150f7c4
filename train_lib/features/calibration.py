"""Probabilities that mean what they say, by one temperature (arXiv 1706.04599)."""

import numpy as np

from randms.train_lib.scores import Scored

TEMPERATURES = np.geomspace(0.01, 100, 201)
MOST_IMAGES = 5000


def temperature(scored: Scored) -> float:
    """What to divide logits by, given answers on images that the model has not seen.

    A few right answers would send it to zero. So, as in Platt scaling, each label is taken to be
    wrong with the probability 1 / (n + 2). Answers that are no better than chance make it large.
    """
    counted = scored.counted
    some = slice(None, None, -(-len(counted.labels) // MOST_IMAGES))
    _, group, sizes = np.unique(counted.groups, return_inverse=True, return_counts=True)
    logits, labels, weights = counted.logits[some], counted.labels[some], 1 / sizes[group][some]
    below, wrong = logits - logits.max(1, keepdims=True), 1 / (len(sizes) + 2)
    own = below[np.arange(len(labels)), labels]
    expected = (1 - wrong) * own + wrong * (below.sum(1) - own) / (logits.shape[1] - 1)
    losses = [weights @ (np.log(np.exp(below / t).sum(1)) - expected / t) for t in TEMPERATURES]
    return round(float(TEMPERATURES[np.argmin(losses)]), 4)
