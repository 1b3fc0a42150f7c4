"""A recipe's compiled programs."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms.core.control import only_for
from randms.objectives import Phase, phase_at
from randms.train_lib import parallel
from randms.train_lib.classifier import Weights
from randms.train_lib.data import Split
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

Program = Callable[[State, Weights, Array, Batch, Any], tuple[State, Report, Array]]
"""`(state, frozen weights, key, batch, signals) -> (state, report, signal)`. It donates the state.

`signals` has a number for each device. All hosts get the greatest, and so stop together.
"""


class Trainer:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.init = jax.jit(functools.partial(init_state, recipe=recipe))
        self.program = functools.cache(self._program)
        self._crop = jax.jit(jax.vmap(self._crop_one, (None, 0, 0)))

    def phase(self, step: int) -> Phase:
        return phase_at(self.recipe.objective, step, self.recipe.steps)

    def crop(self, seed: int, split: Split) -> np.ndarray:
        """Each image after a flip and crop that follow from `seed` and its own pixels."""
        return np.asarray(self._crop(seed, split.digests.astype(np.uint32), split.images()))

    def inspect(self, key: Array, initial: Weights, step: int, batch: Batch) -> Seen:
        """What this step trains on, given the initial weights. `batch` brings its own pixels.

        In one program, the network is dropped unless it is used. That runs once, so it is hardly
        optimised.
        """

        def inspect(key: Array, initial: Weights, step: Array, batch: Batch) -> Seen:
            state = init_state(key, initial, recipe=self.recipe)
            state = state._replace(step=step, method=self.recipe.method.typical(state.method))
            return inspect_step(state, key, batch, recipe=self.recipe, phase=phase)

        phase, arguments = self.phase(step), (key, initial, np.int32(step), batch)
        with only_for(jax.default_backend()):
            program = parallel.over_devices(
                inspect, (None, None, None, 0), self.recipe.devices
            ).lower(*arguments)
            return jax.device_get(
                program.compile({"xla_backend_optimization_level": 0})(*arguments)
            )

    @functools.cached_property
    def digest(self) -> str:
        """Of what a run computes on one device. Only an edit that matters changes it."""
        recipe, size = self.recipe, 2 * self.recipe.parts * (1 + self.recipe.ratio)
        phases = [phase for phase in recipe.objective if recipe.guesser or not phase.guesser]
        size *= max(phase.clean_size or 1 for phase in phases)

        def run(key: Array, batch: Batch) -> Any:
            state = init_state(key, recipe=recipe)
            logits = recipe.classifier.logits(state.weights, batch.images)
            return logits, [train_step(state, key, batch, recipe=recipe, phase=p) for p in phases]

        rows = np.zeros((1, size), np.int32)
        batch = Batch(np.zeros((1, size, *recipe.classifier.shape), np.uint8), rows, rows)
        program = jax.jit(jax.vmap(run, (None, 0), axis_name=parallel.AXIS))
        text = program.lower(np.zeros(2, np.uint32), batch).as_text()
        ends = [phase.end for phase in recipe.objective]
        return hashlib.sha256(f"{ends}{text}".encode()).hexdigest()

    def _crop_one(self, seed: Array, digest: Array, image: Array) -> Array:
        key, crop = jax.random.fold_in(jax.random.key(seed), digest), self.recipe.crop
        return crop.apply(crop.draw(key, self.recipe.classifier.shape), image)

    def _program(self, phase: Phase, resident: bool, joined: bool = False) -> Program:
        """The step, on all devices. With `joined` it takes the several steps of `feed.join`."""

        def call(state: State, frozen: Weights, key: Array, batch: Batch, signal: Array) -> Any:
            def step(state: State, key: Array, batch: Batch) -> tuple[State, Report]:
                whole = state._replace(weights=state.weights | frozen)
                whole, report = train_step(whole, key, batch, recipe=self.recipe, phase=phase)
                return whole.without_frozen()[0], report

            state, report = _repeat(step, state, key, batch) if joined else step(state, key, batch)
            return state, report, lax.pmax(signal, parallel.AXIS)

        batch_axes = Batch(None, None, 0) if resident else 0
        return parallel.over_devices(
            call, (None, None, None, batch_axes, 0), self.recipe.devices, donate=True
        )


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
