"""`data.unlabelled`: a pool of images without labels, none of which is ever scored."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from randms.train_lib.data.dataset import NO_LABEL, Source, Split
from randms.train_lib.data.identity import identify, recognise
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

SPARE = "spare"


def without_labels(split: Split) -> Split:
    return dataclasses.replace(split, labels=np.full(len(split), NO_LABEL, np.int32))


def whole(source: Source) -> Split:
    """All its splits' images."""
    return without_labels(Split.joined(list(source.splits.values())))


def spare(everything: Split, used: Sequence[Split]) -> Split:
    """The rest of a training split. Their labels stay, only to tell how good the guesses are."""
    rest = everything.take(~np.isin(everything.rows, Split.joined(used).rows))
    if not len(rest):
        raise UsageError(
            "data.unlabelled=spare takes the training images that data.per_class leaves out, and "
            "it leaves none. Lower it, or set data.unlabelled to a folder of more images."
        )
    return rest


def cleared(pool: Split, train: Split, scored: Sequence[Split], *, same_source: bool) -> Split:
    """Less the scored images with their copies and groups, and the training images themselves."""
    others = Split.joined(scored)
    is_scored = recognise(without_labels(pool), identify(others))
    if same_source:
        is_scored |= np.isin(pool.groups, others.groups)
    is_labelled = np.isin(pool.digests, train.digests) & ~is_scored
    if is_scored.any():
        logger.warning(
            f"Leaving out {is_scored.sum()} of the {len(pool)} unlabelled images, which are scored "
            f"images, copies of them or of their groups, such as {pool.names[is_scored][0]}."
        )
    if is_labelled.any():
        logger.info("%d unlabelled images are training images too.", is_labelled.sum())
    if (is_scored | is_labelled).all():
        raise UsageError(
            f"All {len(pool)} images of data.unlabelled are scored or labelled ones, or copies of "
            "them, so none is left to learn from."
        )
    return pool.take(~is_scored & ~is_labelled)
