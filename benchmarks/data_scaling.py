"""Measures the time and memory of loading a folder of photos, against their number.

    python -m benchmarks.data_scaling 5000 50000

The photos are 320×240 JPEGs, each a different mosaic of tinted `fashion_mini` images. Every load
runs in a new process. Memory is the most that the load added to the process's private pages, so
it leaves out the memory-mapped cache, which the system can drop. Linux only.
"""

import argparse
import concurrent.futures
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.instruments import private_megabytes
from randms.train_lib import data


def write_photos(folder: Path, count: int) -> None:
    tiles = data.load("fashion_mini").test.images()
    random = np.random.default_rng(count)
    for i in range(count):
        tinted = tiles[random.integers(len(tiles), size=(3, 4))] * random.random((3, 4, 1, 1, 3))
        mosaic = tinted.astype(np.uint8).swapaxes(1, 2).reshape(3 * 28, 4 * 28, 3)
        path = folder / f"class_{i % 10}" / f"{i}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(mosaic).resize((320, 240), Image.Resampling.NEAREST).save(path)


def measure(folder: Path) -> tuple[float, float, float]:
    """The seconds, CPU seconds and megabytes that loading and fingerprinting take."""
    with private_megabytes() as readings:
        start, cpu = time.perf_counter(), time.process_time()
        data.fingerprint(data.load(str(folder)))
        return time.perf_counter() - start, time.process_time() - cpu, max(readings) - readings[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[5000, 50000])
    counts = parser.parse_args().counts
    print("| Images | First load | Memory | From the cache | Memory | Cache on disk |")
    print("|---|---|---|---|---|---|")
    spawn = multiprocessing.get_context("spawn")
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            photos, cache = Path(scratch, "photos"), Path(scratch, "cache")
            os.environ["RANDMS_CACHE"] = str(cache)
            write_photos(photos, count)
            cells = [f"{count:,}"]
            for _ in ("first", "cached"):
                with concurrent.futures.ProcessPoolExecutor(1, spawn) as process:
                    seconds, cpu, megabytes = process.submit(measure, photos).result()
                cells += [f"{seconds:.1f} s ({cpu:.1f} s of CPU)", f"{megabytes:.0f} MB"]
            cells.append(f"{sum(f.stat().st_size for f in cache.rglob('*')) / 1e6:.0f} MB")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
