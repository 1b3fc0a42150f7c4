"""Which classes one run mixes up."""

from typing import NamedTuple

import numpy as np

from randms.train_lib.scores import Scored, softmax


class Mistake(NamedTuple):
    row: int  # In the scored split.
    true: int
    predicted: int
    probability: float  # That it gave to the wrong class.


def commonest(counts: np.ndarray, most: int) -> list[tuple[int, int, int]]:
    """The largest entries off the diagonal, as (true, predicted, count)."""
    wrong = counts - np.diag(counts.diagonal())
    places = (divmod(int(i), len(counts)) for i in np.argsort(-wrong, None, "stable")[:most])
    return [(*place, int(wrong[place])) for place in places if wrong[place]]


def worst_mistakes(scored: Scored, most: int) -> list[Mistake]:
    """The wrong answers of which it was surest."""
    logits, labels, groups = scored
    sureness, predicted = softmax(logits.astype(float)).max(1), logits.argmax(1)
    wrong = (predicted != labels) & (groups >= 0)
    rows = [row for row in np.argsort(-sureness, kind="stable") if wrong[row]]
    return [Mistake(row, labels[row], predicted[row], sureness[row]) for row in rows[:most]]
