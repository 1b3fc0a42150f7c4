"""`review`'s ranking beside cleanlab's, and `suggest`'s choice beside a random one.

python -m benchmarks.labelling SETS

SETS is as for `benchmarks.few_photos`. Both work on frozen DINOv2-S features of each set's
training and pool images, and a probe on them stands in for a tuned model. It needs cleanlab.
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from randms.train_lib import data
from randms.train_lib.config import load_config
from randms.train_lib.inference.probe import fit_probe
from randms.train_lib.labelling.reviewing import doubts, probe_logits
from randms.train_lib.labelling.suggesting import cover
from randms.train_lib.scores import Scored, softmax
from randms.train_lib.training.probing import Start
from randms.train_lib.training.settling import ask, settle
from randms.train_lib.training.trainer import trainer_for

SEEDS = 5


def described(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The features and labels of the training and pool images, and then of the test images."""
    run, dataset = settle(ask(load_config("finetune"), {"data.source": str(folder / "labelled")}))
    start = Start(trainer_for(run.settings, run.preprocessing, run.class_names), dataset.train, 0)
    rows = [*csv.DictReader((folder / "pool.csv").read_text().splitlines())]
    pool = data.load_files([folder / row["path"] for row in rows], run.preprocessing)
    labels = [*dataset.train.labels, *(run.class_names.index(row["label"]) for row in rows)]
    train, pooled, test = (start.describe(s).features for s in (dataset.train, pool, dataset.test))
    return np.vstack([train, pooled]), np.array(labels), test, dataset.test.labels


def some_of_each(labels: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    members = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return np.concatenate([random.permutation(rows)[:count] for rows in members])


def found(features: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
    """Of the tenth of the labels that are changed, the share in the first 15% of a ranking."""
    random, classes = np.random.RandomState(seed), labels.max() + 1
    rows = some_of_each(labels, 30, random)
    features, given = features[rows], labels[rows]
    changed = random.permutation(len(rows))[: len(rows) // 10]
    given[changed] = (given[changed] + random.randint(1, classes, len(changed))) % classes

    split = data.Split.whole(np.zeros((len(rows), 1, 1, 1), np.uint8), given)
    _, ours = doubts(Scored(probe_logits(features, split, classes), given, split.groups))
    model = LogisticRegression(max_iter=500)  # As in cleanlab's own tutorials.
    p = cross_val_predict(model, features - features.mean(0), given, method="predict_proba")
    ranks = {"review": -ours, "cleanlab": get_label_quality_scores(given, p)}
    first = round(0.15 * len(rows))
    return {name: np.isin(changed, x.argsort()[:first]).mean() for name, x in ranks.items()}


def gained(
    features: np.ndarray, labels: np.ndarray, test: np.ndarray, answers: np.ndarray, seed: int
) -> dict[str, float]:
    """Test accuracy from 2 images a class, and three times as many more as there are classes."""
    random, classes = np.random.RandomState(seed), labels.max() + 1
    known = some_of_each(labels, 2, random)
    rest = random.permutation(np.setdiff1d(np.arange(len(labels)), known))
    p = softmax(fit_probe(features[known], labels[known], classes)(features[rest]))
    picks = {
        "suggest": cover(features[rest], features[known], p, 3 * classes),
        "random": range(3 * classes),
    }

    def accuracy(rows: np.ndarray) -> float:
        return np.mean(fit_probe(features[rows], labels[rows], classes)(test).argmax(1) == answers)

    return {name: accuracy(np.concatenate([known, rest[pick]])) for name, pick in picks.items()}


def main(sets: Path) -> None:
    for folder in sorted(path.parent for path in sets.glob("*/pool.csv")):
        features, labels, *test = described(folder)
        has_enough = np.bincount(labels).min() >= 30
        trials = [
            gained(features, labels, *test, seed)
            | (found(features, labels, seed) if has_enough else {})
            for seed in range(SEEDS)
        ]
        means = {name: round(100 * np.mean([t[name] for t in trials]), 1) for name in trials[0]}
        print(json.dumps({"set": folder.name, **means}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
