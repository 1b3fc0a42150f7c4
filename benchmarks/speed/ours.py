"""This project's contenders."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import randms
from randms.core.pixels import to_float

Work = Callable[[], int]


def _augmenting(
    factory: Callable[[], randms.Augmentation], images: np.ndarray, calls: int = 1
) -> Work:
    """On every device, with fresh draws each call, and a wait after so many calls."""
    augment, devices = factory(), jax.local_device_count()
    labels = np.eye(10, dtype=np.float32)[np.arange(len(images)) % 10]
    shards = [x.reshape(devices, -1, *x.shape[1:]) for x in (images, labels)]
    step, *batch = jax.pmap(lambda *x: x)(np.zeros(devices, np.int32), *shards)

    @functools.partial(jax.pmap, axis_name="devices")
    def run(step: jax.Array, images: jax.Array, labels: jax.Array) -> Any:
        return step + 1, augment(jax.random.key(step), images, labels, axis_name="devices")

    def work() -> int:
        nonlocal step
        for _ in range(calls):
            step, result = run(step, *batch)
        jax.block_until_ready(result)
        return calls * len(images)

    return work


preset_randaugment = functools.partial(_augmenting, randms.preset_randaugment)
randmsaugment = functools.partial(_augmenting, randms.randmsaugment)


def conversion(images: np.ndarray) -> Work:
    """The physical limit: to read the uint8 batch, and write it as float32 into warm memory."""
    batch = jax.device_put(images)
    convert = jax.jit(lambda x, out: to_float(x), donate_argnums=1, keep_unused=True)
    out = to_float(batch)

    def work() -> int:
        nonlocal out
        out = convert(batch, out).block_until_ready()
        return len(images)

    return work


def training_config(method: str, source: str, model: str, dtype: str) -> dict[str, Any]:
    return {
        "data": {"source": source, "per_class": 25},
        "model": {"name": model, "dtype": dtype},
        "augment": {"name": method},
        "train": {"steps": 10**6},
    }


def _training(method: str, source: str, model: str, dtype: str, steps: int) -> Work:
    from benchmarks.instruments import training  # Kept out of the others' memory.

    take = training(training_config(method, source, model, dtype))
    return lambda: take(steps) or steps * 64


train_with_none = functools.partial(_training, "none")
train_with_randmsaugment = functools.partial(_training, "randmsaugment")
