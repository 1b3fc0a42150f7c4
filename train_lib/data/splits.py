"""Seeded, class-balanced subsets and hold-outs.

One shuffle of each class serves them all. Subsets come from its front, so that smaller ones nest
in larger, and hold-outs from its back, so that they do not depend on the subset's size.
"""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from randms.train_lib.data.dataset import Split
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.2

Classes = dict[str, np.ndarray]  # Each class's examples, as shuffled positions in a split.


def subset(split: Split, names: Sequence[str], per_class: int, seed: int) -> Split:
    """`per_class` examples of each class, or all of them for 0."""
    return _take(split, _first(_shuffled(split, names, seed), per_class).values())


def subset_and_validation(
    split: Split, names: Sequence[str], per_class: int, seed: int, held_per_class: int | None
) -> tuple[Split, Split]:
    """A subset to train on, and validation images of which it holds no copy.

    Those are `held_per_class` of each class; or else all that the subset leaves spare, if every
    class has some; or else a fifth of the subset.
    """
    classes = _shuffled(split, names, seed)
    groups = split.groups
    if held_per_class is None:
        chosen = _first(classes, per_class)
        spare = ~np.isin(groups, groups[np.concatenate(list(chosen.values()))])
        if all(spare[members].any() for members in classes.values()):
            return _take(split, chosen.values()), split.take(np.flatnonzero(spare))
        if per_class:
            logger.info("A class has no images to spare: validating on a fifth of the subset.")
        classes, per_class = chosen, 0

    # A picture filed under two classes has no one side to go to, so it stays in training.
    pairs = np.unique(np.stack([groups, split.labels]), axis=1)
    movable = np.bincount(pairs[0])[groups] == 1
    held = {}
    for name, members in classes.items():
        wanted = held_per_class or max(1, round(HELD_OUT_SHARE * len(members)))
        if held_per_class and held_per_class >= len(members):
            raise UsageError(
                f"data.validation_per_class is {held_per_class}, which leaves nothing to train on: "
                f"class {name!r} has {len(members)} images."
            )
        held[name] = _last_groups(members[movable[members]], groups, wanted)
    if lacking := [name for name, members in held.items() if not len(members)]:
        if len(lacking) == len(held):
            raise UsageError("No class has two different images, so none is left to validate on.")
        logger.warning("Too few different images to validate on: %s.", ", ".join(lacking))
    rest = {name: members[~np.isin(members, held[name])] for name, members in classes.items()}
    chosen = _first(rest, per_class, " beside those held out")
    return _take(split, chosen.values()), _take(split, held.values())


def _shuffled(split: Split, names: Sequence[str], seed: int) -> Classes:
    random = np.random.RandomState(seed)  # Unlike Generator's, its stream is frozen.
    ends = np.bincount(split.labels, minlength=len(names)).cumsum()
    members = np.split(np.argsort(split.labels, kind="stable"), ends[:-1])
    return {n: random.permutation(m) for n, m in zip(names, members, strict=True) if len(m)}


def _first(classes: Classes, count: int, where: str = "") -> Classes:
    smallest = min(classes, key=lambda name: len(classes[name]))
    if count > len(classes[smallest]):
        raise UsageError(
            f"data.per_class is {count}, but class {smallest!r} has only {len(classes[smallest])} "
            f"training images{where}. Ask for that many or fewer, or for 0 to take all."
        )
    return {name: members[: count or None] for name, members in classes.items()}


def _last_groups(members: np.ndarray, groups: np.ndarray, wanted: int) -> np.ndarray:
    """Whole groups of copies from the back, never all: those that fit in `wanted`, or else one."""
    by_group: dict[int, list[int]] = {}
    for member in members[::-1]:
        by_group.setdefault(groups[member], []).append(member)
    candidates = list(by_group.values())[:-1]
    held: list[int] = []
    for copies in candidates:
        if len(held) + len(copies) <= wanted:
            held += copies
    return np.array(held or min(candidates, key=len, default=[]), int)


def _take(split: Split, positions: Iterable[np.ndarray]) -> Split:
    return split.take(np.sort(np.concatenate(list(positions))))
