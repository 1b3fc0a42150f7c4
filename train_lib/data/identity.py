"""What a run stores of its images, so that it knows them again. No picture can be made from it."""

import dataclasses
import functools
import logging
from pathlib import Path

import numpy as np

from randms.train_lib.data import duplicates, pictures, thumbnails
from randms.train_lib.data.dataset import NO_LABEL, Dataset, Identity, Split, Target
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

SIDE, BITS = 24, 256  # A signature is the signs of random projections of a small picture's detail.
# The bits in which a copy may differ, if the file is there to confirm it, and if it is not.
MOST_DIFFERING, MOST_DIFFERING_UNCONFIRMED = 64, 20
_AT_ONCE = 256


def identify(split: Split) -> Identity:
    """Arrays with a row for each image, which `np.savez` stores without pickling."""
    names = "names", "files", "digests", "labels", "group_names"
    starts = range(0, len(split), _AT_ONCE)
    signs = [_signs(split.thumbnails[split.rows[i : i + _AT_ONCE]])[:, 0] > 0 for i in starts]
    return {name: getattr(split, name) for name in names} | {
        "signatures": np.packbits(np.concatenate(signs), axis=1)
    }


def upgraded(identity: Identity) -> Identity:
    """Format 3 stored thumbnails in place of signatures, and no files."""
    if "thumbnails" not in identity:
        return identity
    grey = (identity := dict(identity)).pop("thumbnails") @ np.array([0.3, 0.59, 0.11])
    signatures = np.packbits(_signs(grey)[:, 0] > 0, axis=1)
    return identity | {"signatures": signatures, "files": np.full(len(grey), "")}


def identities(dataset: Dataset) -> dict[str, Identity]:
    found = {name: identify(split) for name, split in dataset.splits.items()}
    if pool := dataset.unlabelled:
        found["unlabelled"] = identify(pool) | {"labels": np.full(len(pool), NO_LABEL, np.int32)}
    return found | {"earlier": dataset.earlier}


def recognise(split: Split, identity: Identity) -> np.ndarray:
    """Which of a split's images are those identified, copies of them, or of their `data.group`."""
    known = 2 * np.unpackbits(identity["signatures"], axis=1).astype(np.float32) - 1
    found = np.isin(split.digests, identity["digests"])
    for start in range(0, len(split) if len(known) else 0, _AT_ONCE):
        small = split.thumbnails[split.rows[start : start + _AT_ONCE]]
        for row, signs in enumerate(_signs(small), start):
            differing = (BITS - (signs @ known.T).max(0)) / 2
            found[row] = found[row] or any(
                _is_copy(split.take(np.array([row])), identity["files"][i], differing[i], known[i])
                for i in np.argsort(differing)[: duplicates.PARTNERS]
                if differing[i] <= MOST_DIFFERING
            )
    return split.in_named_groups(identity["group_names"]) | np.isin(
        split.copies, split.copies[found]
    )


def after(dataset: Dataset, earlier: Identity, *, needs_folds: bool = True) -> Dataset:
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
            learnt = {key: values[is_labelled] for key, values in earlier.items()}
            if name != "folds":  # `counts` has settled the subjects that this run trains on too.
                learnt["group_names"] = np.setdiff1d(
                    learnt["group_names"], dataset.train.group_names
                )
            counts = counts & ~np.isin(split.groups, split.groups[recognise(split, learnt)])
            if pooled := np.sum(counts & np.isin(split.digests, earlier["digests"])):
                logger.info("The earlier run saw %d scored images, without their labels.", pooled)
        if not counts.any() and (needs_folds or name != "folds"):
            raise UsageError(
                "The earlier run was trained on every image that this one would be scored on. Add "
                "images that it has not seen, or a test split."
            )
        unseen[name] = counts
    return dataclasses.replace(dataset, unseen=unseen, earlier=earlier)


def _is_copy(image: Split, file: str, differing: float, signature: np.ndarray) -> bool:
    try:
        _, theirs = pictures.decode_with_thumbnail(Path(file), Target((*thumbnails.SHAPE, 1)))
    except Exception:  # There is no such file, or Pillow raises one of a dozen kinds.
        return differing <= MOST_DIFFERING_UNCONFIRMED
    if (BITS - _signs(theirs[None])[0, 0] @ signature) / 2 > MOST_DIFFERING_UNCONFIRMED:
        return differing <= MOST_DIFFERING_UNCONFIRMED  # Another picture has taken its place.
    turn = duplicates.copy_turn(theirs, image.thumbnails[image.rows[0]])
    return turn is not None and duplicates.are_copies(Path(file), image.original(0), turn)


def _signs(small: np.ndarray) -> np.ndarray:
    """Of each picture in each orientation. All are 0 for a blank one, which agrees with none."""
    detail = thumbnails.detail(small, SIDE, 1.2 * small.shape[1] / 64, 4 * small.shape[1] / 64)
    turns = detail.reshape(len(small), -1)[:, thumbnails.orientations(SIDE)].round(2)
    return np.sign(turns @ _directions())


@functools.cache
def _directions() -> np.ndarray:
    return np.random.RandomState(0).standard_normal((SIDE**2, BITS)).astype(np.float32)
