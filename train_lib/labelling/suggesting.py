"""Picks the unlabelled images whose labels would teach a model most."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from randms.train_lib import data
from randms.train_lib.data import duplicates
from randms.train_lib.errors import UsageError
from randms.train_lib.features.selection import cover
from randms.train_lib.inference.model import load_model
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
    run, model = Run(Path(workdir)), load_model(workdir)
    files = data.pictures_in([paths] if isinstance(paths, str | Path) else paths)
    sample = np.sort(np.random.RandomState(0).permutation(len(files))[:MOST_CANDIDATES])
    pool = data.load_files([files[i] for i in sample], run.manifest.preprocessing)

    _, dataset = run.labelled_now()
    is_new = ~duplicates.shared(pool, dataset.labelled(), near=False)
    is_first = np.isin(np.arange(len(pool)), np.unique(pool.copies, return_index=True)[1])
    if len(pool := pool.take(is_new & is_first)) < count:
        raise UsageError(
            f"Only {len(pool)} of those images are neither labelled nor copies, and the count is "
            f"{count}."
        )
    seen, known = model.embed(pool), model.embed(dataset.train.evenly(MOST_CANDIDATES))
    p = softmax(seen.logits)
    return [
        Suggestion(Path(pool.names[i]), model.class_names[p[i].argmax()], float(p[i].max()))
        for i in cover(seen.features, known.features, p, count)
    ]
