"""Cross-validation: each image's logits from a model that saw neither it nor its group."""

import contextlib
import functools
import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from randms.train_lib import data, parallel
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.classifier import Weights
from randms.train_lib.runs.checkpoints import Checkpoints
from randms.train_lib.runs.folder import Run
from randms.train_lib.training import loop
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.trainer import Trainer

logger = logging.getLogger(__name__)


class Fold(NamedTuple):
    logits: np.ndarray  # Of the images that it held out.
    images_seen: int
    seconds: float


def deal(split: data.Split, count: int, seed: int) -> np.ndarray:
    """Each image's fold. Groups are dealt round in a random order, a class at a time."""
    _, firsts, groups = np.unique(split.groups, return_index=True, return_inverse=True)
    if len(firsts) < count:
        raise UsageError(f"data.folds={count}, but there are only {len(firsts)} groups of images.")
    order = np.random.RandomState(seed).permutation(len(firsts))
    order = order[np.argsort(split.labels[firsts][order], kind="stable")]
    return (np.argsort(order) % count)[groups]


class Folds:
    """Trains without each fold of a split in turn."""

    def __init__(
        self,
        settings: Settings,
        dataset: data.Dataset,
        split: data.Split,
        dealt: np.ndarray,
        start: Callable[[data.Split], Weights],
    ) -> None:
        # Streamed batches have one shape whatever a fold's size, and so need one compilation.
        self._settings = settings.replace({"train.resident_mb": 0})
        self._trainer = Trainer(self._settings, dataset.preprocessing, dataset.class_names)
        self._split, self._dealt, self._start = split, dealt, start
        self._unlabelled = dataset.unlabelled

    def train(self, fold: int, store: Checkpoints | None = None) -> Fold:
        """With a `store`, it saves and goes on as a run does."""
        train, rest = self._settings.train, self._split.take(self._dealt != fold)
        logger.info("Fold %d of %d: %d steps.", fold + 1, self._dealt.max() + 1, train.steps)
        stepper = loop.Stepper(self._trainer, self._settings, rest, self._unlabelled)
        if store:
            state, tally = loop.restore(stepper, store, lambda: self._start(rest))
            with contextlib.closing(Progress(tally.step, train.steps)) as progress:
                state = loop.Loop(stepper, store, lambda _: {}, lambda _: None, progress).run(
                    state, tally
                )
        else:
            tally = loop.Tally()
            state, _ = stepper.advance(stepper.start(self._start(rest)), tally, train.steps)
        held_out, size = self._split.take(self._dealt == fold), train.batch_size // train.accumulate
        return Fold(
            self._trainer.score(state.averaged, held_out, size), tally.images_seen, tally.seconds
        )


def cross_validate(
    run: Run, settings: Settings, dataset: data.Dataset, start: Callable[[data.Split], Weights]
) -> Fold:
    """All of a run's folds as one. Each is kept as it ends, so that a restart passes over it."""
    dealt = deal(dataset.train, dataset.folds, settings.data["subset_seed"])
    settings = settings.replace({"train.epochs": None, "train.steps": _steps(settings, dataset)})
    folds, done = Folds(settings, dataset, dataset.train, dealt, start), []
    for number in range(dataset.folds):
        name, unfinished = f"fold{number}", f"fold{number}-checkpoints"
        if not (found := run.extra(name)):
            found = folds.train(number, run.extra_checkpoints(unfinished))._asdict()
            parallel.on_first_host(functools.partial(run.keep_extra, name, found))
        parallel.on_first_host(functools.partial(run.drop_extra, unfinished))
        done.append([found[field] for field in Fold._fields])
    logits, images_seen, seconds = zip(*done, strict=True)
    return Fold(gather(dealt, [*logits]), int(sum(images_seen)), float(sum(seconds)))


def share(settings: Settings, dataset: data.Dataset) -> float:
    """A fold's share of the run's images, times its share of the run's steps."""
    return (1 - 1 / dataset.folds) * _steps(settings, dataset) / settings.train.steps


def _steps(settings: Settings, dataset: data.Dataset) -> int:
    """Folds that the run chose for itself together cost as much as it does."""
    return -(-settings.train.steps // (dataset.folds if settings.data["folds"] == "auto" else 1))


def gather(folds: np.ndarray, logits: list[np.ndarray]) -> np.ndarray:
    """The folds' logits, in the order of the images."""
    return np.concatenate(logits)[np.argsort(np.argsort(folds, kind="stable"))]
