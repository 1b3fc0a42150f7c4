"""A loss under which the classes of a mixed image do not compete with each other."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.options import check_fraction
from randms.objectives.phases import Objective, Phase, Term, clean_last, cross_entropy


def decoupled(*, share: float = 0.7, drop: float = 0.9) -> Objective:
    """A partly decoupled loss for the fraction `drop` of the run, then clean images, as AugDrop.

    Args:
      share: The weight of `decoupled_cross_entropy`. Cross-entropy has the rest.
      drop: 1 has no clean end.
    """
    check_fraction(share=share)
    loss = functools.partial(_partly_decoupled, share)
    return clean_last((Phase(1.0, Term(loss=loss)),), start=drop)


def decoupled_cross_entropy(logits: Array, labels: Array) -> Array:
    """Cross-entropy in which each class of a label has a softmax without the label's others.

    So it asks that a mixed image's classes all beat the absent ones, and not that their odds match
    the mix. A class is absent if it has the label's least weight, which allows for smoothing.
    """
    logits = jnp.asarray(logits, jnp.float32)
    absent = labels == labels.min(-1, keepdims=True)
    rivals = jax.nn.logsumexp(jnp.where(absent, logits, -jnp.inf), -1, keepdims=True)
    losses = jnp.where(absent, -jax.nn.log_softmax(logits), jax.nn.softplus(rivals - logits))
    return (labels * losses).sum(-1)


def _partly_decoupled(share: float, logits: Array, labels: Array) -> Array:
    apart, together = decoupled_cross_entropy(logits, labels), cross_entropy(logits, labels)
    return share * apart + (1 - share) * together
