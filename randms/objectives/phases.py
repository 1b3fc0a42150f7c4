"""An objective is a value: phases of weighted terms."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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


def _no_state(classes: int, steps: int) -> None:
    return None


def _no_penalty(*_: Any) -> float:
    return 0.0


class Guesser(NamedTuple):
    """Chooses which of the network's guesses become labels. Its state is the same on all devices.

    Attributes:
      ratio: Unlabelled images a step, for each labelled one.
      accept: `(state, weak views' probabilities, axis_name) -> (a weight each, next state)`.
      init: `(classes, the run's steps) -> state`.
      penalty: `(state, strong views' probabilities, their weights, axis_name) -> a further loss`.
      averaged: Whether the average of the weights guesses. If not, the live network does, in
        training mode.
    """

    ratio: int
    accept: Callable[[Any, Array, str | None], tuple[Array, Any]]
    init: Callable[[int, int], Any] = _no_state
    penalty: Callable[[Any, Array, Array, str | None], Array | float] = _no_penalty
    averaged: bool = False


class Phase(NamedTuple):
    """What is minimised from the end of the phase before. A term that is None costs nothing.

    With a `guesser`, the augmented batch is of unlabelled images. The labelled ones are then the
    clean batch or, if there is no clean term, are augmented among the others.
    """

    end: float  # As a fraction of the run.
    augmented: Term | None
    clean: Term | None = None
    clean_size: int | None = None  # The clean examples beside an augmented batch; None for all.
    guesser: Guesser | None = None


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

    def smooth(logits: Array, labels: Array) -> tuple[Array, Array]:
        return logits, (1 - amount) * labels + amount * labels.mean(-1, keepdims=True)

    return _before_each_loss(objective, smooth) if amount else objective


def logit_adjusted(objective: Objective, prior: Sequence[float]) -> Objective:
    """`objective`, with the log of each class's share added to its logit (arXiv 2007.07314).

    The network's own logits then suit equal classes, and a rare class must win by a margin.
    """

    def adjust(logits: Array, labels: Array) -> tuple[Array, Array]:
        return logits + jnp.broadcast_to(jnp.log(jnp.asarray(prior)), logits.shape), labels

    return _before_each_loss(objective, adjust) if len(prior) else objective


def _before_each_loss(
    objective: Objective, change: Callable[[Array, Array], tuple[Array, Array]]
) -> Objective:
    def changed(term: Term | None) -> Term | None:
        return term and term._replace(loss=lambda *pair: term.loss(*change(*pair)))

    return tuple(
        p._replace(augmented=changed(p.augmented), clean=changed(p.clean)) for p in objective
    )


def guesser_of(objective: Objective, steps: int) -> Guesser | None:
    """The one that its phases share, if any step of a run of `steps` has it."""
    starts = {0, *(round(phase.end * steps) for phase in objective)}
    found = {phase_at(objective, step, steps).guesser for step in starts if step < steps} - {None}
    require(len(found) <= 1, "its phases must share one guesser")
    return found.pop() if found else None


def phase_at(objective: Objective, step: int, steps: int) -> Phase:
    """The phase of `step`, which counts from 0, in a run of `steps`."""
    return next(phase for phase in objective if step < round(phase.end * steps))
