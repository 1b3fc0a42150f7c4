"""Kills training with SIGKILL at random moments, and compares the end with an unbroken run's.

    python -m benchmarks.kills [--kills=50] [--seed=0]

The kills are shared between two runs that change phase half way: CTAugment, which keeps state,
under WeMix, and AutoMix, which has weights of its own, under AugDrop. Checkpoints are so frequent
that many kills land in one.
"""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from randms.train_lib.runs import metrics_log

MAIN = Path(__file__).resolve().parents[1] / "main.py"
STEPS, DROP = 300, 150
RUNS = [("ctaugment", "wemix"), ("automix", "augdrop")]


def start(method: str, objective: str, workdir: Path) -> subprocess.Popen:
    fields = {
        "augment.name": method,
        "objective.name": objective,
        "objective.drop": DROP / STEPS,
        "model.width": 4,
        "train.steps": STEPS,
        "train.batch_size": 16,
        "train.log_every": 3,
        "train.eval_every": STEPS,
        "train.checkpoint_every": 10,
    }
    flags = [f"--config.{name}={value}" for name, value in fields.items()]
    command = [sys.executable, MAIN, "--config=default", f"--workdir={workdir}", *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def logged_step(workdir: Path) -> int:
    return max((line["step"] for line in metrics_log.read(workdir)), default=0)


def outcome(process: subprocess.Popen, workdir: Path) -> tuple[str, bytes]:
    if process.wait():
        sys.exit(f"{process.args} ended with status {process.returncode}.")
    result = json.loads((workdir / "result.json").read_text())
    return result["weights_sha256"], (workdir / metrics_log.FILE).read_bytes()


def trial(method: str, objective: str, kills: int, rng: random.Random, scratch: Path) -> bool:
    unbroken, broken = scratch / "unbroken", scratch / "broken"
    expected = outcome(start(method, objective, unbroken), unbroken)
    steps, in_checkpoint = [], 0
    for target in sorted(rng.sample(range(1, STEPS - 20), kills)):
        reached, process = logged_step(broken), start(method, objective, broken)
        if rng.random() < 0.2:  # While it starts up.
            time.sleep(rng.uniform(0, 4))
        else:
            while logged_step(broken) <= max(target, reached) and process.poll() is None:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.1))
        process.kill()
        if process.wait() == -signal.SIGKILL:
            steps.append(logged_step(broken))
            in_checkpoint += any(broken.glob("checkpoints/*.draft*"))
    same = outcome(start(method, objective, broken), broken) == expected
    early = sum(step < DROP for step in steps)
    print(
        f"{method} with {objective}: {len(steps)} kills, {early} before the drop, {in_checkpoint} "
        f"with a checkpoint half written. Weights and metrics {'equal' if same else 'DIFFER'}.",
        flush=True,
    )
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, results = random.Random(arguments.seed), []
    for run in RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(trial(*run, arguments.kills // len(RUNS), rng, Path(scratch)))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
