"""Fits a head with labels that have spread to the unlabelled images.

They spread over a graph of nearest neighbours (Zhou et al., 2003), so that a cluster takes the
label of its few labelled members.
"""

from typing import NamedTuple

import numpy as np

from randms.train_lib.features.heads import Head, fit_ridge
from randms.train_lib.scores import softmax

NEIGHBOURS = 7
DECAY, ITERATIONS = 0.9, 60  # What is left of a label after a link, and the most links.
OUTLIER = 0.2  # An image that labels reach with this share of the usual strength is left out.
HEAD_WEIGHT, ROUNDS = 0.7, 2  # Beside the graph's. Each round's head has it in the next.


class Propagated(NamedTuple):
    head: Head
    pseudolabels: np.ndarray  # A class for each unlabelled image.
    accepted: np.ndarray


def propagate(features: np.ndarray, labels: np.ndarray, pool: np.ndarray, head: Head) -> Propagated:
    """From the features of the labelled images and of the `pool`, and the head so far."""
    everything, classes = np.vstack([features, pool]), len(head.bias)
    seeds = np.zeros((len(everything), classes), np.float32)
    seeds[np.arange(len(labels)), labels] = 1 / np.bincount(labels)[labels]
    reached = spread(everything - features.mean(0), seeds)[len(labels) :] + 1e-30
    strength = reached.sum(1)
    accepted = strength > OUTLIER * np.quantile(strength, 0.75)
    by_graph = np.log(reached / strength[:, None] + 1e-3)
    for _ in range(ROUNDS):
        p = softmax(by_graph + HEAD_WEIGHT * head(pool))
        weights = np.concatenate([np.ones(len(labels)), accepted * p.max(1) ** 2])
        head = fit_ridge(everything, np.concatenate([labels, p.argmax(1)]), weights, classes)
    return Propagated(head, p.argmax(1), accepted)


def spread(features: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Each row's mean of the seeds at which a random walk from it stops, over cosine neighbours."""
    from sklearn.neighbors import kneighbors_graph  # Slow to import.

    count = min(NEIGHBOURS, len(features) - 1)
    links = kneighbors_graph(features, count, mode="distance", metric="cosine")
    links.data = (1 - links.data).clip(1e-3) ** 3
    links += links.T
    degrees = links @ np.ones((len(features), 1))
    # A seed in a dense place would otherwise outweigh one in a sparse place many times over.
    reached = stops = (1 - DECAY) * seeds / np.sqrt(degrees)
    for _ in range(ITERATIONS):
        reached = stops + DECAY * (links @ reached) / degrees
    return reached
