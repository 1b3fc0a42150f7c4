"""FixMatch (arXiv 2001.07685) and FreeMatch (arXiv 2205.07246), which learn from unlabelled images.

The network's answer on an image's weak view, if it is accepted, is the label of the strong view.
A rejected image's label is all zeros. Mixing and cross-entropy are both linear in the label, so any
method can make the strong view.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import sharding
from randms.core.options import require
from randms.objectives.phases import Guesser, Objective, Phase, Term, clean_last

MOST_RATIO = 64
LONGEST_MEMORY = 0.999


def fixmatch(
    *,
    threshold: float = 0.95,
    ratio: int = 7,
    weight: float = 1.0,
    start: float = 0.0,
    drop: float = 1.0,
    augment_labelled: bool = False,
    averaged: bool = False,
) -> Objective:
    """Pseudo-labels for the unlabelled images on which the network is confident.

    Args:
      threshold: The least probability that is accepted.
      ratio: Unlabelled images a step, for each labelled one.
      weight: Of the strong views' mean loss, beside that of the labelled images' weak views.
      start: The fraction of the run that comes first, with the method on the labelled images alone.
      drop: Where AugDrop's clean end starts. 1 has none.
      augment_labelled: The labelled images join the strong views, and have no term of their own.
      averaged: The average of the weights guesses, in place of the live network.
    """
    require(0 <= threshold <= 1, f"threshold must be from 0 to 1; got {threshold}")
    guesser = Guesser(ratio, functools.partial(_accept_above, threshold), averaged=averaged)
    return _with_guesses(guesser, weight, start, drop, augment_labelled)


def _accept_above(threshold: float, state: None, q: Array, _: str | None) -> tuple[Array, None]:
    return q.max(-1) >= threshold, state


class Averages(NamedTuple):
    """FreeMatch's state: moving averages over the weak views."""

    confidence: Array
    probabilities: Array
    histogram: Array  # Of the likeliest classes.
    decay: Array


def freematch(
    *,
    fairness: float = 0.001,
    decay: float | None = None,
    ratio: int = 7,
    weight: float = 1.0,
    start: float = 0.0,
    drop: float = 1.0,
    augment_labelled: bool = False,
    averaged: bool = False,
) -> Objective:
    """FixMatch with a threshold for each class, which follows the network's confidence.

    Args:
      fairness: The weight of a term that keeps the accepted images' classes diverse.
      decay: Of the moving averages. Unset, they span a twentieth of the run, and at most the
        paper's 1,000 steps.
      ratio, weight, start, drop, augment_labelled, averaged: See `fixmatch`.
    """
    require(fairness >= 0, f"fairness must not be negative; got {fairness}")
    require(decay is None or 0 <= decay < 1, f"decay must be at least 0 and below 1; got {decay}")
    init, penalty = (
        functools.partial(_first_averages, decay),
        functools.partial(_unfairness, fairness),
    )
    guesser = Guesser(ratio, _accept_by_class, init, penalty, averaged)
    return _with_guesses(guesser, weight, start, drop, augment_labelled)


def _first_averages(decay: float | None, classes: int, steps: int) -> Averages:
    even = jnp.full(classes, 1 / classes, jnp.float32)
    kept = min(max(1 - 20 / steps, 0), LONGEST_MEMORY) if decay is None else decay
    return Averages(even[0], even, even, jnp.float32(kept))


def _accept_by_class(state: Averages, q: Array, axis_name: str | None) -> tuple[Array, Averages]:
    now = sharding.mean((q.max(-1).mean(), q.mean(0), _votes(q).mean(0)), axis_name)
    moved = (state.decay * a + (1 - state.decay) * b for a, b in zip(state, now, strict=False))
    state = Averages._make([*moved, state.decay])
    thresholds = state.confidence * state.probabilities / state.probabilities.max()
    return q.max(-1) >= thresholds[q.argmax(-1)], state


def _unfairness(
    fairness: float, state: Averages, p: Array, accepted: Array, axis_name: str | None
) -> Array:
    total, votes = sharding.mean((accepted @ p, accepted @ _votes(p)), axis_name)
    expected, found = _per_vote(state.probabilities, state.histogram), _per_vote(total, votes)
    return jnp.where(votes.any(), fairness * expected @ jnp.log(found + 1e-12), 0)


def pseudolabels(
    guesser: Guesser, state: Any, logits: Array, axis_name: str | None = None
) -> tuple[Array, Any]:
    """From the weak views' logits: one-hot labels, or zeros where rejected, and the next state."""
    probabilities = jax.nn.softmax(lax.stop_gradient(jnp.asarray(logits, jnp.float32)))
    accepted, state = guesser.accept(state, probabilities, axis_name)
    return accepted.astype(jnp.float32)[:, None] * _votes(probabilities), state


def _with_guesses(
    guesser: Guesser, weight: float, start: float, drop: float, augment_labelled: bool
) -> Objective:
    require(
        isinstance(guesser.ratio, int) and 1 <= guesser.ratio <= MOST_RATIO,
        f"ratio must be a whole number from 1 to {MOST_RATIO}; got {guesser.ratio}",
    )
    require(weight > 0, f"weight must be more than 0; got {weight}")
    require(0 <= start <= 1, f"start must be a fraction of the run, from 0 to 1; got {start}")
    guessing = Phase(1.0, Term(weight), None if augment_labelled else Term(), guesser=guesser)
    return clean_last((Phase(start, Term()), guessing), start=drop)


def _votes(probabilities: Array) -> Array:
    return jax.nn.one_hot(probabilities.argmax(-1), probabilities.shape[-1], dtype=jnp.float32)


def _per_vote(probabilities: Array, votes: Array) -> Array:
    """Their ratios, or 0 for a class with no votes, scaled to sum to 1."""
    # A class that is never voted for decays towards 0, and its ratio would overflow.
    ratios = probabilities * jnp.where(votes > 0, 1 / jnp.maximum(votes, 1e-30), 0)
    return ratios / jnp.where(ratios.any(), ratios.sum(), 1)
