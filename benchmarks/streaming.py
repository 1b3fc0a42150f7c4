"""Measures a streamed run's time a step and private memory, against the size of its data.

    python -m benchmarks.streaming 50000 500000

The images are 32×32 noise, and the network is narrow, so that slow reading would show. Each size
runs in a new process, once the data is in the cache.
"""

import argparse
import concurrent.futures
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.instruments import private_megabytes, training
from randms.train_lib import data


def write_data(path: Path, count: int) -> None:
    pixels = np.random.default_rng(0).integers(256, size=(count + 100, 32, 32, 3), dtype=np.uint8)
    labels = np.arange(len(pixels)) % 10
    np.savez(
        path, x_train=pixels[100:], y_train=labels[100:], x_test=pixels[:100], y_test=labels[:100]
    )
    data.load(str(path))


def measure(path: Path) -> tuple[np.ndarray, float]:
    """The quartiles of the milliseconds a step, and the peak of private memory."""
    config = {"data": {"source": str(path)}, "model": {"width": 4}, "train": {"resident_mb": 0}}
    with private_megabytes() as readings:
        take, times = training(config), []
        take(20)
        for _ in range(20):
            start = time.perf_counter()
            take(40)
            times.append((time.perf_counter() - start) / 40 * 1000)
    return np.percentile(times, [25, 50, 75]), max(readings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[50_000, 500_000])
    counts = parser.parse_args().counts
    print("| Images | Pixels | A step (quartiles) | Peak private memory |\n|---|---|---|---|")
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["RANDMS_CACHE"], path = f"{scratch}/cache", Path(scratch, "noise.npz")
            write_data(path, count)
            spawn = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(1, spawn) as process:
                (low, median, high), megabytes = process.submit(measure, path).result()
        print(
            f"| {count:,} | {count * 3072 / 1e6:,.0f} MB | {median:.1f} ms ({low:.1f}–{high:.1f}) "
            f"| {megabytes:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
