"""All that is worth running on a GPU that is at hand for ten minutes and has no network.

    python -m benchmarks.accelerator pack --data=cifar100    # Where there is a network.
    python -m benchmarks.accelerator check                   # Optional; see benchmarks/h100.py.
    python -m benchmarks.accelerator run --out=results       # On the GPU, with bundle/ copied over.

`pack` fills `bundle/` with the data, and with every package needed beyond JAX, Flax, SciPy, PyTorch
and torchvision. `check` compiles our full-size programs for an H100 without one. `run` gives each
stage a time limit, and saves as it goes. On a CPU, `run --small` tries every stage at toy sizes.
"""

import argparse
import contextlib
import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
PRESENT = ["jax", "flax", "scipy", "torch", "torchvision"]  # And whatever they require.
BUNDLED = [
    "lazy-loader",
    *("dm-pix", "chex", "toolz", "ml-collections", "platformdirs", "tensorboardX"),
    *("filelock", "packaging", "safetensors", "tifffile", "tqdm"),
    *("pydantic", "pydantic-core", "annotated-types", "typing-extensions", "typing-inspection"),
    *("requests", "certifi", "charset-normalizer", "idna", "urllib3"),
    *("scikit-learn", "joblib", "threadpoolctl", "narwhals", "cloudpickle"),
    *("pytest", "iniconfig", "pluggy", "hypothesis", "sortedcontainers"),
]
PARITY = [
    "tests/library/ops/test_ops.py",
    "tests/library/mixers/test_randmsaugment.py",
    "tests/library/transforms/test_preset_randaugment.py",
]
EXACT = "--xla_gpu_exclude_nondeterministic_ops=true --xla_gpu_autotune_level=0"
TIMED = ["-m", "benchmarks.timed_run"]
# The bundle's file is treated as a named set, with no time spent on judging its images.
PLAIN = {"augment.flip": True, "augment.exclude": (), "data.near_duplicates": False}
GRACE = 8  # The last seconds of a stage's time, in which it saves what it has.

Row = dict[str, Any]


class Stage(NamedTuple):
    name: str
    arguments: list[str]  # Python's.
    flags: str = ""  # XLA's.


def runs(source: Path, small: bool) -> dict[str, tuple[str, Row]]:
    """The runs that stages train: a config, and what is changed in it."""
    data = {"data.source": str(source), **PLAIN}

    def lasting(steps: int, log_every: int) -> Row:
        lengths = {f"train.{name}": steps for name in ("steps", "eval_every", "checkpoint_every")}
        return {**data, "train.log_every": log_every, **lengths}

    if small:
        toy = {**lasting(12, 2), "model.width": 8, "augment.name": "mixup"}
        return {"accuracy": ("default", toy), "exact": ("default", toy), "fast": ("fast:gpu", toy)}
    network = {"model.name": "wrn_16_2", "model.dtype": "bfloat16"}
    return {
        "accuracy": ("default", network | lasting(9600, 160)),
        "exact": ("default", network | lasting(1600, 160)),
        "fast": ("fast:gpu", data),
    }


def stages(source: Path, out: Path, scratch: Path, small: bool) -> list[tuple[int, list[Stage]]]:
    """Each turn's seconds, to which earlier ones add what they left, and what runs side by side."""
    speed = ["-m", "benchmarks.speed", f"--photos={source}", f"--data={source}", "--turns=5"]
    speed += [f"--out={out / 'speed.jsonl'}", *["--small"] * small]
    parity = ["-m", "pytest", "-v", *PARITY, *["-k", "pillow and rotate"] * small]
    planned = runs(source, small)

    def train(name: str, folder: str, *stop: int) -> list[str]:
        config, overrides = planned[name]
        run = [str(scratch / folder), config, json.dumps(overrides), *map(str, stop)]
        return [*TIMED, *run]

    half = planned["exact"][1]["train.steps"] // 2
    weights = {
        "model.weights": str(scratch),
        "data.per_class": 1 + 3 * (not small),
        "data.folds": 2,
    }
    finetune = {"data.source": str(source), "train.steps": 4 if small else 400, **weights}
    finetune |= {"data.score_on": "validation", "data.validation_per_class": 1}
    finetune |= {"data.near_duplicates": False}
    jobs = ["-m", "benchmarks.jobs", f"--source={source}", "--jobs=4", "--runs=4"]
    jobs += [f"--steps={4 if small else 3000}", *(f"--config.{k}={x}" for k, x in PLAIN.items())]
    tuned = [*TIMED, str(scratch / "tuned"), "finetune", json.dumps(finetune)]
    untimed = [
        Stage("exact", train("exact", "whole"), EXACT),
        Stage("exact_stopped", train("exact", "halves", half), EXACT),
        Stage("parity", parity),
    ]
    return [
        (85, [Stage("accuracy", train("accuracy", "accuracy"))]),
        (65, untimed),
        (50, [Stage("exact_resumed", train("exact", "halves"), EXACT)]),
        (80, [Stage("finetune", tuned)]),
        (135, [Stage("jobs", jobs)]),
        (40, [Stage("augment", [*speed, "gpu_augment"])]),
        (110, [Stage("training", [*speed, "gpu_training"])]),
        (15, [Stage("fast", train("fast", "fast"))]),
    ]


def write_stand_in(folder: Path, small: bool) -> None:
    """Random weights of DINOv2-S's shapes, for timing. Its own would double the bundle."""
    from tests.models import stored_vits as tiny

    sizes = {tiny.WIDTH * n: 384 * n for n in (1, 4)} | {tiny.PATCH: 14, 1 + tiny.PATCHES: 1370}
    shapes = {
        name.replace("layer.0.", f"layer.{block}."): tuple(sizes.get(n, n) for n in shape)
        for name, shape in tiny.LAYOUTS["dinov2"][1].items()
        for block in range(12)
    }
    config = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 12}
    config |= {"num_attention_heads": 6, "patch_size": 14, "image_size": 518}
    tiny.write(folder, "dinov2", **({} if small else {"config": config, "shapes": shapes}))


def pack(arguments: argparse.Namespace) -> None:
    import numpy as np

    from randms.train_lib import data

    target = [f"--python-version={arguments.python}", "--only-binary=:all:", "--no-deps"]
    pins = [f"--constraint={ROOT / 'requirements-dev.txt'}", *arguments.packages]
    subprocess.run([*PIP, "download", f"--dest={arguments.bundle}", *target, *pins], check=True)
    dataset = data.load(arguments.data, per_class=25)
    arrays = {"class_names": dataset.class_names}
    for name, split in dataset.splits.items():
        arrays |= {f"x_{name}": split.images(), f"y_{name}": split.labels}
    np.savez_compressed(arguments.bundle / "data.npz", **arrays)


def check(arguments: argparse.Namespace) -> None:
    import jax

    import randms
    from benchmarks import h100
    from benchmarks.speed import ours, sections
    from randms.train_lib.config import load_config, override

    def programs() -> Iterator[tuple[str, jax.stages.Compiled]]:
        source, shaped = arguments.bundle / "data.npz", jax.ShapeDtypeStruct
        images = shaped((sections.GPU_BATCH, 32, 32, 3), "uint8")
        yield "augment", h100.compiled(randms.preset_randaugment(), shaped((2,), "uint32"), images)
        for model in sections.GPU_MODELS:
            config = ours.training_config("randmsaugment", str(source), model, "bfloat16")
            yield model, h100.compiled_call(config)
        for name in ("accuracy", "fast"):
            config, overrides = runs(source, small=False)[name]
            yield name, h100.compiled_call(override(load_config(config), overrides))

    h100.device()
    for name, program in programs():
        needed, counts = h100.memory(program), h100.count(program.as_text())
        print(json.dumps({"program": name, "gigabytes": needed / 1e9, **counts}), flush=True)
        if needed > h100.MEMORY:
            raise SystemExit(f"{name} does not fit an H100's memory.")


def run(arguments: argparse.Namespace) -> None:
    source, out = arguments.bundle.absolute() / "data.npz", arguments.out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    deadline, rows = time.monotonic(), {}

    def save(row: Row) -> None:
        rows[row["stage"]] = row
        with (out / "stages.jsonl").open("a") as summary:
            print(json.dumps(row), file=summary)
        print(json.dumps(row), flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        site, wheels = f"{scratch}/site", list(arguments.bundle.glob("*.whl"))
        subprocess.run(
            [*PIP, "install", "--no-index", "--no-deps", f"--target={site}", *wheels], check=True
        )
        environment = {**os.environ, "PYTHONPATH": site, "RANDMS_TEST_PHOTOS": str(source)}
        environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Stages share the GPU.
        write_stand_in(Path(scratch), arguments.small)
        for seconds, together in stages(source, out, Path(scratch), arguments.small):
            deadline += seconds
            with ThreadPoolExecutor() as threads:
                begun = [threads.submit(attempt, x, deadline, environment, out) for x in together]
            for each in begun:
                save(each.result())
            if together[0].name == "exact_resumed":
                save(resume_verdict(rows))


def attempt(stage: Stage, deadline: float, environment: Mapping[str, str], logs: Path) -> Row:
    """Runs a stage until it ends or its time does, and sums up what it printed."""
    flags, started = f"{environment.get('XLA_FLAGS', '')} {stage.flags}".strip(), time.monotonic()
    with (logs / f"{stage.name}.log").open("w+") as output:
        cut_short = False
        process = subprocess.Popen(
            [sys.executable, "-u", *stage.arguments],
            cwd=ROOT,
            env={**environment, "XLA_FLAGS": flags},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.wait(deadline - GRACE - started)
        except subprocess.TimeoutExpired:
            cut_short = True
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # With any workers that it left.
        output.seek(0)
        lines = [json.loads(line) for line in output if line.startswith('{"')]
    row = {"stage": stage.name, "status": process.wait(), "cut_short": cut_short}
    return row | {"seconds": round(time.monotonic() - started)} | _progress(lines)


def resume_verdict(rows: Mapping[str, Row]) -> Row:
    """Whether a stopped run ended with the same weights, and a step's time over the usual one's."""
    whole, resumed = (rows[name].get("weights_sha256") for name in ("exact", "exact_resumed"))
    stopped = "step" in rows["exact_stopped"] and "weights_sha256" not in rows["exact_stopped"]
    exact, usual = (rows[name].get("seconds_a_step") for name in ("exact_resumed", "accuracy"))
    return {
        "stage": "resume",
        "bit_exact": whole == resumed if whole and resumed and stopped else None,
        "cost": exact / usual if exact and usual else None,
    }


def _progress(lines: list[Row]) -> Row:
    """A run's latest figures, and the median time of its steps."""
    latest = {name: value for line in lines for name, value in line.items()}
    wanted = ("step", "test_accuracy", "accuracy", "weights_sha256", "speed_up", "bit_equal")
    timed = itertools.pairwise(line for line in lines if "clock" in line)
    paces = [(b["clock"] - a["clock"]) / (b["step"] - a["step"]) for a, b in timed]
    pace = {"seconds_a_step": statistics.median(paces)} if paces else {}
    return {name: latest[name] for name in wanted if name in latest} | pace


def main() -> None:
    actions = {action.__name__: action for action in (pack, check, run)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("--bundle", type=Path, default=Path("bundle"))
    parser.add_argument("--data", default="cifar100", help="pack: a source of 32 px colour images")
    parser.add_argument("--packages", nargs="+", default=BUNDLED, help="pack: what to bring")
    parser.add_argument("--python", default="3.12", help="pack: the GPU machine's version")
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--small", action="store_true")
    arguments = parser.parse_args()
    if arguments.action != "pack" and not (arguments.bundle / "data.npz").is_file():
        parser.error(f"{arguments.bundle} has no data.npz; `pack` makes it")
    actions[arguments.action](arguments)


if __name__ == "__main__":
    main()
