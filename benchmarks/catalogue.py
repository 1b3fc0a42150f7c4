"""Trains a narrow `small_cnn` with each method, and times its step against `basic`'s.

    python -m benchmarks.catalogue [--steps=100] [METHOD ...]

Prints one Markdown row a method. The two steps are timed in turns, so that a busy machine slows
both alike; the cost is the median of the turns' ratios, with its quartiles.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks.instruments import training
from randms.catalogue import METHODS
from randms.train_lib.cache import cache_dir
from randms.train_lib.config import load_config, override
from randms.train_lib.training.run import train_and_evaluate

TURNS = 60


def narrow(method: str, steps: int) -> dict[str, Any]:
    lengths = {f"train.{name}": steps for name in ("steps", "eval_every", "checkpoint_every")}
    return override(load_config("default"), {"model.width": 16, "augment.name": method, **lengths})


def stopwatch(config: dict[str, Any]) -> Callable[[], float]:
    """A function that takes the next training step and returns its seconds."""
    take = training(config)

    def step() -> float:
        start = time.perf_counter()
        take(1)
        return time.perf_counter() - start

    step(), step()
    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.steps < TURNS + 2:
        parser.error(f"--steps must be at least {TURNS + 2}")
    # The methods share the programs that initialise and score.
    jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))

    basic = stopwatch(narrow("basic", 10**6))
    print("| Method | Cost | Quartiles | `basic`'s step | Accuracy |\n|---|---|---|---|---|")
    for method in arguments.methods:
        config = narrow(method, arguments.steps)
        with tempfile.TemporaryDirectory() as workdir:
            accuracy = train_and_evaluate(config, workdir)["accuracy"]
        step = stopwatch(config)
        own, base = np.transpose([(step(), basic()) for _ in range(TURNS)])
        low, cost, high = np.percentile(own / base, [25, 50, 75])
        print(
            f"| `{method}` | {cost:.2f} | {low:.2f}–{high:.2f} | {1000 * np.median(base):.0f} ms "
            f"| {100 * accuracy:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
