"""Fits a tuned network's head again, with labels that have spread to the unlabelled images.

They spread over a graph of nearest neighbours (Zhou et al., 2003), so that a cluster takes the
label of its few labelled members.
"""

from typing import NamedTuple

import numpy as np

from randms.train_lib.inference.classifier import Description
from randms.train_lib.inference.probe import Probe, fit_ridge
from randms.train_lib.scores import softmax

NEIGHBOURS = 7
REACH, SPREADS = 0.9, 60  # What is left of a label after a link, and the most links.
STRANGER = 0.2  # An image that labels reach with this share of the usual strength is left out.
HEADS_SAY, ROUNDS = 0.7, 2  # Beside the graph's. Each round's head has it in the next.
_ROWS_AT_ONCE = 1024


class Propagated(NamedTuple):
    head: Probe
    guesses: np.ndarray  # A class for each unlabelled image.
    accepted: np.ndarray


def propagate(features: np.ndarray, labels: np.ndarray, unlabelled: Description) -> Propagated:
    """From the labelled images' features, and what the network makes of the others."""
    logits, everything = unlabelled.logits, np.vstack([features, unlabelled.features])
    classes = logits.shape[1]
    seeds = np.zeros((len(everything), classes), np.float32)
    seeds[np.arange(len(labels)), labels] = 1 / np.bincount(labels)[labels]
    reached = spread(everything - features.mean(0), seeds)[len(labels) :] + 1e-30
    strength = reached.sum(1)
    accepted = strength > STRANGER * np.quantile(strength, 0.75)
    by_graph = np.log(reached / strength[:, None] + 1e-3)
    for _ in range(ROUNDS):
        p = softmax(by_graph + HEADS_SAY * logits)
        weights = np.concatenate([np.ones(len(labels)), accepted * p.max(1) ** 2])
        head = fit_ridge(everything, np.concatenate([labels, p.argmax(1)]), weights, classes)
        logits = head(unlabelled.features)
    return Propagated(head, p.argmax(1), accepted)


def spread(features: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Each row's mean of the seeds at which a random walk from it stops, over cosine neighbours."""
    from scipy import sparse  # Slow to import.

    unit = features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-12)
    count, blocks = min(NEIGHBOURS, len(unit) - 1), []
    for start in range(0, len(unit), _ROWS_AT_ONCE):
        cosines = unit[start : start + _ROWS_AT_ONCE] @ unit.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        least = np.partition(cosines, -count)[:, [-count]]
        blocks.append(sparse.csr_array(np.where(cosines >= least, cosines.clip(1e-3) ** 3, 0)))
    links = sparse.vstack(blocks)
    links += links.T
    degrees = links.sum(1)[:, None]
    # A seed in a dense place would otherwise outweigh one in a sparse place many times over.
    reached = stops = (1 - REACH) * seeds / np.sqrt(degrees)
    for _ in range(SPREADS):
        reached = stops + REACH * (links @ reached) / degrees
    return reached
