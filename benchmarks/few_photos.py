"""The accuracy and CPU time of `randms train` on each set of a suite: see `suite.py`.

    python -m benchmarks.few_photos SETS --workdir=DIR --name=NAME [--config=finetune] ...
    python -m benchmarks.few_photos --table

Other arguments go to the command. Each result is added to `measured/few_photos.jsonl`, and one that
is there already is not run again. A run is timed only if it starts with an empty cache. In an
argument, `{pool}` stands for the set's other images, and `{set}` and `{seed}` for those.
"""

import argparse
import dataclasses
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks import records, suite

MAIN = Path(__file__).parents[1] / "main.py"


def cpu_seconds(main: Path, *arguments: str, cache: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"RANDMS_CACHE": str(cache)}
    subprocess.run(
        [sys.executable, main, *arguments], stdout=sys.stderr, env=environment, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 1)


def places(arguments: argparse.Namespace, folder: Path, seed: int) -> tuple[Path, Path]:
    """Of the run, and of its cache."""
    run = arguments.workdir / f"{arguments.name}-{folder.name}-{arguments.per_class}-{seed}"
    return run, arguments.workdir / f"cache-{arguments.cache or arguments.name}-{folder.name}"


def measure(arguments: argparse.Namespace, flags: list[str], folder: Path, seed: int) -> dict:
    run, cache = places(arguments, folder, seed)
    splits = *suite.draw(folder, arguments.per_class, seed), suite.labelled(folder, "test")
    names = sorted({photo.label for photo in splits[0]})[: arguments.classes]
    train, rest, scored = ([x for x in split if x.label in names] for split in splits)
    if arguments.on == "pool":
        scored = rest[: len(rest) // 3 if any("{pool}" in flag for flag in flags) else 300]
    source = suite.write_table(Path(f"{run}.csv"), train=train, test=scored)
    rest = [x for x in rest if x not in scored and x.label in names[: arguments.pool_classes]]
    pool = suite.write_table(Path(f"{run}-pool.csv"), train=rest)
    flags = [flag.format(pool=pool, set=folder.name, seed=seed) for flag in flags]
    flags += [f"--config.data.source={source}", f"--config.seed={seed}", f"--workdir={run}"]
    is_cold, seconds = not cache.exists(), cpu_seconds(arguments.main, "train", *flags, cache=cache)
    with np.load(run / "logits.npz") as stored:  # So that every release is scored alike.
        found = suite.measures(stored["logits"], stored["labels"])
    steps = json.loads((run / "result.json").read_bytes())["steps"]
    return {**found, "steps": steps} | ({"cpu_seconds": seconds} if is_cold else {})


def without_partner(run: Path, cache: Path) -> dict:
    """What `finetune` gives, from a run of `finetune:best`, whose other members are the same."""
    from randms.train_lib.inference.model import load_model
    from randms.train_lib.runs.folder import Run

    os.environ["RANDMS_CACHE"] = str(cache)
    model, test = load_model(run), Run(run).dataset().test
    alone = dataclasses.replace(model, voters=model.voters[:-1])
    accuracy = suite.measures(alone.logits(test), test.labels)["accuracy"]
    return {"accuracy": accuracy}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sets", type=Path, nargs="?")
    parser.add_argument("--workdir", type=Path)
    parser.add_argument("--name", help="of the row")
    parser.add_argument("--main", type=Path, default=MAIN, help="that of another release")
    parser.add_argument("--cache", help="the row whose caches to use (default: this one's)")
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--per-class", type=int, default=5)
    parser.add_argument("--classes", type=int, help="keeps so many, in alphabetical order")
    parser.add_argument("--pool-classes", type=int, help="the same, for `{pool}` alone")
    parser.add_argument("--on", choices=("test", "pool"), default="test")
    parser.add_argument("--only", help="the names of some sets, with commas")
    parser.add_argument("--without-partner", metavar="NAME", help="a second row, from each run")
    parser.add_argument("--records", default="few_photos", help="the file in measured/")
    parser.add_argument("--table", action="store_true")
    arguments, flags = parser.parse_known_args()
    if arguments.table:
        for measure_name in ("accuracy", "cpu_seconds"):
            records.print_table(arguments.records, measure_name, rows=("name", "per_class", "on"))
        return
    for seed in map(int, arguments.seeds.split(",")):
        for folder in suite.sets(arguments.sets, arguments.only):
            key = {"name": arguments.name, "per_class": arguments.per_class, "on": arguments.on}
            key |= {"set": folder.name, "seed": seed}
            if not records.has(arguments.records, key):
                records.add(arguments.records, key | measure(arguments, flags, folder, seed))
            key["name"] = arguments.without_partner
            if key["name"] and not records.has(arguments.records, key):
                records.add(
                    arguments.records, key | without_partner(*places(arguments, folder, seed))
                )


if __name__ == "__main__":
    main()
