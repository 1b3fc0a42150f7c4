"""Finds the images that are copies of one another: saved again, turned, brightened or stretched.

The search goes in rounds. Each deals the images into small piles of similar ones, where every image
proposes the nearest that it has not yet tried or joined, and `thumbnails.compare` decides.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from randms.train_lib.data import thumbnails

PILE = 256
MIN_ROUNDS, MAX_ROUNDS = 6, 16  # Between the two, the search goes on while it finds any.
MIN_SKETCH_CORRELATION = 0.88
# More look-alikes than this in a class may be frames from a fixed camera.
MAX_VERSIONS = 8

_SKETCH_SIDE = 8
_AT_ONCE = 128
_SAMPLED = 30  # Of each class.


def group_copies(small: np.ndarray, digests: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From each image's thumbnail, a number that it shares with its copies alone."""
    _, distinct, versions = np.unique(digests, return_index=True, return_inverse=True)
    groups, turned = _search(small, distinct, _in_class_of_shapes(small, labels)[distinct])
    frames = _are_frames(groups, labels[distinct]) & ~np.isin(groups, groups[turned])
    return np.where(frames, len(groups) + np.arange(len(groups)), groups)[versions]


def join(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`groups`, with those of each pair of positions made one."""
    if not len(first):
        return groups
    from scipy import sparse  # Slow to import.

    ends = groups[first], groups[second]
    links = sparse.coo_array((np.ones(len(first), bool), ends), shape=(groups.max() + 1,) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][groups]


def _search(
    small: np.ndarray, rows: np.ndarray, simple: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and whether it was found as a turned or mirrored copy."""
    sketches = np.concatenate([thumbnails.sketch(small[r], _SKETCH_SIDE) for r in _batches(rows)])
    spectra = _spectra(sketches)
    groups, turned = np.arange(len(rows)), np.zeros(len(rows), bool)
    tried = np.repeat(groups[:, None], MAX_ROUNDS, axis=1)
    random = np.random.RandomState(0)
    for attempt in range(MAX_ROUNDS):
        for pile in _piles(spectra, random):
            tried[pile, attempt] = _nearest(pile, sketches, groups, tried[pile, :attempt])
        first = np.flatnonzero(tried[:, attempt] != np.arange(len(rows)))
        second = tried[first, attempt]
        answered = (tried[second, :attempt] == first[:, None]).any(axis=1)
        mutual = (tried[second, attempt] == first) & (second < first)
        pairs = np.stack([first, second], axis=1)[~answered & ~mutual]
        same = np.zeros(len(pairs), bool)
        for batch in _batches(np.arange(len(pairs))):
            left, right = small[rows[pairs[batch].T]]
            same[batch], turns = thumbnails.compare(left, right, simple[pairs[batch]].all(axis=1))
            turned[pairs[batch][same[batch] & turns]] = True
        groups = join(groups, *pairs[same].T)
        if attempt + 1 >= MIN_ROUNDS and not same.any():
            break
    return groups, turned


def _spectra(sketches: np.ndarray) -> np.ndarray:
    """The sizes of the cosine coefficients, in a form that turning and mirroring do not change."""
    steps = np.arange(_SKETCH_SIDE, dtype=np.float32)
    cosines = np.cos(np.pi * steps[:, None] * (steps + 0.5) / _SKETCH_SIDE)
    sizes = np.abs(cosines @ sketches.reshape(-1, _SKETCH_SIDE, _SKETCH_SIDE) @ cosines.T)
    ordered = np.where(
        steps[:, None] < steps, np.minimum(sizes, sizes.mT), np.maximum(sizes, sizes.mT)
    )
    return ordered.reshape(len(sketches), -1)


def _piles(spectra: np.ndarray, random: np.random.RandomState) -> list[np.ndarray]:
    """Halves the images, along one random direction after another."""
    piles = [np.arange(len(spectra))]
    while len(piles[0]) > PILE:
        heights = spectra @ np.asarray(random.standard_normal(spectra.shape[1]), np.float32)
        ordered = (pile[np.argsort(heights[pile], kind="stable")] for pile in piles)
        piles = list(itertools.chain.from_iterable(np.array_split(pile, 2) for pile in ordered))
    return piles


def _nearest(
    pile: np.ndarray, sketches: np.ndarray, groups: np.ndarray, tried: np.ndarray
) -> np.ndarray:
    """For each image the likeliest copy in its pile, or else itself."""
    own = sketches[pile]
    fits = own @ own.T
    for order in thumbnails.orientations(_SKETCH_SIDE)[1:]:
        np.maximum(fits, own @ own.take(order, axis=1).T, out=fits)
    for partners in tried.T:
        fits[partners[:, None] == pile] = 0
    fits[groups[pile, None] == groups[pile]] = 0
    return np.where(fits.max(axis=1) >= MIN_SKETCH_CORRELATION, pile[fits.argmax(axis=1)], pile)


def _in_class_of_shapes(small: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which images are of a class that is mostly simple shapes, as a sample of it tells."""
    shuffled = np.random.RandomState(0).permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    sample = order[ranks < _SAMPLED]
    simple = np.concatenate([thumbnails.is_simple(small[rows]) for rows in _batches(sample)])
    return (np.bincount(labels[sample], simple - 0.4) > 0)[labels]


def _are_frames(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which images are in a crowd of look-alikes that is nearly a whole class, or is in several.

    No one picture is that. They are frames from a fixed camera, with little to tell them apart.
    """
    (group, label), counts = np.unique([groups, labels], axis=1, return_counts=True)
    crowd = counts > MAX_VERSIONS
    whole = group[crowd & (counts >= 0.9 * np.bincount(labels)[label])]
    return np.isin(groups, whole) | np.isin(groups, np.flatnonzero(np.bincount(group[crowd]) > 1))


def _batches(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
