"""A recipe's compiled programs. The seed is an argument, so runs that differ by it share them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms.core.pixels import to_float
from randms.objectives import Phase, phase_at
from randms.train_lib import parallel
from randms.train_lib.config import Settings
from randms.train_lib.data import Preprocessing, Split
from randms.train_lib.training.build import build_recipe
from randms.train_lib.training.classifier import Classifier, Weights
from randms.train_lib.training.step import (
    Batch,
    Recipe,
    Report,
    Seen,
    State,
    init_state,
    inspect_step,
    train_step,
)

Program = Callable[[State, Array, Batch, Any], tuple[State, Report, Array]]
"""`(state, key, batch, signals) -> (state, report, signal)`, which donates the state.

`signals` has a number for each device. All hosts get the greatest, and so stop together.
"""


class Trainer:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.init = jax.jit(functools.partial(init_state, recipe=recipe))
        self.pretrained = functools.cache(recipe.classifier.pretrained)
        self.score = Scorer(recipe.classifier)
        self.program = functools.cache(self._program)

    def phase(self, step: int) -> Phase:
        return phase_at(self.recipe.objective, step, self.recipe.steps)

    def inspect(self, state: State, key: Array, batch: Batch) -> Seen:
        """What the step from `state` trains on. `batch` brings its own pixels."""
        phase = self.phase(int(state.step))
        inspect = functools.partial(inspect_step, recipe=self.recipe, phase=phase)
        return jax.device_get(parallel.over_devices(inspect, (None, None, 0))(state, key, batch))

    def _program(self, phase: Phase, resident: bool, joined: bool = False) -> Program:
        """The step, on all devices. With `joined` it takes the several steps of `feed.join`."""
        step = functools.partial(train_step, recipe=self.recipe, phase=phase)

        def call(state: State, key: Array, batch: Batch, signal: Array) -> tuple[Any, ...]:
            state, report = _repeat(step, state, key, batch) if joined else step(state, key, batch)
            return state, report, lax.pmax(signal, parallel.AXIS)

        batch_axes = Batch(None, None, 0) if resident else 0
        return parallel.over_devices(call, (None, None, batch_axes, 0), donate=True)


class Scorer:
    """Computes the logits of every image of a split, exactly once, on all devices."""

    def __init__(self, classifier: Classifier) -> None:
        def logits(weights: Weights, images: Array) -> Array:
            local = classifier.logits(weights, to_float(images))
            return lax.all_gather(local, parallel.AXIS, tiled=True)

        self._logits = parallel.over_devices(logits, (None, 0))

    def __call__(self, weights: Weights, split: Split, batch_size: int) -> np.ndarray:
        size = -(-batch_size // jax.device_count()) * jax.device_count()
        logits: list[Array] = []
        for start in range(0, len(split), size):
            # The last image pads the last batch, so that one program serves them all.
            rows = parallel.local_share(np.arange(start, start + size).clip(max=len(split) - 1))
            logits.append(self._logits(weights, split.images(rows)))
            jax.block_until_ready(logits[-2:-1])  # Keeps no more than two batches in flight.
        return np.concatenate(jax.device_get(logits))[: len(split)]


def trainer_for(settings: Settings, preprocessing: Preprocessing, num_classes: int) -> Trainer:
    """The trainer of these settings. The latest is kept for a run that differs only by seed."""
    unseeded = settings.model_copy(update={"seed": 0}).model_dump_json()
    return _trainer(unseeded, preprocessing, num_classes)


@functools.lru_cache(maxsize=1)
def _trainer(settings: str, preprocessing: Preprocessing, num_classes: int) -> Trainer:
    return Trainer(build_recipe(Settings.model_validate_json(settings), preprocessing, num_classes))


def _repeat(step: Callable[..., Any], state: State, key: Array, batch: Batch) -> tuple[State, Any]:
    """A step for each line of `batch.rows` that is not padding, and a report for each line.

    The count is traced, so every step runs the same code however the steps are grouped.
    """

    def body(i: Array, carry: tuple[State, Report]) -> tuple[State, Report]:
        state, report = step(carry[0], key, batch._replace(rows=batch.rows[i]))
        return state, jax.tree.map(lambda column, x: column.at[i].set(x), carry[1], report)

    length = len(batch.rows)
    reports = Report(jnp.zeros(length, jnp.float32), jnp.zeros(length, jnp.int32))
    return lax.fori_loop(0, jnp.sum(batch.rows[:, 0] >= 0), body, (state, reports))
