"""All that is worth running on a GPU that is at hand for ten minutes and has no network.

    python -m benchmarks.accelerator pack --data=cifar100    # Where there is a network.
    python -m benchmarks.accelerator run --out=results       # On the GPU, with bundle/ copied over.

`pack` fills `bundle/` (about 45 MB) with the data and with the packages that an image for JAX,
Flax and PyTorch tends to lack. `run` gives each stage a time limit, and saves as it goes. On a
CPU, `run --small` tries every stage at toy sizes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MISSING = [
    *("dm-pix", "ml-collections", "pi-heif", "platformdirs", "tensorboardX"),
    *("pydantic", "pydantic-core", "annotated-types", "typing-inspection"),
]
PIP = [sys.executable, "-m", "pip", "--quiet"]


def pack(arguments: argparse.Namespace) -> None:
    import numpy as np

    from randms.train_lib import data

    target = [f"--python-version={arguments.python}", "--only-binary=:all:", "--no-deps"]
    pins = [f"--constraint={ROOT / 'requirements.txt'}", *arguments.packages]
    subprocess.run([*PIP, "download", f"--dest={arguments.bundle}", *target, *pins], check=True)
    dataset = data.load(arguments.data, per_class=25)
    arrays = {"class_names": dataset.class_names}
    for name, split in dataset.splits.items():
        arrays |= {f"x_{name}": split.images(), f"y_{name}": split.labels}
    np.savez_compressed(arguments.bundle / "data.npz", **arrays)


def stages(source: Path, out: Path, small: bool) -> dict[str, tuple[int, list[str]]]:
    """For each stage, its limit in seconds and Python's arguments."""
    speed = ["-m", "benchmarks.speed", f"--photos={source}", f"--data={source}", "--turns=5"]
    speed += [f"--out={out / 'speed.jsonl'}", *["--small"] * small]
    parity = [f"tests/library/test_{name}.py" for name in ("ops", "policies", "pairings")]
    train = ["main.py", "--config=default", f"--config.data.source={source}"]
    train += [f"--config.train.steps={10 if small else 10_000}"]
    train += ["--config.model.name=wrn_16_2", "--config.model.dtype=bfloat16"] * (not small)
    train += ["--config.train.eval_every=10000"]
    return {
        "parity": (130, ["-m", "pytest", "-q", *parity, *["-k", "pillow and rotate"] * small]),
        "augment": (80, [*speed, "gpu_augment"]),
        "training": (250, [*speed, "gpu_training"]),
        "accuracy": (110, train),
    }


def run(arguments: argparse.Namespace) -> None:
    source, out = arguments.bundle.absolute() / "data.npz", arguments.out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        site, wheels = f"{scratch}/site", list(arguments.bundle.glob("*.whl"))
        subprocess.run(
            [*PIP, "install", "--no-index", "--no-deps", f"--target={site}", *wheels], check=True
        )
        environment = {**os.environ, "PYTHONPATH": site, "RANDMS_TEST_PHOTOS": str(source)}
        for name, (limit, command) in stages(source, out, arguments.small).items():
            command += [f"--workdir={scratch}/run"] * (name == "accuracy")
            timeout, started = ["timeout", "--kill-after=5", str(limit)], time.monotonic()
            with (out / f"{name}.log").open("w") as log:
                status = subprocess.call(
                    [*timeout, sys.executable, *command],
                    cwd=ROOT,
                    env=environment,
                    stdout=log,
                    stderr=log,
                )
            line = json.dumps(
                {"stage": name, "status": status, "seconds": round(time.monotonic() - started)}
            )
            with (out / "stages.jsonl").open("a") as summary:
                print(line, file=summary)
            print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["pack", "run"])
    parser.add_argument("--bundle", type=Path, default=Path("bundle"))
    parser.add_argument("--data", default="cifar100", help="pack: a source of 32 px colour images")
    parser.add_argument("--packages", nargs="+", default=MISSING, help="pack: what to bring")
    parser.add_argument("--python", default="3.12", help="pack: the GPU machine's version")
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--small", action="store_true")
    arguments = parser.parse_args()
    {"pack": pack, "run": run}[arguments.action](arguments)


if __name__ == "__main__":
    main()
