"""Finds duplicates and near-duplicates, in time nearly linear in the number of images.

A *copy* is the same picture: saved again, resized, turned by quarters, mirrored or brightened. It
is confirmed on the files themselves, finely enough to show a hairline crack.

A *near-duplicate* is too like another to be on the far side of a split: a frame of the same burst
or video, a crop, a slight turn. A mistake there costs little.

Each image's likeliest partners are found by their sketches, and then aligned with it.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import threadpoolctl

from randms.train_lib.data import pictures, thumbnails
from randms.train_lib.data.dataset import Split, Target

PARTNERS, SPARE_PAIRS = 3, 4096  # For each image; and in all, beyond each one's first.
MOST_IN_ONE_BUCKET, BUCKET, RANDOM_TREES = 2048, 256, 5
MOST_SEARCHES = 8
# Near-duplicates correlate this much better than nine in ten unrelated pairs do, within this range.
MARGIN, THRESHOLDS = 0.45, (0.6, 0.97)
STILL = 0.02  # A warp of less than this shows that the camera has not moved.
FINEST = 768  # The side at which copies are confirmed, if both are as large.
CROWD = 8  # More copies than this, if they are most of a class, are frames of a still scene.

# Each view is tried against a plain sketch and its mirror image; the first, against all turns.
_VIEWS, _TURNS = np.array(
    [(0, turn) for turn in range(8)] + [*itertools.product(range(1, len(thumbnails.VIEWS)), (0, 7))]
).T
_LINK = np.dtype([("ends", int, 2), ("correlation", float), ("is_copy", bool), ("is_still", bool)])
_AT_ONCE = 128


class Found(NamedTuple):
    """For each image, a number that it shares with its copies, and one with its near-duplicates."""

    copies: np.ndarray
    groups: np.ndarray


@threadpoolctl.threadpool_limits.wrap(1, "blas")  # On products this small, more threads only spin.
def find(*splits: Split, near: bool = True) -> Found:
    """Among the images of all the splits, in order. Without `near`, a group has only copies."""
    digests, labels = (np.hstack([getattr(s, x) for s in splits]) for x in ("digests", "labels"))
    _, distinct, versions = np.unique(digests, return_index=True, return_inverse=True)
    order = np.argsort(distinct)  # Neighbours in a folder are often neighbours in time.
    images, labels = _Images(splits, distinct[order]), labels[distinct[order]] + 1
    threshold = _threshold(images, labels) if near else 1
    alone, links = np.arange(len(labels)), np.zeros(0, _LINK)

    def linked(chosen: np.ndarray) -> np.ndarray:
        return join(alone, *links["ends"][chosen].T)

    def in_large(numbers: np.ndarray, share: float, least: int) -> np.ndarray:
        """Whether each link's group has over that share of a class, and over so many of it."""
        (group, label), counts = np.unique([numbers, labels], axis=1, return_counts=True)
        large = group[(counts > least) & (counts > share * np.bincount(labels)[label])]
        return np.isin(numbers[links["ends"][:, 0]], large)

    # An image's few partners may all be in one clique, so the search goes on between the groups.
    known, among = alone, alone
    for _ in range(MOST_SEARCHES):
        pairs = _candidates(images.coarse, among, known)
        new = np.concatenate(
            [links[:0], *(_links(images, some, threshold) for some in _batches(pairs))]
        )
        links = np.concatenate([links, new])
        is_copy, is_near = links["is_copy"], links["correlation"] >= threshold
        groups = linked(is_near)
        known = linked(is_copy) if new["is_copy"].any() else groups
        among = np.flatnonzero(np.bincount(groups)[groups] > 1)
        if not np.any(new["correlation"] >= threshold) or not len(among):
            break

    # A fixed camera shows one scene in every frame, which must not become one group. Nor must a
    # chain of things that merely look alike. A stricter test breaks that, and spares a video.
    is_copy = is_copy & ~(in_large(linked(is_copy), 0.8, CROWD) & links["is_still"])
    is_near &= ~(in_large(linked(is_near), 0.8, 1) & links["is_still"])
    for _ in range(2):
        threshold = (1 + threshold) / 2
        is_near &= ~in_large(linked(is_near), 0.5, CROWD) | (links["correlation"] >= threshold)
    groups = linked(is_near)
    spans_classes = np.bincount(np.unique([groups, labels], axis=1)[0]) > 1
    is_near &= ~(spans_classes & (np.bincount(groups) > len(groups) / 2))[
        groups[links["ends"][:, 0]]
    ]
    copies, groups = linked(is_copy), linked(is_near | is_copy)
    return Found(*(numbers[np.argsort(order)][versions] for numbers in (copies, groups)))


def shared(first: Split, second: Split, *context: Split, near: bool) -> np.ndarray:
    """Which of the first's images have a copy in the second, or else a near-duplicate.

    `context` has the rest of the second's source. Without it, a burst that fills most of a class
    of the second would be taken for a fixed camera.
    """
    numbers = find(first, second, *context, near=near).groups
    return np.isin(numbers[: len(first)], numbers[len(first) :][: len(second)])


def join(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`groups`, with those of each pair of positions made one."""
    if np.array_equal(groups[first], groups[second]):
        return groups
    from scipy import sparse  # Slow to import.

    ends = groups[first], groups[second]
    links = sparse.coo_array((np.ones(len(first), bool), ends), shape=(groups.max() + 1,) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][groups]


def are_copies(first: pictures.Raw, second: pictures.Raw, turn: int) -> bool:
    """Whether `first` is `second` in one of the `thumbnails.orientations`."""
    from randms.train_lib.data.same_picture import is_same  # Slow to import.

    side = min(FINEST, *pictures.header(first).size, *pictures.header(second).size)
    a, b = (pictures.decode(raw, Target((side, side, 3))) for raw in (first, second))
    return is_same(a, thumbnails.turned(b[None], np.array([turn]))[0])


class _Images:
    """Some images of several splits, numbered from 0."""

    def __init__(self, splits: tuple[Split, ...], positions: np.ndarray) -> None:
        places = [(split, row) for split in splits for row in range(len(split))]
        self._places = [places[position] for position in positions]
        batches = map(self.thumbnails, _batches(np.arange(len(positions))))
        self.coarse = np.concatenate([thumbnails.shrunk(x, thumbnails.COARSE) for x in batches])

    def thumbnails(self, numbers: np.ndarray) -> np.ndarray:
        places = map(self._places.__getitem__, numbers)
        return np.stack([split.thumbnails[split.rows[row]] for split, row in places])

    def original(self, number: int) -> pictures.Raw:
        split, row = self._places[number]
        return split.original(row)


def _candidates(coarse: np.ndarray, among: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Pairs of each image and its likeliest partners, of which none is in its `known` group."""
    found = []
    for bucket in _buckets(coarse, among):
        own, orders = (
            thumbnails.sketches(coarse[bucket]),
            thumbnails.orientations(thumbnails.SKETCH),
        )
        fits = np.zeros((len(bucket), len(bucket)), np.float32)
        for view, turn in zip(_VIEWS, _TURNS, strict=True):
            np.maximum(fits, own[:, view] @ own[:, 0, orders[turn]].T, out=fits)
        fits = np.maximum(fits, fits.T) * (known[bucket, None] != known[bucket])
        for _ in range(PARTNERS):
            best = np.arange(len(bucket)), fits.argmax(1)
            found.append((bucket, bucket[best[1]], fits[best]))
            fits[best] = 0
    images, partners, fit = map(np.concatenate, zip(*found, strict=True))
    _, order = np.unique(images * len(coarse) + partners, return_index=True)
    order = order[np.lexsort((-fit[order], images[order]))]
    ranks = np.arange(len(order)) - np.searchsorted(images[order], images[order])
    kept = (ranks < PARTNERS) & (fit[order] > 0.6)
    chosen = order[kept][np.lexsort((-fit[order][kept], ranks[kept] > 0))]
    chosen = chosen[: len(among) + SPARE_PAIRS]
    return np.unique(np.sort(np.column_stack([images[chosen], partners[chosen]])), axis=0)


def _buckets(coarse: np.ndarray, among: np.ndarray) -> Iterator[np.ndarray]:
    """Of neighbours in the listing, and then of similar images, dealt anew several times."""
    if len(among) <= MOST_IN_ONE_BUCKET:
        yield among
        return
    yield from np.array_split(among, -(-len(among) // BUCKET))
    from scipy.fft import dctn  # Slow to import.

    # The sizes of the cosine coefficients, in a form that turning and mirroring do not change.
    side, random = thumbnails.SKETCH, np.random.RandomState(0)
    plain = np.concatenate(
        [thumbnails.sketches(coarse[rows])[:, 0].copy() for rows in _batches(among)]
    )
    sizes = np.abs(dctn(plain.reshape(-1, side, side), axes=(1, 2)))
    spectra = np.hstack([sizes + sizes.mT, np.abs(sizes - sizes.mT)]).reshape(len(among), -1)
    for _ in range(RANDOM_TREES):
        buckets = [np.arange(len(among))]
        while len(buckets[0]) > BUCKET:
            heights = spectra @ random.standard_normal(spectra.shape[1]).astype(np.float32)
            ordered = (bucket[np.argsort(heights[bucket], kind="stable")] for bucket in buckets)
            buckets = [half for bucket in ordered for half in np.array_split(bucket, 2)]
        yield from (among[bucket] for bucket in buckets)


def _links(images: _Images, pairs: np.ndarray, threshold: float) -> np.ndarray:
    """What some pairs turn out to be, as a structured array. Only copies reach a threshold of 1."""
    links = np.zeros(len(pairs), _LINK)
    links["ends"] = pairs
    both = np.stack([thumbnails.sketches(images.coarse[ends]) for ends in pairs.T], 1)
    orders = thumbnails.orientations(thumbnails.SKETCH)[_TURNS]
    fits = np.vecdot(both[:, :, _VIEWS], both[:, ::-1, 0][..., orders])  # Either way round.
    small = np.stack([*map(images.thumbnails, pairs.T)])

    # A nearly symmetric picture may fit best when turned, so the best unturned view is tried too.
    for allowed in (_TURNS != 0, _TURNS == 0) if threshold < 1 else ():
        flat = (fits * allowed).reshape(len(pairs), -1)
        rows = np.flatnonzero(flat.max(1) > fits.max((1, 2)) - 0.1)
        moved, best = np.divmod(flat[rows].argmax(1), len(_VIEWS))
        fixed = thumbnails.turned(small[1 - moved, rows], _TURNS[best])
        correlations, warps = thumbnails.align(fixed, small[moved, rows], _VIEWS[best], threshold)
        links["correlation"][rows] = np.maximum(links["correlation"][rows], correlations)
        links["is_still"][rows] = (warps < STILL) & (_TURNS[best] == 0) & (correlations > 0.5)

    for row in np.flatnonzero(fits[:, 0, :8].max(1) > 0.9):
        turn = copy_turn(*small[:, row])
        first, second = map(images.original, pairs[row])
        if turn is not None and are_copies(first, second, turn):
            links[row] = pairs[row], 1, True, turn == 0
    return links


def copy_turn(first: np.ndarray, second: np.ndarray) -> int | None:
    """The orientation of the second thumbnail in which it may be a copy of the first, if any."""
    from randms.train_lib.data.same_picture import is_same  # Slow to import.

    turns = second.ravel()[thumbnails.orientations(thumbnails.SIDE)]
    a, b = (thumbnails.unit(x - np.float32(x.mean())) for x in (first.ravel(), turns))
    turn = int((fits := b @ a).argmax())
    # One simple shape is often another's mirror image, or a brighter one, by chance.
    is_simple = np.mean(np.hypot(*np.gradient(first.astype(np.float32))) > 1) < 0.2
    if fits[turn] < 0.9 or (
        is_simple and (turn or abs(first.std() / (second.std() + 0.1) - 1) > 0.1)
    ):
        return None
    # Thumbnails cannot show what brightening has clipped, so they rule out only the other pairs.
    is_retoned = abs(first.mean() - second.mean()) > 5
    may_be = is_retoned or is_same(first[..., None], turns[turn].reshape(*first.shape, 1))
    return turn if may_be else None


def _threshold(images: _Images, labels: np.ndarray) -> float:
    """Higher where unrelated pictures correlate too, as parts do that a machine photographed."""
    known = np.flatnonzero(labels)  # An unlabelled image may well be related to any other.
    known = known if len(np.unique(labels[known])) > 1 else np.arange(len(labels))
    first, second = known[np.random.RandomState(0).randint(len(known), size=(2, 400))]
    apart = labels[first] != labels[second]
    pairs = np.flatnonzero(apart if apart.any() else first != second)[:100]
    if not len(pairs):
        return THRESHOLDS[0]
    ends = images.thumbnails(first[pairs]), images.thumbnails(second[pairs])
    usual, _ = thumbnails.align(*ends, np.zeros(len(pairs), int))
    return float(np.clip(np.quantile(usual, 0.9) + MARGIN, *THRESHOLDS))


def _batches(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
