"""The training loop: steps, with logging, evaluation and checkpoints between them."""

import contextlib
import dataclasses
import itertools
import logging
import math
import operator
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from randms.core.control import only_for
from randms.train_lib import parallel
from randms.train_lib.classifier import Weights
from randms.train_lib.config.settings import ResolvedTrain, Settings
from randms.train_lib.data import Dataset
from randms.train_lib.errors import RandmsError
from randms.train_lib.runs import checkpoints
from randms.train_lib.training import signals
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.progress import Progress
from randms.train_lib.training.step import Batch, PseudolabelCounts, Report, State
from randms.train_lib.training.trainer import Program, Trainer
from randms.train_lib.training.updates import schedule

logger = logging.getLogger(__name__)


class Diverged(RandmsError):
    def __init__(self, what: str, step: int) -> None:
        super().__init__(
            f"{what} became NaN or infinite at step {step}. Earlier checkpoints are untouched. "
            "Try a lower train.learning_rate or a longer train.warmup, in a new workdir."
        )


@dataclasses.dataclass
class Tally:
    """What the host counts. It is checkpointed with the state."""

    step: int = 0  # Steps done.
    images_seen: int = 0
    seconds: float = 0.0
    unlogged_loss: float = 0.0  # The sum over the steps since the last line of metrics.
    unlogged_steps: int = 0
    unlogged_guesses: PseudolabelCounts = PseudolabelCounts()  # noqa: RUF009
    unlogged_metrics: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    def add(self, report: Report) -> None:
        if not math.isfinite(report.loss):
            raise Diverged("The loss", self.step)
        self.step += 1
        self.images_seen += int(report.images_seen)
        self.unlogged_loss += float(report.loss)
        self.unlogged_steps += 1
        totals = map(operator.add, self.unlogged_guesses, map(int, report.pseudolabels))
        self.unlogged_guesses = PseudolabelCounts(*totals)
        for name, value in (report.metrics or {}).items():
            self.unlogged_metrics.setdefault(name, []).append(float(value))

    def take_line(self) -> dict[str, float]:
        line = {"step": self.step, "loss": self.unlogged_loss / self.unlogged_steps}
        line |= self.unlogged_guesses.shares()
        line |= {f"method_{k}": float(np.mean(x)) for k, x in self.unlogged_metrics.items()}
        self.unlogged_metrics = {}
        self.unlogged_loss, self.unlogged_steps, self.unlogged_guesses = 0.0, 0, PseudolabelCounts()
        return line


class Stepper:
    """Takes a run's steps, in compiled calls of one or several."""

    def __init__(self, trainer: Trainer, settings: Settings, dataset: Dataset) -> None:
        self.trainer, self.settings = trainer, settings
        self.devices = trainer.recipe.devices or jax.local_device_count()
        self.key = parallel.seed_key(settings.seed, self.devices)
        pool = dataset.unlabelled, trainer.recipe.ratio
        self.feed = Feed(dataset.train, settings, *pool, self.devices, dataset.targets)
        self.frozen: Weights = {}
        self._batches: Iterator[Batch] | None = None

    def start(
        self, initial: Weights, store: checkpoints.Checkpoints | None = None
    ) -> tuple[State, Tally]:
        """The newest sound checkpoint's state, or else the first."""
        first = parallel.replicate(
            self.trainer.init(self.key, jax.device_get(initial)), self.devices
        )
        state, self.frozen = first.without_frozen()
        if not store or (checkpoint := store.latest()) is None:
            return state, Tally()
        tally = Tally(**checkpoint.progress)
        tally.unlogged_guesses = PseudolabelCounts(*tally.unlogged_guesses)
        logger.info("Going on from step %d.", tally.step)
        return parallel.replicate(
            checkpoints.unflatten(checkpoint.arrays, like=state), self.devices
        ), tally

    def advance(
        self,
        state: State,
        tally: Tally,
        stop: int,
        received: Callable[[], int] = lambda: 0,
        watch: Callable[[Tally], None] = lambda tally: None,
    ) -> tuple[State, int]:
        """Steps until `stop` or a signal. Reports are read a call late, so devices never idle."""
        batches = self._batches = self._batches or self.feed.batches(tally.step)
        length = steps_a_call(self.settings.train)

        def calls() -> Iterator[tuple[Program, Batch, int]]:
            for phase, steps in itertools.groupby(range(tally.step, stop), self.trainer.phase):
                program = self.trainer.program(phase, self.feed.resident, length > 1)
                while some := [next(batches) for _ in itertools.islice(steps, length)]:
                    batch = self.feed.join(some, length) if length > 1 else some[0]
                    yield program, batch, len(some)

        def record(count: int, *outputs: Any) -> int:
            reports, signal = jax.device_get(outputs)
            for step in range(count):
                tally.add(
                    jax.tree.map(operator.itemgetter(step), reports) if length > 1 else reports
                )
            watch(tally)
            return int(signal)

        late: tuple[Any, ...] = ()
        for program, batch, count in calls():
            flags = np.full(self.devices, received(), np.int32)
            with only_for(jax.default_backend()):
                state, *outputs = program(state, self.frozen, self.key, batch, flags)
            earlier, late = late, (count, *outputs)
            if earlier and record(*earlier):
                break
        return state, record(*late)


def steps_a_call(train: ResolvedTrain) -> int:
    """Unless it is set: up to 16, such that the steps between two lines need little padding."""
    if train.steps_per_call or jax.default_backend() == "cpu":
        # On a CPU, a convolution inside a compiled loop is dozens of times slower.
        return train.steps_per_call or 1
    between = min(train.log_every, train.eval_every, train.checkpoint_every)
    return math.ceil(between / math.ceil(between / 16))


@dataclasses.dataclass
class Loop:
    stepper: Stepper
    store: checkpoints.Checkpoints | None
    evaluate: Callable[[State], dict[str, float]]
    log: Callable[[dict[str, Any]], object]
    progress: Progress

    def run(self, state: State, tally: Tally) -> State:
        """Trains to the last step, or saves and raises `Interrupted`."""
        train = self.stepper.settings.train
        started, rate = time.monotonic() - tally.seconds, schedule(train)
        with signals.deferred() if self.store else contextlib.nullcontext(lambda: 0) as received:
            while tally.step < train.steps:
                intervals = (train.log_every, train.eval_every, train.checkpoint_every)
                stops = [min((tally.step // n + 1) * n, train.steps) for n in intervals]
                state, signal = self.stepper.advance(state, tally, min(stops), received, self._show)

                log_due, eval_due, save_due = (tally.step == stop for stop in stops)
                if log_due or eval_due:
                    scores = self.evaluate(state) if eval_due else {}
                    if not all(map(math.isfinite, scores.values())):
                        raise Diverged("The evaluation loss", tally.step - 1)
                    self.log(
                        tally.take_line() | scores | {"learning_rate": float(rate(tally.step - 1))}
                    )
                tally.seconds = time.monotonic() - started
                if self.store and (save_due or signal):
                    self.store.save(tally.step, _checkpoint(state, tally))
                if signal:
                    raise signals.Interrupted(signal, tally.step)
        if received() and jax.process_count() == 1:  # It came during the last save.
            raise signals.Interrupted(received(), tally.step)
        return state

    def _show(self, tally: Tally) -> None:
        self.progress.update(tally.step, tally.unlogged_loss / tally.unlogged_steps)


def _checkpoint(state: State, tally: Tally) -> checkpoints.Checkpoint:
    arrays = checkpoints.flatten(state)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise Diverged("A weight", tally.step - 1)
    return checkpoints.Checkpoint(arrays, dataclasses.asdict(tally))
