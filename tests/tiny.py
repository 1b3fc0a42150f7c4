"""Runs that take a moment: tiny data, tiny networks, and the command in a real process."""

import json
import os
import subprocess
import sys
import time

import flax.linen as nn
import numpy as np

from randms.train_lib.config import override
from randms.train_lib.fitting.resolving import ask, resolve
from tests.conftest import ROOT


class Linear(nn.Module):
    """A linear classifier after BatchNorm, which is quick to compile."""

    num_classes: int
    axis_name: str | None = None

    @nn.compact
    def __call__(self, x, *, train):
        norm = nn.BatchNorm(use_running_average=not train, momentum=0.9, axis_name=self.axis_name)
        return nn.Dense(self.num_classes)(norm(x.reshape(len(x), -1)))


def write_data(path, train=30, test=13, seed=0):
    """Three classes of noisy 8×8 images, each brighter in its own channel."""
    rng, arrays = np.random.default_rng(seed), {}
    for split, count in [("train", train), ("test", test)]:
        labels = np.arange(count) % 3
        pixels = rng.integers(150, size=(count, 8, 8, 3)) + 100 * np.eye(3)[labels][:, None, None]
        arrays |= {f"x_{split}": pixels.astype(np.uint8), f"y_{split}": labels}
    np.savez(path, **arrays)
    return path


def changes(source, **more):
    """Overrides for a tiny run. In `more`, `train__steps` stands for `train.steps`."""
    return {
        "data.source": str(source),
        "model.name": "tests.tiny:Linear",
        "augment.name": "mixup",
        "train.steps": 12,
        "train.batch_size": 8,
        "train.learning_rate": 0.01,
        "train.log_every": 3,
        "train.eval_every": 6,
        "train.checkpoint_every": 4,
    } | {name.replace("__", "."): value for name, value in more.items()}


def config(source, **more):
    return override({}, changes(source, **more))


def resolved(source, **more):
    return resolve(ask(config(source, **more)))


def flags(source, **more):
    fields = (f"--config.{name}={value}" for name, value in changes(source, **more).items())
    return ["--config=default", *fields]


def launch(*arguments, devices=1, **options):
    return subprocess.Popen(
        [sys.executable, ROOT / "main.py", *map(str, arguments)],
        env={**os.environ, "JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options},
    )


def finish(process, status=0):
    """The process's output, once it has ended with `status`."""
    try:
        output = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.002)


def logged_step(workdir):
    path = workdir / "metrics.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return json.loads(lines[-1])["step"] if lines else 0


def outcome(workdir):
    """All that must be bit-equal between two runs."""
    result = json.loads((workdir / "result.json").read_text())
    del result["seconds"]
    return result, (workdir / "metrics.jsonl").read_text()
