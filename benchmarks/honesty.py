"""Whether `finetune:quick` tells the truth about itself, over many draws of the labelled photos.

python -m benchmarks.honesty SETS [--draws=20] [--per-class=2,5,20]

SETS is as in `suite.py`. No run is given a test split. It adds to `measured/honesty.jsonl`.
"""

import argparse
import contextlib
import itertools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import records, suite
from randms.train_lib import ask, data, fit, resolve
from randms.train_lib.config import load_config
from randms.train_lib.errors import UsageError
from randms.train_lib.features import decisions
from randms.train_lib.fitting.frozen import frozen_model
from randms.train_lib.fitting.initial_weights import initial_model

CATCH, ERROR = 0.9, 0.1
MEASURES = (
    *("accuracy", "score_less_accuracy", "covered", "confidence_less_accuracy", "sure"),
    *("sure_and_wrong", "own_familiar", "others_familiar", "caught", "error_if_sure", "unsure"),
)


def measure(everything: data.Dataset, settings, start, per_class: int, seed: int, others) -> dict:
    """In per cent. A threshold that is refused for want of labels is left out."""
    order = np.random.RandomState(seed).permutation(len(everything.train))
    labels, test = everything.train.labels[order], everything.test
    rows = np.concatenate([order[labels == label][:per_class] for label in np.unique(labels)])
    train = everything.train.take(np.sort(rows))
    folds = data.suitable_folds(train.labels, train.groups)
    model = fit(settings, dataset := everything.only_training(train, folds), start=start)
    own, embedded = model.history.calibration, model.embed(test)
    found = suite.measures(embedded.logits, test.labels)
    low, high = own.intervals(folds)["accuracy_interval"]
    known = model.distribution(dataset.train)
    passes = [np.mean(known.novelty(x.pooled, x.texture) <= 1) for x in (embedded, others)]
    shares = {"covered": low <= found["accuracy"] / 100 <= high}
    shares |= dict(zip(("own_familiar", "others_familiar"), passes, strict=True))
    names, scored = dataset.class_names, test.scored(embedded.logits)
    with contextlib.suppress(UsageError):
        decision = decisions.catching(own, names, names[seed % len(names)], CATCH)
        shares["caught"] = decision.measures(scored)["found"]
    with contextlib.suppress(UsageError):
        kept = decisions.within_error(own, names, ERROR).measures(scored)
        shares |= {"error_if_sure": kept["error"] or 0, "unsure": kept["unsure"]}
    found["score_less_accuracy"] = 100 * own.summary()["accuracy"] - found["accuracy"]
    found["confidence_less_accuracy"] = found.pop("confidence") - found["accuracy"]
    return found | {name: 100 * float(share) for name, share in shares.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--per-class", default="2,5,20")
    parser.add_argument(
        "--everyday", type=Path, nargs="*", default=[], help="more unfamiliar photos"
    )
    arguments = parser.parse_args()
    sets, frozen = suite.sets(arguments.sets), frozen_model(ask(load_config("finetune:quick")))
    for count, folder in itertools.product(map(int, arguments.per_class.split(",")), sets):
        if records.has("honesty", key := {"per_class": count, "set": folder.name}):
            continue
        files = [p.path for x in sets if x != folder for p in suite.labelled(x, "test")[::10]]
        files += data.pictures_in(arguments.everyday)
        others = frozen.backbone.embed(data.load_files(files, frozen.preprocessing))
        with tempfile.TemporaryDirectory() as scratch:
            splits = {"train": suite.draw(folder, 0, 1)[1], "test": suite.labelled(folder, "test")}
            source = {"data.source": suite.write_table(Path(scratch, "all.csv"), **splits)}
            settings, everything = resolve(ask(load_config("finetune:quick"), source))
        start = initial_model(settings, everything)
        seeds = range(arguments.draws)
        draws = [measure(everything, settings, start, count, seed, others) for seed in seeds]
        values = {name: [draw[name] for draw in draws if name in draw] for name in MEASURES}
        means = {name: round(float(np.mean(x)), 2) for name, x in values.items() if x}
        promised = {f"{name}_draws": len(values[name]) for name in ("caught", "error_if_sure")}
        records.add("honesty", key | means | promised | {"draws": len(draws)})
    for name in MEASURES:
        records.print_table("honesty", name, rows=("per_class",))


if __name__ == "__main__":
    main()
