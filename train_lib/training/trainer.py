"""A recipe's compiled programs. The seed is an argument, so runs that differ by it share them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms.core.control import only_for
from randms.objectives import Phase, phase_at
from randms.train_lib import parallel
from randms.train_lib.config import Settings
from randms.train_lib.data import Preprocessing
from randms.train_lib.inference.classifier import Weights
from randms.train_lib.inference.scorer import Scorer
from randms.train_lib.training.build import build_recipe
from randms.train_lib.training.starting import starting_weights
from randms.train_lib.training.step import (
    Batch,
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
    def __init__(
        self, settings: Settings, preprocessing: Preprocessing, class_names: tuple[str, ...]
    ) -> None:
        self.recipe = recipe = build_recipe(settings, preprocessing, len(class_names))
        self.init = jax.jit(functools.partial(init_state, recipe=recipe))
        self.pretrained = functools.partial(
            starting_weights, settings, recipe.classifier, class_names
        )
        self.score = Scorer(recipe.classifier)
        self.program = functools.cache(self._program)

    def phase(self, step: int) -> Phase:
        return phase_at(self.recipe.objective, step, self.recipe.steps)

    def inspect(self, key: Array, step: int, batch: Batch) -> Seen:
        """What this step trains on, given the starting weights. `batch` brings its own pixels.

        In one program, the network is dropped unless it is used. That runs once, so it is hardly
        optimised.
        """

        def inspect(key: Array, pretrained: Weights, step: Array, batch: Batch) -> Seen:
            state = init_state(key, pretrained, recipe=self.recipe)
            state = state._replace(step=step, method=self.recipe.method.typical(state.method))
            return inspect_step(state, key, batch, recipe=self.recipe, phase=phase)

        phase, arguments = self.phase(step), (key, self.pretrained(), np.int32(step), batch)
        with only_for(jax.default_backend()):
            program = parallel.over_devices(inspect, (None, None, None, 0)).lower(*arguments)
            return jax.device_get(
                program.compile({"xla_backend_optimization_level": 0})(*arguments)
            )

    def _program(self, phase: Phase, resident: bool, joined: bool = False) -> Program:
        """The step, on all devices. With `joined` it takes the several steps of `feed.join`."""
        step = functools.partial(train_step, recipe=self.recipe, phase=phase)

        def call(state: State, key: Array, batch: Batch, signal: Array) -> tuple[Any, ...]:
            state, report = _repeat(step, state, key, batch) if joined else step(state, key, batch)
            return state, report, lax.pmax(signal, parallel.AXIS)

        batch_axes = Batch(None, None, 0) if resident else 0
        return parallel.over_devices(call, (None, None, batch_axes, 0), donate=True)


def trainer_for(
    settings: Settings, preprocessing: Preprocessing, class_names: tuple[str, ...]
) -> Trainer:
    """The trainer of these settings. The latest is kept for a run that differs only by seed."""
    unseeded = settings.model_copy(update={"seed": 0}).model_dump_json()
    return _trainer(unseeded, preprocessing, class_names)


@functools.lru_cache(maxsize=1)
def _trainer(settings: str, preprocessing: Preprocessing, class_names: tuple[str, ...]) -> Trainer:
    return Trainer(Settings.model_validate_json(settings), preprocessing, class_names)


def _repeat(step: Callable[..., Any], state: State, key: Array, batch: Batch) -> tuple[State, Any]:
    """A step and a report for each line of `batch.rows`. A line of padding changes nothing.

    Its step is taken and then discarded: an accelerator would wait for the host at a traced count
    or at a branch, and this way every step runs the same code however the steps are grouped.
    """

    def body(state: State, rows: Array) -> tuple[State, Report]:
        after, report = step(state, key, batch._replace(rows=rows))
        kept = jax.tree.map(
            lambda a, b: a if a is b else jnp.where(rows[0] < 0, b, a), after, state
        )
        return kept, report

    return lax.scan(body, state, batch.rows)
