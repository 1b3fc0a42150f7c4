"""Ways to learn a rare class: balanced sampling, logit adjustment, both and neither.

    python -m benchmarks.rare_class cifar100_100.npz fashion_mini.npz [--steps=300]

Each of `--pairs` pairs of a set's classes has 150 training images of one and 9 of the other, and is
scored on the rest of their images. It prints the balanced accuracy of `own_data` at width 8.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from randms.train_lib import ask, fit, resolve
from randms.train_lib.config import load_config

COUNTS = (150, 9)
WAYS = {
    "neither": {"train.balance": False, "objective.class_prior": ()},
    "balanced sampling": {"objective.class_prior": ()},
    "logit adjustment": {"train.balance": False},
    "both": {"objective.class_prior": (0.94, 0.057)},
    "both, with half the adjustment": {},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--pairs", type=int, default=4)
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    shared = {"model.width": 8, "train.steps": arguments.steps, "train.eval_every": arguments.steps}
    shared |= {"augment.flip": True, "augment.exclude": ()}
    for source in arguments.sources:
        with np.load(source) as arrays:
            x, y = (np.concatenate([arrays[f"{v}_train"], arrays[f"{v}_test"]]) for v in "xy")
        found: dict[str, list[int]] = {way: [] for way in WAYS}
        for pair in (
            np.random.RandomState(1).permutation(y.max() + 1).reshape(-1, 2)[: arguments.pairs]
        ):
            rows = [
                np.split(np.flatnonzero(y == c), [n]) for c, n in zip(pair, COUNTS, strict=True)
            ]
            train, test = map(np.concatenate, zip(*rows, strict=True))
            with tempfile.NamedTemporaryFile(suffix=".npz") as file:
                rare = (y == pair[1]).astype(int)
                np.savez(
                    file.name,
                    x_train=x[train],
                    y_train=rare[train],
                    x_test=x[test],
                    y_test=rare[test],
                )
                for way, changes in WAYS.items():
                    changes = {**shared, **changes, "data.source": file.name}
                    settings, dataset = resolve(ask(load_config("own_data"), changes))
                    scored = dataset.scored("test", fit(settings, dataset).logits(dataset.test))
                    found[way].append(round(100 * scored.summary()["balanced_accuracy"]))
        for way, scores in found.items():
            print(f"{source.stem}, {way}: {np.mean(scores):.1f} {scores}", flush=True)


if __name__ == "__main__":
    main()
