"""The accuracy and CPU time of `randms train` on each set of a suite: see `suite.py`.

    python -m benchmarks.few_photos SETS --workdir=DIR [--seeds=0,1,2] [--config=finetune]

Other arguments go to the command, and {set} in them stands for a set's folder. Each run has an
empty cache of embeddings.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

from benchmarks import suite
from randms.train_lib.cache import cache_dir
from randms.train_lib.inference import evaluate

MAIN = Path(__file__).parents[1] / "main.py"


def cpu_seconds(*arguments: str) -> float:
    """Of one command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, MAIN, *arguments], check=True, stdout=sys.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--config", default="finetune")
    parser.add_argument("--only", help="the names of some sets, with commas")
    arguments, rest = parser.parse_known_args()
    for seed in map(int, arguments.seeds.split(",")):
        for folder in suite.sets(arguments.sets, arguments.only):
            workdir = arguments.workdir / f"{folder.name}-{seed}"
            flags = [f"--config={arguments.config}", f"--config.data.source={folder}/labelled"]
            flags += [f"--config.seed={seed}", *(x.replace("{set}", str(folder)) for x in rest)]
            (cache_dir() / "embeddings.sqlite").unlink(missing_ok=True)
            seconds = cpu_seconds("train", f"--workdir={workdir}", *flags)
            scores = evaluate(workdir)
            line = {name: round(scores[name], 4) for name in ("accuracy", "calibration_error")}
            line = {"set": folder.name, "seed": seed, **line, "cpu_seconds": seconds}
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
