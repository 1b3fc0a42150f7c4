"""MixLoss (arXiv 2010.01267): an augmented label may move a little, towards the prediction."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from randms.core.options import require
from randms.objectives.phases import Objective, Phase, Term, cross_entropy


def mixloss(
    *,
    delta: float = 0.05,
    clean_weight: float = 0.1,
    clean_size: int | None = None,
    simplex: bool = True,
) -> Objective:
    """Cross-entropy on clean images plus the corrected loss on augmented ones.

    Args:
      delta: How far the corrected loss may move an augmented label.
      clean_weight: The paper's λ. The augmented term has 1 − λ.
      clean_size: Clean examples a step. By default the whole batch, which doubles a step's cost.
      simplex: See `corrected_cross_entropy`.
    """
    require(delta >= 0, f"delta must not be negative; got {delta}")
    require(0 <= clean_weight <= 1, f"clean_weight must be from 0 to 1; got {clean_weight}")
    require(
        clean_size is None or (isinstance(clean_size, int) and clean_size >= 1),
        f"clean_size must be a whole number, 1 or more; got {clean_size}",
    )
    corrected = functools.partial(corrected_cross_entropy, delta=delta, simplex=simplex)
    clean = Term(clean_weight) if clean_weight else None
    return (Phase(1.0, Term(1 - clean_weight, corrected), clean, clean_size),)


def corrected_cross_entropy(
    logits: Array, labels: Array, delta: ArrayLike, *, simplex: bool = True
) -> Array:
    """MixLoss's ℓ_a: the least cross-entropy over all labels within `delta` of the given one.

    Args:
      logits: Shape (..., classes).
      labels: Probability vectors of the same shape.
      delta: How far a label may move, in Euclidean distance.
      simplex: Whether it must remain a probability vector. False is the literal reading of the
        paper's formula, under which the loss has no lower bound.
    """
    logits, labels = jnp.asarray(logits, jnp.float32), jnp.asarray(labels, jnp.float32)
    if logits.shape != labels.shape:
        raise ValueError(f"Logits {logits.shape} and labels {labels.shape} must have one shape.")
    solve = _best_on_simplex if simplex else _best_in_ball
    # By Danskin's theorem the minimiser is a constant to the gradient.
    return cross_entropy(logits, solve(*lax.stop_gradient((logits, labels, jnp.asarray(delta)))))


def _best_in_ball(logits: Array, labels: Array, delta: Array) -> Array:
    log_p = jax.nn.log_softmax(logits)
    return labels + delta * log_p / jnp.sqrt(_total(log_p**2))


def _best_on_simplex(logits: Array, labels: Array, delta: Array) -> Array:
    """The probability vector within `delta` of the label that has the greatest mean logit.

    If only some classes are kept, and their weights may be negative, there is a closed form. A
    class that it makes negative is 0 in the true answer too, so dropping those and solving again
    ends at that answer, as in Michelot's projection on the simplex. A round drops about half of
    the classes that will go.
    """
    classes = labels.shape[-1]
    # The likeliest class is always kept, so these sums cancel little. The floor keeps them finite.
    gains = jnp.maximum(logits - logits.max(-1, keepdims=True), -1e15)
    missing = 1 - _total(labels)

    def solve_again(_: int, best: Array) -> Array:
        kept = best >= 0
        gain, lost = jnp.where(kept, gains, 0), jnp.where(kept, 0, labels)
        count = _total(kept.astype(jnp.float32))
        mean, refund = _total(gain) / count, (missing + _total(lost)) / count
        spread = _total(gain**2) - count * mean**2
        room = jnp.maximum(delta**2 - _total(lost**2) - count * refund**2, 0)
        step = jnp.where(spread > 0, jnp.sqrt(room) * lax.rsqrt(spread), 0)
        return jnp.where(kept, labels + refund + step * (gains - mean), -1)

    best = lax.fori_loop(0, classes.bit_length() + 10, solve_again, jnp.zeros_like(gains + labels))
    # A row that is further than `delta` from summing to 1 has no such vector, and stays.
    return jnp.where(missing**2 < classes * delta**2, jnp.maximum(best, 0), labels)


def _total(x: Array) -> Array:
    return x.sum(-1, keepdims=True)
