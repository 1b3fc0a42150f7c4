"""Processes that train points side by side, each on cores or a share of a GPU of its own."""

import concurrent.futures
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from randms.train_lib import memory
from randms.train_lib.errors import UsageError

MOST_JOBS = 256
GPU_MEMORY = 0.8  # The share that the jobs on one GPU divide among them.


class Resources(NamedTuple):
    cores: list[int]  # Empty where the system lets no process choose.
    environment: dict[str, str]


def resources(jobs: int) -> list[Resources]:
    if not 1 <= jobs <= MOST_JOBS:
        raise UsageError(f"--jobs must be from 1 to {MOST_JOBS}, not {jobs}.")
    if jax.default_backend() == "tpu":
        raise UsageError("A TPU serves one process. Use --index, on several hosts.")
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    shares = np.array_split(np.resize(cores, max(len(cores), jobs) if cores else 0), jobs)
    gpus = jax.local_device_count() if jax.default_backend() == "gpu" else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")

    def environment(job: int) -> dict[str, str]:
        if not gpus:
            return {}
        fraction = f"{GPU_MEMORY / math.ceil(jobs / gpus):.3f}"
        memory = {
            "XLA_PYTHON_CLIENT_MEM_FRACTION": fraction,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "true",
        }
        return {"CUDA_VISIBLE_DEVICES": visible[job % gpus], **memory}

    return [Resources([*map(int, own)], environment(job)) for job, own in enumerate(shares)]


def executor(jobs: int, prepare: Callable[[], object] | None) -> concurrent.futures.Executor:
    """Each process calls `prepare` first. If this one dies, they save their runs and stop."""
    context = multiprocessing.get_context("spawn")  # A fork would share JAX's threads' locks.
    free = context.SimpleQueue()
    for own in resources(jobs):
        free.put(own)
    return concurrent.futures.ProcessPoolExecutor(jobs, context, _init_worker, (free, prepare))


def _init_worker(free: Any, prepare: Callable[[], object] | None) -> None:
    cores, environment = free.get()
    os.environ.update(environment)  # JAX reads these when it first uses a device.
    if cores:
        os.sched_setaffinity(0, cores)
    memory.tune()
    threading.Thread(target=_follow_parent, daemon=True).start()
    if prepare:
        prepare()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
