"""Picks the unlabelled images whose labels would teach a model most."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.train_lib import data
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.familiar import distances
from randms.train_lib.inference.trained import load_trained
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax

MOST_CANDIDATES = 5000  # Past this, the choice is from a seeded sample.


class Suggestion(NamedTuple):
    path: Path
    predicted: str
    probability: float


def suggest(workdir: str | Path, paths: Iterable[str | Path], count: int) -> list[Suggestion]:
    """The `count` pictures to label next, the most useful first, out of files and folders.

    None is a copy of a labelled image or of another suggestion.
    """
    if not 1 <= count <= MOST_CANDIDATES // 2:
        raise UsageError(f"The count must be from 1 to {MOST_CANDIDATES // 2}, not {count}.")
    run, trained = Run(Path(workdir)), load_trained(workdir)
    files = data.pictures_in([paths] if isinstance(paths, str | Path) else paths)
    sample = np.sort(np.random.RandomState(0).permutation(len(files))[:MOST_CANDIDATES])
    pool = data.load_files([files[i] for i in sample], run.manifest.preprocessing)

    dataset = run.dataset()
    is_new = ~data.recognise(pool, data.identify(dataset.labelled()))
    is_first = np.isin(np.arange(len(pool)), np.unique(pool.groups, return_index=True)[1])
    if len(pool := pool.take(is_new & is_first)) < count:
        raise UsageError(
            f"Only {len(pool)} of those images are neither labelled nor copies, and the count is "
            f"{count}."
        )
    seen, labelled = trained.describe(pool), trained.describe(dataset.train.evenly(MOST_CANDIDATES))
    p = softmax(seen.logits)
    return [
        Suggestion(Path(pool.names[i]), trained.class_names[p[i].argmax()], float(p[i].max()))
        for i in cover(seen.features, labelled.features, p, count)
    ]


def cover(pool: np.ndarray, labelled: np.ndarray, p: np.ndarray, count: int) -> list[int]:
    """Rows of `pool`. Each in turn brings the most images nearer to one that has a label.

    So they lie in crowds that no label has reached. An image counts by the model's doubt of it.
    """
    centre = pool.mean(0)
    pool, labelled = (
        x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-12)
        for x in (pool - centre, labelled - centre)
    )
    apart, nearest = distances(pool, pool) ** 2, distances(pool, labelled).min(1) ** 2
    second, first = np.sort(p, 1)[:, -2:].T
    doubt = (1 - first + second + 1e-3).astype(np.float32)
    chosen: list[int] = []
    for _ in range(count):
        gains = (nearest - apart).clip(0) @ doubt
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        nearest = np.minimum(nearest, apart[best])
    return chosen
