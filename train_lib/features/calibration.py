"""Probabilities that mean what they say, by one temperature (arXiv 1706.04599)."""

import numpy as np

from randms.train_lib.scores import Scored

TEMPERATURES = np.geomspace(0.1, 10, 201)
MOST_IMAGES = 5000
SPREAD = 0.5  # Of the prior on the temperature's logarithm.


def temperature(scored: Scored, usual: float = 1.0, trust: float = 1.0) -> float:
    """What to divide logits by, given answers on images that the model has not seen.

    A few images that are all answered rightly would send it to zero. So it is the most probable
    one under a log-normal prior about `usual`. An answer counts for `trust`, which is less than 1
    if it is from a model that is only something like the one in question.
    """
    counted = scored.counted
    some = slice(None, None, -(-len(counted.labels) // MOST_IMAGES))
    _, group, sizes = np.unique(counted.groups, return_inverse=True, return_counts=True)
    logits, labels, weights = counted.logits[some], counted.labels[some], 1 / sizes[group][some]
    margins = logits - np.take_along_axis(logits, labels[:, None], 1)
    top = margins.max(1)
    below = margins - top[:, None]
    losses = [weights @ (top / t + np.log(np.exp(below / t).sum(1))) for t in TEMPERATURES]
    prior = np.log(TEMPERATURES / usual) ** 2 / (2 * SPREAD**2)
    return round(float(TEMPERATURES[np.argmin(trust * np.array(losses) + prior)]), 4)
