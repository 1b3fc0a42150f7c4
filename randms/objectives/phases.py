"""An objective is a value: phases of weighted terms."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from randms.core.options import require


def cross_entropy(logits: Array, labels: Array) -> Array:
    return optax.softmax_cross_entropy(jnp.asarray(logits, jnp.float32), labels)


class Term(NamedTuple):
    """`weight` times the mean of `loss(logits, labels)`."""

    weight: float = 1.0
    loss: Callable[[Array, Array], Array] = cross_entropy


class Phase(NamedTuple):
    """What is minimised from the end of the phase before. A term that is None costs nothing."""

    end: float  # As a fraction of the run.
    augmented: Term | None
    clean: Term | None = None
    clean_size: int | None = None  # The clean examples beside an augmented batch; None for all.


Objective = tuple[Phase, ...]


def plain() -> Objective:
    """Cross-entropy on the augmented batch."""
    return (Phase(1.0, Term()),)


def clean_last(objective: Objective, *, start: float) -> Objective:
    """`objective`, cut short at the fraction `start` by a clean phase."""
    require(0 <= start <= 1, f"the drop must be a fraction of the run, from 0 to 1; got {start}")
    cut = (phase._replace(end=min(phase.end, start)) for phase in objective)
    return (*cut, Phase(1.0, None, Term()))


def clean_first(objective: Objective, *, end: float) -> Objective:
    """A clean phase up to the fraction `end`, then the rest of `objective`, as in CutMix-Faster."""
    require(0 <= end <= 1, f"the clean start must be a fraction of the run, from 0 to 1; got {end}")
    return (Phase(end, None, Term()), *objective)


def smoothed(objective: Objective, amount: float) -> Objective:
    """`objective`, with this share of every label's weight spread evenly over the classes."""

    def smooth(term: Term | None) -> Term | None:
        if term is None or not amount:
            return term

        def loss(logits: Array, labels: Array) -> Array:
            return term.loss(
                logits, (1 - amount) * labels + amount * labels.mean(-1, keepdims=True)
            )

        return term._replace(loss=loss)

    return tuple(
        p._replace(augmented=smooth(p.augmented), clean=smooth(p.clean)) for p in objective
    )


def phase_at(objective: Objective, step: int, steps: int) -> Phase:
    """The phase of `step`, which counts from 0, in a run of `steps`."""
    return next(phase for phase in objective if step < round(phase.end * steps))
