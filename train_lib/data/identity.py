"""What a run stores of its images, so that it knows them again. No picture can be made from it."""

import dataclasses
import logging

import numpy as np

from randms.train_lib.data import thumbnails
from randms.train_lib.data.copies import group_copies
from randms.train_lib.data.dataset import NO_LABEL, Dataset, Identity, Split
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

BITS = 256  # Of a signature: the signs of random projections of a thumbnail's fine detail.
MOST_DIFFERING = 40
_AT_ONCE = 256


def identify(split: Split) -> Identity:
    """Arrays with a row for each image, which `np.savez` stores without pickling."""
    each = {name: getattr(split, name) for name in ("names", "digests", "labels", "group_names")}
    return signed(each | {"thumbnails": split.thumbnails[split.rows]})


def signed(identity: Identity) -> Identity:
    """With signatures in place of any thumbnails, which format 3 stored."""
    kept = {name: values for name, values in identity.items() if name != "thumbnails"}
    if "thumbnails" in identity:
        kept["signatures"] = np.packbits(_signs(identity["thumbnails"]) > 0, axis=1)
    return kept


def identities(dataset: Dataset) -> dict[str, Identity]:
    found = {name: identify(split) for name, split in dataset.splits.items()}
    if pool := dataset.unlabelled:
        found["unlabelled"] = identify(pool) | {"labels": np.full(len(pool), NO_LABEL, np.int32)}
    return found | {"earlier": dataset.earlier}


def recognise(split: Split, identity: Identity) -> np.ndarray:
    """Which of a split's images are those identified, duplicates of them, or of their groups."""
    known = 2 * np.unpackbits(identity["signatures"], axis=1).astype(np.float32) - 1
    found = np.isin(split.digests, identity["digests"])
    for start in range(0, len(split) if len(known) else 0, _AT_ONCE):
        small = split.thumbnails[split.rows[start : start + _AT_ONCE]]
        for order in thumbnails.orientations(thumbnails.SIDE):
            agreement = (_signs(small, order) @ known.T).max(1)
            found[start : start + _AT_ONCE] |= agreement >= BITS - 2 * MOST_DIFFERING
    return _with_their_groups(split, found, identity["group_names"])


def shares(split: Split, other: Split) -> np.ndarray:
    """As `recognise`, and more exact, for images that are at hand."""
    small = np.concatenate([s.thumbnails[s.rows] for s in (split, other)])
    digests, labels = (
        np.hstack([split.digests, other.digests]),
        np.hstack([split.labels, other.labels]),
    )
    here, there = np.split(group_copies(small, digests, labels - NO_LABEL), [len(split)])
    return _with_their_groups(split, np.isin(here, there), other.group_names)


def after(dataset: Dataset, earlier: Identity) -> Dataset:
    """`dataset`, in whose scores no image counts whose label an `earlier` run learnt."""
    unseen = {}
    for name, counts in dataset.unseen.items():
        if not counts.any():
            raise UsageError(
                f"Every {name} image is also a training image, a copy of one, or of its group, so "
                "none is left to score. Leave that split out, and one is held out for you."
            )
        if earlier:
            split, is_labelled = dataset.held_out(name), earlier["labels"] != NO_LABEL
            counts = counts & ~recognise(split, {k: v[is_labelled] for k, v in earlier.items()})
            if pooled := np.sum(counts & np.isin(split.digests, earlier["digests"])):
                logger.info("The earlier run saw %d scored images, without their labels.", pooled)
        if not counts.any():
            raise UsageError(
                "The run in model.weights was trained on every image that this one would be scored "
                "on. Add images that it has not seen, or a test split."
            )
        unseen[name] = counts
    return dataclasses.replace(dataset, unseen=unseen, earlier=earlier)


def _with_their_groups(split: Split, found: np.ndarray, group_names: np.ndarray) -> np.ndarray:
    named = (split.group_names != "") & np.isin(split.group_names, group_names)
    return np.isin(split.groups, split.groups[found | named])


def _signs(small: np.ndarray, order: np.ndarray | slice = slice(None)) -> np.ndarray:
    """All are 0 for a picture with no detail, which then agrees with none."""
    directions = np.random.RandomState(0).standard_normal((thumbnails.SIDE**2, BITS))
    return np.sign(thumbnails.texture(small)[:, order] @ directions.astype(np.float32))
