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
    solve = jnp.vectorize(
        _best_on_simplex if simplex else _best_in_ball, excluded={2}, signature="(k),(k)->(k)"
    )
    # By Danskin's theorem the minimiser is a constant to the gradient.
    return cross_entropy(logits, solve(*lax.stop_gradient((logits, labels, delta))))


def _best_in_ball(logits: Array, label: Array, delta: Array) -> Array:
    log_p = jax.nn.log_softmax(logits)
    return label + delta * log_p / jnp.linalg.norm(log_p)


def _best_on_simplex(logits: Array, label: Array, delta: Array) -> Array:
    """The projection of `label + t * logits`, at the largest t that stays within `delta`.

    The distance never falls as t grows, so bisection on log t finds it.
    """
    direction = logits - logits.max()

    def halve(_: int, search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        log_t, stride, best = search
        candidate = _project_on_simplex(label + jnp.exp(log_t) * direction)
        near = jnp.linalg.norm(candidate - label) <= delta
        return (
            log_t + jnp.where(near, stride, -stride),
            stride / 2,
            jnp.where(near, candidate, best),
        )

    return lax.fori_loop(0, 26, halve, (jnp.float32(0), jnp.float32(10), label))[2]


def _project_on_simplex(v: Array) -> Array:
    """max(v − θ, 0), with the θ that makes it sum to 1.

    Optax finds θ by sorting, which on a CPU would cost a third of a training step. Each Newton
    step quarters the product of the sum's excess and the support's size, which starts below K².
    """

    def newton(_: int, theta: Array) -> Array:
        return theta + (jnp.maximum(v - theta, 0).sum() - 1) / (v > theta).sum()

    theta = lax.fori_loop(0, v.size.bit_length() + 10, newton, v.max() - 1)
    return jnp.maximum(v - theta, 0)
