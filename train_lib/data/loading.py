"""`load`: a config's `data` section into a data set."""

import dataclasses
import functools
import logging
import math
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from randms.train_lib.data import sources, unlabelled as pools
from randms.train_lib.data.checks import check_classes
from randms.train_lib.data.dataset import Dataset, Preprocessing, Source, Split
from randms.train_lib.data.decoding import Wanted
from randms.train_lib.data.groups import by_copies_alone, grouped, subject_column
from randms.train_lib.data.limits import MAX_IMAGE_SIZE
from randms.train_lib.data.readers.class_names import class_name
from randms.train_lib.data.readers.listing import Listing
from randms.train_lib.data.splits import (
    HELD_OUT_SHARE,
    listed_rows,
    subset,
    subset_and_spare,
    subset_and_validation,
    suitable_folds,
)
from randms.train_lib.data.store import in_memory
from randms.train_lib.data.summaries import mean_and_std
from randms.train_lib.errors import UsageError, unknown

logger = logging.getLogger(__name__)

FOLDS_LIMIT = 100
FEWEST_USUAL = 3
FEWEST_HELD_OUT = 50  # Fewer leave more than ±10 points of doubt at an accuracy of 85%.


def load(
    source: str,
    *,
    per_class: int | None = None,
    subset_seed: int = 0,
    train_list: str | None = None,
    image_size: int | Sequence[int] | None = None,
    score_on: str = "test",
    validation_per_class: int | None = None,
    channels: int | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    fit: str | None = None,
    group: str | None = None,
    near_duplicates: bool | None = None,
    folds: int | Literal["auto"] | None = None,
    unlabelled: str | None = None,
    unusual: str | None = None,
    listings: Mapping[str, Listing] | None = None,
) -> Dataset:
    """Reads a source, and chooses the images to train on and to score.

    Until a file changes, the same call gives the same object.

    Args:
        source: `fashion_mini`, `tiny_imagenet`, a TFDS name, a folder, an .npz or a .csv.
        per_class: Training images a class; 0 takes all. Unset: 25 for `fashion_mini`, else all.
        subset_seed: Chooses the subset and any hold-out.
        train_list: A text file that names the training images, in place of `per_class`: on each
            line a file's path in the source, or a row's number in its training split.
        image_size: A side, or a height and a width. Unset, what suits the source.
        score_on: "validation" leaves the test split out, and makes sure of a validation split.
        validation_per_class: Holds this many training images a class out for validation.
        channels: 1 for grey, 3 for colour. Unset, as the source is.
        mean: What standardisation subtracts, for pixels in [0, 1]. Unset, the subset's own.
        std: What it divides by. Unset, the subset's own.
        fit: "whole" stretches all of a picture to that size, and "crop" keeps its middle.
            Unset, "whole".
        group: A table's column, or a regular expression whose first group is taken from the
            file's name. A group's images stay on one side of any split. Unset, a column such as
            `patient` if there is one; "" is none.
        near_duplicates: False lets a split divide images that are alike without being copies.
        folds: Cross-validates in so many folds, in place of a hold-out. "auto" does so if the
            source has no split, and `per_class` leaves too few images over to score on.
        unlabelled: More images to learn from: a folder at any depth, any source with its labels
            ignored, or "spare" for the training images that `per_class` leaves out.
        unusual: If the training images are of one class, the name for all that is unlike them.
            Unset, such a source is refused.
        listings: Pictures that are in no file of a source, under names that the others may use.
    """
    _check_whole("per_class", per_class, 0)
    _check_whole("subset_seed", subset_seed, 0, 2**32 - 1)
    _check_whole("validation_per_class", validation_per_class, 1)
    _check_whole("folds", None if folds == "auto" else folds, 2, FOLDS_LIMIT)
    if score_on not in ("test", "validation"):
        raise unknown("data.score_on", score_on, ["test", "validation"])
    if channels not in (None, 1, 3):
        raise unknown("data.channels", channels, ["1", "3"])
    if fit not in (None, "whole", "crop"):
        raise unknown("data.fit", fit, ["whole", "crop"])
    if train_list and per_class:
        raise UsageError("data.train_list and data.per_class each choose the images. Give one.")
    if per_class is None:
        per_class = 25 if source == "fashion_mini" and not train_list else 0

    wanted, listings = Wanted(_size(image_size), channels, fit or "whole"), listings or {}
    given = (
        in_memory(listings[source], wanted)
        if source in listings
        else sources.read(str(source), wanted)
    )
    if unusual and "train" in given.splits and not np.ptp(given.splits["train"].labels):
        given = _usual_or_not(given, unusual)
    else:
        check_classes(given, source)
    if near_duplicates is False and not sources.is_named(source):  # Those are so already.
        given = by_copies_alone(given)
    if subject := subject_column(given) if group is None else str(group):
        given = grouped(given, subject, strict=group is not None)
    channels = given.target.shape[-1]
    dataset = _divide(
        given,
        train_list and listed_rows(given.splits["train"], Path(train_list)),
        per_class,
        subset_seed,
        score_on,
        validation_per_class,
        folds,
        unlabelled == pools.SPARE,
        subject if group is None else None,
        None if mean is None else _per_channel("mean", mean, channels, lowest=0.0),
        None if std is None else _per_channel("std", std, channels, lowest=1e-6),
    )
    if unlabelled in (None, pools.SPARE):
        return pools.add(dataset, given, None) if unlabelled else dataset
    if unlabelled in listings:
        pool = in_memory(listings[unlabelled], given.target)
    else:
        pool = sources.read_unlabelled(str(unlabelled), given.target)
    try:
        pool = grouped(pool, subject, strict=True) if subject else pool
    except UsageError as error:
        raise UsageError(
            f"The unlabelled images must be grouped too, or some may be of a scored group. {error} "
            "Give data.unlabelled a CSV with that column, or set data.group= to group nothing."
        ) from None
    return pools.add(dataset, given, pool, near_duplicates is not False)


@functools.lru_cache(maxsize=8)
def _usual_or_not(given: Source, unusual: str) -> Source:
    name = given.class_names[usual := given.splits["train"].labels[0]]
    if name == unusual:
        raise UsageError(f"The one class is {name!r}, which is data.unusual too. Rename either.")
    if len(np.unique(given.splits["train"].groups)) < FEWEST_USUAL:
        raise UsageError(
            f"The training images have the one class {name!r}. A classifier needs two, and a model "
            f"of what is unusual needs {FEWEST_USUAL} different images."
        )
    logger.info(
        "All the training images are %r, so it will learn to flag what is unlike them.", name
    )
    splits = {
        key: dataclasses.replace(split, labels=(split.labels != usual).astype(np.int32))
        for key, split in given.splits.items()
    }
    return dataclasses.replace(given, splits=splits, class_names=(name, unusual))


@functools.lru_cache(maxsize=32)
def _divide(
    given: Source,
    listed: Any,
    per_class: int,
    subset_seed: int,
    score_on: str,
    validation_per_class: int | None,
    folds: int | str | None,
    shares_spare: bool,
    subject: str | None,
    mean: tuple[float, ...] | None,
    std: tuple[float, ...] | None,
) -> Dataset:
    names = given.class_names
    train, validation, test = map(given.splits.get, ("train", "validation", "test"))
    assert train is not None
    if validation_per_class and test is None:
        test = validation  # The hold-out takes its place, which frees it for the final score.
    if score_on == "validation":
        test = None
    spare, left_over = None, len(train) - per_class * len(names) if per_class else 0
    if listed:
        train, spare = subset_and_spare(train, listed)
        left_over = len(spare)
    if folds == "auto":
        free = left_over * HELD_OUT_SHARE if shares_spare else left_over
        is_unsplit = not (validation or test or validation_per_class) and score_on == "test"
        folds = "auto" if free < FEWEST_HELD_OUT and is_unsplit else None
    holds_out = validation_per_class or (validation is None and test is None and not folds)
    if holds_out and spare and (validation_per_class or shares_spare):
        _, validation = subset_and_validation(spare, names, 0, subset_seed, validation_per_class)
    elif holds_out and spare:
        validation = spare
    elif holds_out:
        train, validation = subset_and_validation(
            train, names, per_class, subset_seed, validation_per_class, shares_spare=shares_spare
        )
    else:
        train = subset(train, names, per_class, subset_seed)

    if mean is None or std is None:
        own_mean, own_std = mean_and_std(train)
        mean, std = own_mean if mean is None else mean, own_std if std is None else std
    shape, fit, value_range = given.target
    scored = {"validation": validation, "test": test}
    unseen = {name: ~_is_seen(split, train, not subject) for name, split in scored.items() if split}
    preprocessing = Preprocessing(shape, mean, std, fit, value_range)
    count = suitable_folds(train.labels, train.groups) if folds == "auto" else int(folds or 0)
    dataset = Dataset(train, validation, test, names, preprocessing, unseen, count)
    if subject:
        logger.info("Images with the same %r stay in one split (data.group).", subject)
    _report(dataset)
    return dataset


def _is_seen(split: Split, train: Split, by_group: bool) -> np.ndarray:
    """Only a `data.group` that the user named takes more than copies out of a score.

    A published test split shares no group with its training split, and so is scored whole.
    """
    is_copy = np.isin(split.copies, train.copies) & np.isin(split.groups, train.groups)
    return is_copy | (split.in_named_groups(train.group_names) & by_group)


def load_for_scoring(
    source: str,
    preprocessing: Preprocessing,
    names: Sequence[str],
    *,
    group: str | None = None,
    others: int = -1,
) -> tuple[str, Split]:
    """A source's test split, else validation, else its only one, with that split's name.

    Its classes are matched by name with a trained model's `names`, and numbered as those are.
    Any other is the class `others`, or is refused. A `group` that the source lacks is ignored.
    """
    given = sources.read(str(source), preprocessing.target)
    if subject := subject_column(given) if group is None else str(group):
        given = grouped(given, subject, strict=False)
    chosen = next(name for name in ("test", "validation", "train") if name in given.splits)
    split = given.splits[chosen]
    known = {class_name(name): number for number, name in enumerate(names)}
    numbers = np.array(
        [known.get(class_name(name), others) for name in given.class_names], np.int32
    )
    if lacking := [given.class_names[i] for i in np.unique(split.labels) if numbers[i] < 0]:
        raise UsageError(
            f"{source} has classes that the model lacks: {', '.join(map(repr, lacking))}. "
            f"The model's are: {', '.join(map(repr, names))}."
        )
    # As in training, a group that was not asked for widens the interval and leaves nothing out.
    named = split.group_names if group else np.full(len(split), "")
    return chosen, dataclasses.replace(split, labels=numbers[split.labels], group_names=named)


def load_files(files: Sequence[Path], preprocessing: Preprocessing) -> Split:
    """Pictures with no labels, each named by its path."""
    return sources.read_files(files, preprocessing.target)


def _size(given: int | Sequence[int] | None) -> tuple[int, int] | None:
    if given is None:
        return None
    sides: list[Any] = list(given) if isinstance(given, list | tuple) else [given, given]
    if len(sides) != 2 or None in sides:
        raise UsageError(f"data.image_size must be a side, or a height and a width, not {given!r}.")
    for side in sides:
        _check_whole("image_size", side, 1, MAX_IMAGE_SIZE)
    return int(sides[0]), int(sides[1])


def _check_whole(name: str, value: object, low: int, high: float = math.inf) -> None:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if value is not None and not (whole and low <= value <= high):  # type: ignore[operator]
        limit = f"from {low} to {high}" if high < math.inf else f"of {low} or more"
        raise UsageError(f"data.{name} must be a whole number {limit}, not {value!r}.")


def _per_channel(name: str, value: object, channels: int, lowest: float) -> tuple[float, ...]:
    try:
        values = np.broadcast_to(np.asarray(value, float), channels)
        if ((lowest <= values) & (values <= 1)).all():
            return tuple(values.tolist())
    except (TypeError, ValueError):
        pass
    raise UsageError(
        f"data.{name} must be one number or one a channel ({channels}), each from {lowest:g} to 1, "
        f"not {value!r}."
    )


def _report(dataset: Dataset) -> None:
    """Logs the counts a class, and any scored images that training has seen."""
    names, splits = dataset.class_names, dataset.splits
    logger.info("%d classes, in images of %d×%d×%d.", len(names), *dataset.preprocessing.shape)
    if value_range := dataset.preprocessing.value_range:
        logger.info("In images of more than 8 bits, %g is black and %g white.", *value_range)
    for name, split in splits.items():
        counts = np.bincount(split.labels, minlength=len(names))
        fewest, most = counts.argmin(), counts.argmax()
        if counts[fewest] == counts[most] and len(names) > 5:
            detail = f"{counts[most]} a class"
        elif len(names) <= 20:
            detail = ", ".join(f"{n} {count}" for n, count in zip(names, counts, strict=True))
        else:
            detail = f"from {counts[fewest]} ({names[fewest]}) to {counts[most]} ({names[most]})"
        logger.info("%s: %d images (%s).", name.capitalize(), len(split), detail)

    for name in splits.keys() - {"train"}:
        split, unseen = splits[name], dataset.unseen[name]
        if not unseen.all():
            logger.warning(
                f"The {name} split shares {(~unseen).sum()} of its {len(unseen)} images with the "
                "train split, as copies or by their group, such as "
                f"{split.names[~unseen][0]}. Its score leaves them out."
            )
        if (alike := unseen & np.isin(split.groups, dataset.train.groups)).any():
            logger.warning(
                f"{alike.sum()} of the {len(split)} {name} images look very like a training image "
                f"or share its group, such as {split.names[alike][0]}. You supplied the split, so "
                "they are still scored. If they show the same thing, the score is too high."
            )
