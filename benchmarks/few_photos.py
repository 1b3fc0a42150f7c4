"""`finetune` and the loop around it, on sets of a few labelled photos.

python -m benchmarks.few_photos SETS --workdir=DIR [--seeds=0,1,2] [--config=finetune]

Each folder in SETS has `labelled/train`, `labelled/test`, and a `pool.csv` of more labelled images.
"""

import argparse
import json
import time
from pathlib import Path

from randms.train_lib import data
from randms.train_lib.config import load_config, override, parse_overrides
from randms.train_lib.inference import evaluate
from randms.train_lib.inference.familiar import known_to
from randms.train_lib.inference.trained import load_trained
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.run import train_and_evaluate

STRANGERS = 25  # From each other set.


def familiar(run: Run, others: list[Path]) -> dict[str, float]:
    """The shares of its own test images, and of other sets', that it calls familiar."""
    trained, preprocessing = load_trained(run.folder), run.manifest.preprocessing
    known = known_to(run, trained)
    files = [data.pictures_in([other / "labelled/test"]) for other in others]
    some = [file for each in files for file in each[:: len(each) // STRANGERS][:STRANGERS]]
    splits = {"own": run.dataset().test, "others": data.load_files(some, preprocessing)}
    return {
        f"familiar_{name}": float(known.is_familiar(trained.describe(split).texture).mean())
        for name, split in splits.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--config", default="finetune")
    arguments, rest = parser.parse_known_args()
    sets = sorted(path.parent for path in arguments.sets.glob("*/pool.csv"))
    for seed in map(int, arguments.seeds.split(",")):
        for folder in sets:
            changes = {
                "data.source": str(folder / "labelled"),
                "seed": seed,
                **parse_overrides(rest),
            }
            workdir, started = arguments.workdir / f"{folder.name}-{seed}", time.process_time()
            train_and_evaluate(override(load_config(arguments.config), changes), workdir)
            line = {
                "set": folder.name,
                "seed": seed,
                "cpu_seconds": round(time.process_time() - started),
            }
            scores = evaluate(workdir)
            line |= {name: scores[name] for name in ("accuracy", "calibration_error")}
            if seed == 0:
                line |= familiar(Run(workdir), [other for other in sets if other != folder])
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
