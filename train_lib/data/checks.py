"""What a source's classes and images must satisfy before they are split."""

import logging

import numpy as np

from randms.train_lib.data.dataset import Source
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

_MAX_NAMED = 20


def check_classes(given: Source, source: str) -> None:
    """Refuses a source on which no classifier can be trained and scored."""
    if "train" not in given.splits:
        raise UsageError(f"{source} has no training images, only {' and '.join(given.splits)}.")
    trained = np.unique(given.splits["train"].labels)
    for name, split in given.splits.items():
        if unknown := [given.class_names[i] for i in np.setdiff1d(split.labels, trained)]:
            raise UsageError(
                f"The {name} split of {source} has classes that its training split lacks: "
                f"{', '.join(map(repr, unknown))}."
            )
    if len(trained) < 2:
        only = given.class_names[trained[0]]
        raise UsageError(
            f"{source} has the one class {only!r}, and a classifier needs two. Give a folder for "
            "each class, or a CSV. With --config=finetune, it would learn to flag unusual images."
        )


def has_two_labels(copies: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each image shares its value in `copies` with one of another class."""
    _, picture = np.unique(copies, return_inverse=True)
    return np.bincount(np.unique([picture, labels], axis=1)[0])[picture] > 1


def name_conflicts(source: Source) -> None:
    """Warns of each picture that is filed under two classes, itself or as a copy."""
    groups, labels, names = (
        np.concatenate([getattr(split, field) for split in source.splits.values()])
        for field in ("copies", "labels", "names")
    )
    (group, _), firsts = np.unique([groups, labels], axis=1, return_index=True)
    torn = np.flatnonzero(np.bincount(group) > 1)
    lines = [
        " and ".join(f"{names[i]} ({source.class_names[labels[i]]})" for i in firsts[group == one])
        for one in torn[:_MAX_NAMED]
    ]
    if lines:
        count = "One picture is" if len(torn) == 1 else f"{len(torn)} pictures are each"
        logger.warning("\n  ".join([f"{count} filed under two classes. Choose one:", *lines]))
