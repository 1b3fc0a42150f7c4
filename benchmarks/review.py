"""How well `review` finds wrong labels, beside cleanlab on the same features.

python -m benchmarks.review SETS

SETS is as in `suite.py`. A tenth of the labels are changed at random. It needs cleanlab.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks import records, suite
from randms.train_lib import ImageClassifier, data
from randms.train_lib.inference.model import load_model
from randms.train_lib.labelling import review

SEEDS, PER_CLASS, FIRST = 3, 20, 0.15
MEASURES = "review_finds", "cleanlab_finds", "right_but_flagged"


def measure(folder: Path, seed: int, run: Path) -> dict[str, float]:
    """In per cent: the changed labels that are among the `FIRST` rows, and the false flags."""
    random, (photos, _) = np.random.RandomState(seed), suite.draw(folder, PER_CLASS, seed)
    names, given = np.unique([photo.label for photo in photos], return_inverse=True)
    changed = random.permutation(len(photos))[: len(photos) // 10]
    given[changed] = (given[changed] + random.randint(1, len(names), len(changed))) % len(names)
    paths = [photo.path for photo in photos]
    ImageClassifier().fit(paths, names[given]).save(run)

    model, findings = load_model(run), review(run)
    pooled = model.embed(data.load_files(paths, model.preprocessing)).pooled
    judge = LogisticRegression(max_iter=500)  # As in cleanlab's own tutorials.
    p = cross_val_predict(judge, pooled - pooled.mean(0), given, method="predict_proba")
    ours = [paths.index(Path(finding.path)) for finding in findings]
    orders, first = (ours, get_label_quality_scores(given, p).argsort()), round(FIRST * len(p))
    flagged = np.array([bool(finding.problem) for finding in findings])[~np.isin(ours, changed)]
    shares = [*(np.isin(changed, order[:first]) for order in orders), flagged]
    return {name: round(100 * x.mean(), 1) for name, x in zip(MEASURES, shares, strict=True)}


def main(sets: Path) -> None:
    for seed, folder in itertools.product(range(SEEDS), suite.sets(sets)):
        if not records.has("review", key := {"set": folder.name, "seed": seed}):
            with tempfile.TemporaryDirectory() as scratch:
                records.add("review", key | measure(folder, seed, Path(scratch, "run")))
    for name in MEASURES:
        records.print_table("review", name, rows=())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
