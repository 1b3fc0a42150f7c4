"""The time of one sweep with one job and with several, and whether their weights are the same.

python -m benchmarks.jobs [--jobs=2] [--runs=4] [--steps=1000] [--source=fashion_mini]

Other arguments go to the command.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.commands import RANDMS
from randms.train_lib.runs.plan import read_runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--source", default="fashion_mini")
    arguments, flags = parser.parse_known_args()
    flags += [f"--config.data.source={arguments.source}", "--no-images"]
    flags += [f"--config.train.{x}={arguments.steps}" for x in ("steps", "eval_every")]
    seconds, digests = {}, {}
    # The first run fills the caches.
    for jobs, runs in (1, 1), (arguments.jobs, arguments.runs), (1, arguments.runs):
        with tempfile.TemporaryDirectory() as folder:
            grid = f"--grid=seed={','.join(map(str, range(runs)))}"
            command = [*RANDMS, "sweep", f"--workdir={folder}", f"--jobs={jobs}", grid, *flags]
            started = time.monotonic()
            subprocess.run(command, stdout=sys.stderr, check=True)
            seconds[jobs] = round(time.monotonic() - started, 1)
            digests[jobs] = [run.result["weights_sha256"] for run in read_runs(Path(folder))]
    found = {"speed_up": round(seconds[1] / seconds[arguments.jobs], 2), "by_jobs": seconds}
    print(json.dumps(found | {"bit_equal": digests[1] == digests[arguments.jobs]}))


if __name__ == "__main__":
    main()
