"""`finetune` and the loop around it, on sets of a few labelled photos.

    python -m benchmarks.few_photos SETS --workdir=DIR [--seeds=0,1,2] [--config=finetune]

Each folder in SETS has `labelled/train`, `labelled/test`, and a `pool.csv` of more labelled images.
`--config.a.b=value` overrides a field, in which {set} stands for a set's folder.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np

from randms.train_lib import data
from randms.train_lib.config import load_config, override, parse_overrides
from randms.train_lib.inference import evaluate
from randms.train_lib.inference.classifier import Description
from randms.train_lib.inference.familiar import known_to
from randms.train_lib.inference.trained import load_trained
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.propagation import propagate
from randms.train_lib.training.run import train_and_evaluate


def afterwards(run: Run, folder: Path, others: list[Path]) -> dict[str, float]:
    """What the finished run calls familiar, and its test accuracy had it been given each pool.

    A pool changes nothing before the end of `finetune`'s last step, so one run serves for all.
    """
    trained, dataset = load_trained(run.folder), run.dataset()

    def describe(files: list[Path]) -> Description:
        return trained.describe(data.load_files(files, dataset.preprocessing))

    with (folder / "pool.csv").open() as table:
        paths, names = np.array([(r["path"], r["label"]) for r in csv.DictReader(table)]).T
    each = len(paths) // (2 * len(others))
    strangers = describe([f for other in others for f in data.pictures_in([other / "pool"])[:each]])
    name, test = data.load_for_scoring(
        str(folder / "labelled"), dataset.preprocessing, dataset.class_names
    )
    assert name == "test"
    tested, known = trained.describe(test), known_to(run, trained)
    found = {
        "familiar_own": known.is_familiar(tested.texture).mean(),
        "familiar_others": known.is_familiar(strangers.texture).mean(),
    }
    if run.settings.train.probe and not run.settings.data["unlabelled"]:
        pool, own = describe([folder / path for path in paths]), trained.describe(dataset.train)
        random = np.random.default_rng(run.settings.seed)
        kept = (names == random.choice(names)) | (random.random(len(names)) < 0.2)
        pools = {
            "pool": pool,
            "unbalanced_pool": Description(*(x[kept] for x in pool)),
            "pool_with_strangers": Description(*map(np.vstack, zip(pool, strangers, strict=True))),
        }
        for name, images in pools.items():
            # `describe` gives calibrated logits, and a run propagates before it calibrates.
            images = images._replace(logits=images.logits * trained.classifier.temperature)
            head = propagate(own.features, dataset.train.labels, images).head
            found[name] = np.mean(head(tested.features).argmax(1) == test.labels)
    return {name: round(float(value), 4) for name, value in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--config", default="finetune")
    parser.add_argument("--only", help="the names of some sets, with commas")
    arguments, rest = parser.parse_known_args()
    sets = sorted(path.parent for path in arguments.sets.glob("*/pool.csv"))
    chosen = [s for s in sets if not arguments.only or s.name in arguments.only.split(",")]
    for seed in map(int, arguments.seeds.split(",")):
        for folder in chosen:
            changes = {"data.source": str(folder / "labelled"), "seed": seed}
            changes |= parse_overrides(text.replace("{set}", str(folder)) for text in rest)
            workdir, started = arguments.workdir / f"{folder.name}-{seed}", time.process_time()
            result = train_and_evaluate(override(load_config(arguments.config), changes), workdir)
            line = {"set": folder.name, "seed": seed, "flops": result["flops"]}
            line["cpu_seconds"] = round(time.process_time() - started)
            if result["scored_on"] != "test":
                line[result["scored_on"]] = np.round(
                    evaluate(workdir)["accuracy_interval"], 3
                ).tolist()
            scores = evaluate(
                workdir, None if result["scored_on"] == "test" else folder / "labelled"
            )
            line |= {name: round(scores[name], 4) for name in ("accuracy", "calibration_error")}
            line |= afterwards(Run(workdir), folder, [other for other in sets if other != folder])
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
