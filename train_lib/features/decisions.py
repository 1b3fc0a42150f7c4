"""From probabilities to answers, by a threshold that keeps a promise on new images.

Each is set on answers for images that the model has not seen. Its promise holds on average over
draws of those images, if the new ones are of the same kind.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from randms.train_lib.errors import UsageError, unknown
from randms.train_lib.scores import UNSCORED, Scored, softmax

UNSURE, UNSURE_NAME = -1, "unsure"
ALPHA = 0.2  # The chance of so few errors, if the true error were the greatest allowed.


class Decision(NamedTuple):
    """With neither threshold, the answer is the likeliest class."""

    catch: int | None = None  # This class is also the answer from a probability of `catch_from`.
    catch_from: float = 1.0
    unsure_below: float = 0.0  # Of the likeliest class's probability.

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        answers = probabilities.argmax(1)
        if self.catch is not None:
            answers[probabilities[:, self.catch] >= self.catch_from] = self.catch
        return np.where(probabilities.max(1) < self.unsure_below, UNSURE, answers)

    def measures(self, scored: Scored) -> dict[str, float | None]:
        """What it gives and what it costs on these images, as shares."""
        logits, labels, _ = scored.counted
        answers = self(softmax(logits.astype(float)))
        if self.catch is not None:
            is_caught, is_own = answers == self.catch, labels == self.catch
            return {"found": _mean(is_caught[is_own]), "false_alarms": _mean(is_caught[~is_own])}
        is_wrong = (answers != labels)[answers != UNSURE]
        return {"unsure": _mean(answers == UNSURE), "error": _mean(is_wrong)}

    def describe(self, scored: Scored, names: Sequence[str]) -> str:
        shares = {k: "none" if x is None else f"{x:.1%}" for k, x in self.measures(scored).items()}
        images = f"Of {len(scored.counted.labels)} held-out images"
        if self.catch is not None:
            return (
                f"It answers {names[self.catch]!r} from a probability of {self.catch_from:.3g}. "
                f"{images}, that finds {shares['found']} of the class, with false alarms on "
                f"{shares['false_alarms']} of the others."
            )
        return (
            f"It answers {UNSURE_NAME!r} below a probability of {self.unsure_below:.3g}. {images}, "
            f"it is unsure of {shares['unsure']}, and wrong on {shares['error']} of the rest."
        )


def catching(scored: Scored, names: Sequence[str], name: str, share: float) -> Decision:
    """Finds that share of a class, by split conformal prediction."""
    if name not in names:
        raise unknown("class", name, names)
    _check_share("The share to catch", share)
    p, labels = _independent(scored)
    own = np.sort(p[labels == names.index(name), names.index(name)])
    if (missed := math.floor((len(own) + 1) * (1 - share) + 1e-9)) < 1:
        needed = math.ceil(share / (1 - share) - 1e-9)
        raise UsageError(
            f"To promise {share:.4g} of {name!r} takes {needed} different held-out images of it, "
            f"and the run has {len(own)}. {_more(scored)}, or ask for less."
        )
    return Decision(names.index(name), float(own[missed - 1]))


def within_error(scored: Scored, names: Sequence[str], error: float) -> Decision:
    """Answers as often as a binomial bound on the error allows.

    A bound on the mean alone would let a weak model through whenever its few answers were lucky.
    """
    _check_share("--max-error", error)
    if UNSURE_NAME in names:
        raise UsageError(f"A class is named {UNSURE_NAME!r}, which is the answer for doubt here.")
    p, labels = _independent(scored)
    if len(labels) < (needed := math.ceil(math.log(ALPHA) / math.log1p(-error))):
        raise UsageError(
            f"To promise an error of {error:.4g} takes at least {needed} different held-out "
            f"images, and the run has {len(labels)}. {_more(scored)}, or allow more errors."
        )
    order = np.argsort(-p.max(1), kind="stable")
    confidence, wrong = p.max(1)[order], np.cumsum((p.argmax(1) != labels)[order])
    answered = np.searchsorted(-confidence, -confidence, side="right")  # Ties go together.
    errors = wrong[answered - 1]  # Clopper and Pearson's upper bound follows.
    bounds = scipy.special.betaincinv(errors + 1, (answered - errors).clip(1e-9), 1 - ALPHA)
    if not (kept := np.flatnonzero(bounds <= error)).size:
        raise UsageError(
            f"No threshold can promise an error of {error:.4g}, which takes {needed} sure answers "
            f"that are all right, or more with a few wrong. The least that these {len(labels)} "
            f"held-out images allow is {math.ceil(100 * bounds.min()) / 100}."
        )
    return Decision(unsure_below=float(confidence[kept[-1]]))


def _more(scored: Scored) -> str:
    if UNSCORED in scored.groups:
        return "Train with --config.data.folds=5, which holds out every image. Or label more"
    return "Label more"


def _independent(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities and label of one image of each group and class."""
    logits, labels, groups = scored.counted
    firsts = np.unique([groups, labels], axis=1, return_index=True)[1]
    return softmax(logits[firsts].astype(float)), labels[firsts]


def _check_share(what: str, share: float) -> None:
    if not 0 < share < 1:
        raise UsageError(f"{what} must be between 0 and 1, as 0.95 or 0.05 is, and not {share}.")


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
