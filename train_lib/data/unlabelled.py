"""`data.unlabelled`: a pool of images without labels, none of which is ever scored."""

import dataclasses
import functools
import logging

import numpy as np

from randms.train_lib.data import duplicates
from randms.train_lib.data.dataset import NO_LABEL, Dataset, Source, Split
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

SPARE = "spare"


def without_labels(split: Split) -> Split:
    return dataclasses.replace(split, labels=np.full(len(split), NO_LABEL, np.int32))


@functools.lru_cache(maxsize=32)
def add(dataset: Dataset, source: Source, pool: Source | None, near: bool = True) -> Dataset:
    """`dataset`, a part of `source`, with the images of `pool`, or else with the spare ones.

    A test split that the dataset leaves aside is kept out too, since it may be scored later.
    """
    scored = [split for name, split in source.splits.items() if name != "train"]
    scored += [dataset.held_out(name) for name in dataset.unseen if name != "test"]
    held_out = Split.joined(scored)
    if pool:
        images = without_labels(Split.joined(list(pool.splits.values())))
        is_scored = duplicates.shared(images, held_out, dataset.train, near=near)
        is_scored |= images.in_named_groups(held_out.group_names)
    else:
        images = _spare(source.splits["train"], dataset.labelled())
        is_scored = np.isin(images.groups, held_out.groups) | np.isin(
            images.copies, held_out.copies
        )
    images = _cleared(images, dataset.train, is_scored)
    logger.info("Unlabelled: %d images.", len(images))
    return dataclasses.replace(dataset, unlabelled=images)


def _spare(everything: Split, used: Split) -> Split:
    """Their labels stay, only to tell how good the pseudo-labels are."""
    rest = everything.take(~np.isin(everything.rows, used.rows))
    if not len(rest):
        raise UsageError(
            "data.unlabelled=spare takes the training images that data.per_class leaves out, and "
            "it leaves none. Lower it, or set data.unlabelled to a folder of more images."
        )
    return rest


def _cleared(pool: Split, train: Split, is_scored: np.ndarray) -> Split:
    """Less the scored images with their copies and groups, and the training images themselves."""
    is_labelled = np.isin(pool.digests, train.digests) & ~is_scored
    if is_scored.any():
        logger.warning(
            f"Leaving out {is_scored.sum()} of the {len(pool)} unlabelled images, which are scored "
            f"images, very like them or of their groups, such as {pool.names[is_scored][0]}."
        )
    if is_labelled.any():
        logger.info("%d unlabelled images are training images too.", is_labelled.sum())
    if (is_scored | is_labelled).all():
        raise UsageError(
            f"All {len(pool)} images of data.unlabelled are scored or labelled ones, or copies of "
            "them, so none is left to learn from."
        )
    return pool.take(~is_scored & ~is_labelled)
