"""Objectives (WeMix, arXiv 2010.01267) as values: phases of weighted terms."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from jax import Array

from randms.losses import corrected_cross_entropy, cross_entropy
from randms.options import require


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


def augdrop(*, drop: float = 0.9) -> Objective:
    """Augmented images for the fraction `drop` of the run, then clean ones."""
    return clean_last(plain(), start=drop)


def wemix(
    *,
    drop: float = 0.9,
    delta: float = 0.05,
    clean_weight: float = 0.1,
    clean_size: int | None = None,
    simplex: bool = True,
) -> Objective:
    """MixLoss for the fraction `drop` of the run, then cross-entropy on clean images."""
    first = mixloss(delta=delta, clean_weight=clean_weight, clean_size=clean_size, simplex=simplex)
    return clean_last(first, start=drop)


def clean_last(objective: Objective, *, start: float) -> Objective:
    """`objective`, cut short at the fraction `start` by a clean phase."""
    require(0 <= start <= 1, f"the drop must be a fraction of the run, from 0 to 1; got {start}")
    cut = (phase._replace(end=min(phase.end, start)) for phase in objective)
    return (*cut, Phase(1.0, None, Term()))


def clean_first(objective: Objective, *, end: float) -> Objective:
    """A clean phase up to the fraction `end`, then the rest of `objective`, as in CutMix-Faster."""
    require(0 <= end <= 1, f"the clean start must be a fraction of the run, from 0 to 1; got {end}")
    return (Phase(end, None, Term()), *objective)


def phase_at(objective: Objective, step: int, steps: int) -> Phase:
    """The phase of `step`, which counts from 0, in a run of `steps`."""
    return next(phase for phase in objective if step < round(phase.end * steps))
