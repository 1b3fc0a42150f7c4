"""The time of one sweep with one job and with several, and whether their weights are the same.

python -m benchmarks.jobs [--jobs=2] [--runs=4] [--steps=1000] [--source=fashion_mini]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from randms.train_lib import sweep
from randms.train_lib.commands import process
from randms.train_lib.config import load_config, override
from randms.train_lib.runs.plan import read_runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--source", default="fashion_mini")
    arguments = parser.parse_args()
    process.tune(), process.share_the_gpu()
    changes = {"data.source": arguments.source, "train.steps": arguments.steps}
    config = override(load_config("quickstart"), changes | {"train.eval_every": arguments.steps})
    seconds, digests = {}, {}
    for jobs in (arguments.jobs, 1):
        with tempfile.TemporaryDirectory() as folder:
            started = time.monotonic()
            sweep(config, folder, [{"seed": seed} for seed in range(arguments.runs)], jobs=jobs)
            seconds[jobs] = round(time.monotonic() - started, 1)
            digests[jobs] = [run.result["weights_sha256"] for run in read_runs(Path(folder))]
    found = {"speed_up": round(seconds[1] / seconds[arguments.jobs], 2), "by_jobs": seconds}
    print(json.dumps(found | {"bit_equal": digests[1] == digests[arguments.jobs]}))


if __name__ == "__main__":
    main()
