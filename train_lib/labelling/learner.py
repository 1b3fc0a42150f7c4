"""The head of `finetune:quick`, fitted again whenever the labels change."""

import functools
from collections.abc import Sequence

import numpy as np

from randms.train_lib.features.backbone import prompt
from randms.train_lib.features.calibration import temperature
from randms.train_lib.features.gaussian_process import Kernel, fit_head, out_of_fold, with_names
from randms.train_lib.features.heads import Head
from randms.train_lib.labelling.pile import Pile
from randms.train_lib.scores import UNSCORED, softmax

MOST_LABELS = 1000  # So that it learns between two keys.
GROWTH = 1.25  # Of the labels' number, before the kernel is learnt again.
ROWS_AT_ONCE = 2048

Labels = tuple[tuple[int, str], ...]  # A row of the pile's and its class, the most useful first.


class Learner:
    def __init__(self, pile: Pile) -> None:
        self._pile = pile
        self._kernel = functools.lru_cache(maxsize=32)(self._learn_kernel)
        self.head = functools.lru_cache(maxsize=32)(self._fit)
        self.phrase = functools.lru_cache(maxsize=32)(self._read)
        self._names = functools.lru_cache(maxsize=2)(self._read_names)

    def logits(self, head: Head, rows: np.ndarray) -> np.ndarray:
        """It reads whole stretches of rows, which is far faster than gathering them."""
        features, logits = self._pile.features, np.zeros((len(rows), len(head.bias)), np.float32)
        for start in np.unique(rows // ROWS_AT_ONCE) * ROWS_AT_ONCE:
            inside = (start <= rows) & (rows < start + ROWS_AT_ONCE)
            if inside.sum() < ROWS_AT_ONCE / 8:
                logits[inside] = head(features[rows[inside]])
            else:
                logits[inside] = head(features[start : start + ROWS_AT_ONCE])[rows[inside] - start]
        return logits

    def held_out(self, labels: Labels, classes: tuple[str, ...]) -> np.ndarray | None:
        """For each label, the probabilities by a head that did not learn it."""
        head, (rows, numbers) = self.head(labels, classes), _arrays(labels, classes)
        if head is None or len({*numbers}) < 2:
            return None
        features, some = self._pile.features[rows[:MOST_LABELS]], numbers[:MOST_LABELS]
        kernel = self._kernel(labels[: _milestone(len(some))])
        scored = out_of_fold(kernel, features, some, np.arange(len(some)), len(classes))
        if not len(scored.counted.labels):
            return None
        logits = np.vstack([scored.logits, self.logits(head, rows[MOST_LABELS:])])
        p = softmax(logits / temperature(scored))
        alone = np.flatnonzero(scored.groups == UNSCORED)  # A class's only image.
        p[alone] = np.eye(len(classes))[numbers[alone]]
        return p

    def _fit(self, labels: Labels, classes: tuple[str, ...]) -> Head | None:
        """None until it knows two classes. Names alone serve until each class has a label."""
        (rows, numbers), names = _arrays(labels[:MOST_LABELS], classes), self._names(classes)
        if len(classes) < 2 or (names and len({*numbers}) < len(classes)):
            return names
        if len({*numbers}) < 2:
            return None
        kernel = self._kernel(labels[: _milestone(len(rows))])
        head = fit_head(kernel, features := self._pile.features[rows], numbers, len(classes))
        return with_names(head, names, features, numbers) if names else head

    def _learn_kernel(self, labels: Labels) -> Kernel:
        rows, names = zip(*labels, strict=True)
        numbers = np.unique(names, return_inverse=True)[1]
        return Kernel.learn(self._pile.features[[*rows]], self._pile.blocks, numbers)

    def _read_names(self, classes: tuple[str, ...]) -> Head | None:
        return self._read(*map(prompt, classes)) if len(classes) > 1 else None

    def _read(self, *texts: str) -> Head | None:
        """A logit for each text, if the last network reads text."""
        reader = self._pile.backbones[-1]
        if (own := reader.text_head(texts)) is None:
            return None
        before = sum(self._pile.blocks) - len(own.kernel)
        pooled = self._pile.features[:32, before : before + reader.classifier.layout.pooled]
        length = np.linalg.norm(pooled, axis=1).mean()
        return Head(np.pad(own.kernel / length, [(before, 0), (0, 0)]), own.bias)


def _arrays(labels: Labels, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    numbers = {name: number for number, name in enumerate(classes)}
    rows, names = np.array([row for row, _ in labels], int), (name for _, name in labels)
    return rows, np.array([numbers[name] for name in names], int)


def _milestone(count: int) -> int:
    """The count, rounded down to one of a few. Any under 50 is cheap, and is left as it is."""
    return count if count < 50 else int(50 * GROWTH ** int(np.log(count / 50) / np.log(GROWTH)))
