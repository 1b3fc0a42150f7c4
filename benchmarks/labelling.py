"""`review`'s ranking beside cleanlab's, and `suggest`'s choice beside a random one.

python -m benchmarks.labelling SETS

SETS is as in `suite.py`. Every model is a run of `finetune:quick`. It needs cleanlab.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks import suite
from benchmarks.suite import Photo
from randms.train_lib import ImageClassifier, data
from randms.train_lib.inference.model import load_model
from randms.train_lib.labelling import review, suggest

SEEDS = 5


def fitted(photos: list[Photo]) -> ImageClassifier:
    return ImageClassifier().fit(*zip(*photos, strict=True))


def found(folder: Path, seed: int, run: Path) -> dict[str, float]:
    """Of the tenth of the labels that are changed, the share in the first 15% of a ranking."""
    random, (photos, _) = np.random.RandomState(seed), suite.draw(folder, 30, seed)
    names, given = np.unique([photo.label for photo in photos], return_inverse=True)
    changed = random.permutation(len(photos))[: len(photos) // 10]
    given[changed] = (given[changed] + random.randint(1, len(names), len(changed))) % len(names)
    paths = [photo.path for photo in photos]
    fitted([*map(Photo, paths, names[given])]).save(run)

    model = load_model(run)
    features = model.embed(data.load_files(paths, model.preprocessing)).features
    judge = LogisticRegression(max_iter=500)  # As in cleanlab's own tutorials.
    p = cross_val_predict(judge, features - features.mean(0), given, method="predict_proba")
    orders = {
        "review": [paths.index(Path(finding.path)) for finding in review(run)],
        "cleanlab": get_label_quality_scores(given, p).argsort(),
    }
    first = round(0.15 * len(photos))
    return {name: np.isin(changed, order[:first]).mean() for name, order in orders.items()}


def gained(folder: Path, seed: int, run: Path) -> dict[str, float]:
    """Test accuracy from 2 images a class, and three times as many more as there are classes."""
    known, rest = suite.draw(folder, 2, seed)
    fitted(known).save(run)
    count, test = 3 * len(known) // 2, zip(*suite.labelled(folder, "test"), strict=True)
    chosen = {each.path for each in suggest(run, [photo.path for photo in rest], count)}
    picks = {"suggest": [photo for photo in rest if photo.path in chosen], "random": rest[:count]}
    paths, labels = test
    return {name: fitted(known + pick).score(paths, labels) for name, pick in picks.items()}


def main(sets: Path) -> None:
    for folder in suite.sets(sets):
        trials = []
        for seed in range(SEEDS):
            with tempfile.TemporaryDirectory() as scratch:
                runs = Path(scratch, "few"), Path(scratch, "many")
                trials.append(gained(folder, seed, runs[0]) | found(folder, seed, runs[1]))
        means = {name: round(100 * np.mean([t[name] for t in trials]), 1) for name in trials[0]}
        print(json.dumps({"set": folder.name, **means}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
