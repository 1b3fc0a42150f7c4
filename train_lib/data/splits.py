"""Seeded, class-balanced subsets and hold-outs.

One shuffle of each class serves them all. Subsets come from its front, so that smaller ones nest
in larger, and hold-outs from its back, so that they do not depend on the subset's size.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from randms.train_lib.data.checks import has_two_labels
from randms.train_lib.data.dataset import Split
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.2
MOST_FOLDS = 10

Classes = dict[str, np.ndarray]  # Each class's examples, as shuffled positions in a split.


def subset(split: Split, names: Sequence[str], per_class: int, seed: int) -> Split:
    """`per_class` examples of each class, or all of them for 0."""
    return _take(split, _first(_shuffled(split, names, seed), per_class).values())


def subset_and_validation(
    split: Split,
    names: Sequence[str],
    per_class: int,
    seed: int,
    held_per_class: int | None,
    *,
    shares_spare: bool = False,
) -> tuple[Split, Split]:
    """A subset to train on, and validation images with which it shares no group.

    Those are `held_per_class` of each class; or else all that the subset leaves spare, if every
    class has some, or a fifth of that if it `shares_spare`; or else a fifth of the subset's groups.
    """
    classes = _shuffled(split, names, seed)
    groups = split.groups
    if held_per_class is None:
        chosen = _first(classes, per_class)
        spare = ~np.isin(groups, groups[np.concatenate(list(chosen.values()))])
        if all(spare[members].any() for members in classes.values()):
            if shares_spare:
                rest = {name: members[spare[members]] for name, members in classes.items()}
                spare = np.isin(groups, list(_held_groups(split, rest, None)) or groups[spare])
            return _take(split, chosen.values()), split.take(np.flatnonzero(spare))
        if per_class:
            logger.info("A class has no images to spare: validating on a fifth of the subset.")
        classes, per_class = chosen, 0

    for name, members in classes.items():
        if held_per_class and held_per_class >= len(members):
            raise UsageError(
                f"data.validation_per_class is {held_per_class}, which leaves nothing to train on: "
                f"class {name!r} has {len(members)} images."
            )
    is_held = np.isin(groups, list(_held_groups(split, classes, held_per_class)))
    held = {name: members[is_held[members]] for name, members in classes.items()}
    if lacking := [name for name, members in held.items() if not len(members)]:
        if len(lacking) == len(held):
            raise UsageError(
                "No class has two different images or groups, so none is left to validate on."
            )
        logger.warning("Too few different images to validate on: %s.", ", ".join(lacking))
    rest = {name: members[~is_held[members]] for name, members in classes.items()}
    chosen = _first(rest, per_class, " beside those held out")
    return _take(split, chosen.values()), _take(split, held.values())


def listed_rows(split: Split, file: Path) -> tuple[int, ...]:
    """The positions of the images that a text file names, by path or by number."""
    try:
        lines = [line.strip() for line in file.expanduser().read_text("utf-8-sig").splitlines()]
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read data.train_list as UTF-8 text: {error}.") from None
    known = {str(row): row for row in range(len(split))}
    for row, name in enumerate(split.names.tolist()):
        known |= dict.fromkeys([name, name.removeprefix("train/")], row)
    for number, line in enumerate(lines, 1):
        if line and line not in known:
            raise UsageError(
                f"Line {number} of {file}, {line[:80]!r}, is neither a training image, such as "
                f"{split.names[0]}, nor a number below {len(split)}."
            )
    rows = sorted({known[line] for line in lines if line})
    if len(np.setdiff1d(split.labels, split.labels[rows])):
        raise UsageError(f"{file} must name a training image of every class.")
    return tuple(rows)


def subset_and_spare(split: Split, rows: Sequence[int]) -> tuple[Split, Split]:
    """Those rows, and the images that share no group with them."""
    chosen = split.take(np.array(rows))
    return chosen, split.take(~np.isin(split.groups, chosen.groups))


def suitable_folds(labels: np.ndarray, groups: np.ndarray) -> int:
    """So many that each holds one group of a typical class.

    With more, the class that is held out would be the rarest in training, and would score low.
    """
    groups_a_class = np.bincount(np.unique([labels, groups], axis=1)[0])
    return int(np.clip(np.median(groups_a_class), 2, MOST_FOLDS))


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


def _held_groups(split: Split, classes: Classes, images: int | None) -> set[int]:
    """A fifth of each class's groups, or enough for so many `images`, and never a class's last."""
    # A picture filed under two classes has no right answer, so it stays in training.
    torn = set(split.groups[has_two_labels(split.copies, split.labels)].tolist())

    queues, sizes, homes = {}, {}, defaultdict(list)
    for name, members in classes.items():
        # One fixed image stands for each group, so that a large group is no likelier than a small.
        ordered = np.sort(members)
        groups, firsts, counts = np.unique(
            split.groups[ordered], return_index=True, return_counts=True
        )
        queues[name] = split.groups[members[np.isin(members, ordered[firsts])]][::-1].tolist()
        sizes[name] = dict(zip(groups.tolist(), counts.tolist(), strict=True))
        for group in queues[name]:
            homes[group].append(name)

    held: set[int] = set()
    left = {name: len(queue) for name, queue in queues.items()}
    # A group may be in several classes, so those with the fewest choose first.
    for name, queue in sorted(queues.items(), key=lambda item: len(item[1])):
        worth = sizes[name] if images else dict.fromkeys(queue, 1)
        wanted = images or max(1, round(HELD_OUT_SHARE * len(queue)))
        wanted -= sum(worth[group] for group in queue if group in held)
        for group in queue:
            free = group not in held and group not in torn
            if wanted > 0 and free and all(left[home] > 1 for home in homes[group]):
                held.add(group)
                wanted -= worth[group]
                left.update({home: left[home] - 1 for home in homes[group]})
    return held


def _take(split: Split, positions: Iterable[np.ndarray]) -> Split:
    return split.take(np.sort(np.concatenate(list(positions))))
