"""The benchmark's sections. Each yields rows of results; rates are in images a second."""

import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.speed.arena import Contender, race, seated

Rows = Iterator[dict]

CORES = len(os.sched_getaffinity(0))
BATCHES = {32: 256, 96: 64, 224: 32}  # By the images' side.
GPU_BATCH, GPU_MODELS = 4096, ("wrn_28_2", "wrn_28_10")
OURS, PILLOW, PEERS = (f"benchmarks.speed.{m}:" for m in ("ours", "pillow_pipeline", "peers"))
SHARE_THE_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
OPENCV = Contender(
    "albumentations Preset-RandAugment",
    "benchmarks.speed.opencv_pipeline:preset_batches",
    one_core=True,
    environment={"NO_ALBUMENTATIONS_UPDATE": "1"},  # Or it asks the network for its newest version.
)


def pillow(arguments: Namespace) -> Rows:
    """One core each, with OpenCV too if albumentations is installed."""
    contenders = [
        Contender("randms Preset-RandAugment", OURS + "preset_randaugment", one_core=True),
        Contender("Pillow Preset-RandAugment", PILLOW + "preset_batches", one_core=True),
        Contender("randms RandMSAugment", OURS + "randmsaugment", one_core=True),
        Contender("Pillow RandMSAugment", PILLOW + "randmsaugment_batches", one_core=True),
        Contender("The limit", OURS + "conversion", one_core=True),
    ]
    if importlib.util.find_spec("albumentations"):
        contenders.append(OPENCV)
    return _augment(contenders, BATCHES.items(), arguments)


def peers(arguments: Namespace) -> Rows:
    """All cores: a JAX device a core for us, a process a core for those that go image by image."""
    alone = {"OMP_NUM_THREADS": "1"}
    contenders = [
        Contender(
            "randms", OURS + "preset_randaugment", environment={"JAX_NUM_CPU_DEVICES": str(CORES)}
        ),
        Contender("Pillow", PILLOW + "preset_batches", CORES),
        Contender("timm", PEERS + "timm", CORES, environment=alone),
        Contender("torchvision v2", PEERS + "torchvision_each", CORES, environment=alone),
        Contender("torchvision v2, batch-wide", PEERS + "torchvision_batch"),
        Contender("Kornia, batch-wide", PEERS + "kornia"),
        Contender("Keras 3, batch-wide", PEERS + "keras", environment={"KERAS_BACKEND": "jax"}),
    ]
    return _augment(contenders, BATCHES.items(), arguments)


def masks_and_floats(arguments: Namespace) -> Rows:
    """One core each."""
    module = "benchmarks.speed.masks_and_floats:"
    contenders = [
        Contender(name, module + name, one_core=True, environment=OPENCV.environment)
        for name in ("ours", "albumentations", "torchvision")
    ]
    cases = [*itertools.product(("basic", "preset_randaugment"), ("masks", "floats"))]
    return _augment(contenders, [(side, BATCHES[side]) for side in (96, 224)], arguments, cases)


def cores(arguments: Namespace) -> Rows:
    """One core against a JAX device on each, waiting after each batch or after 16."""
    everyone = {"JAX_NUM_CPU_DEVICES": str(CORES)}
    contenders = [
        Contender("one core", OURS + "preset_randaugment", one_core=True),
        Contender(f"{CORES} cores", OURS + "preset_randaugment", environment=everyone),
    ]
    return _augment(contenders, BATCHES.items(), arguments, [(1,), (16,)])


def scaling(arguments: Namespace) -> Rows:
    """The usual batch, then ten times the images, then ten times the pixels."""
    import jax

    import randms

    contender = Contender("randms RandMSAugment", OURS + "randmsaugment", one_core=True)
    augment = jax.jit(randms.randmsaugment())
    for row in _augment([contender], [(32, 256), (32, 2560), (101, 256)], arguments):
        images = np.zeros((row["batch"], row["side"], row["side"], 3), np.uint8)
        program = augment.lower(jax.random.key(0), images, np.zeros((len(images), 10))).compile()
        scratch = program.memory_analysis().temp_size_in_bytes
        yield {**row, "scratch_over_output": scratch / (4 * images.size)}


def training(arguments: Namespace) -> Rows:
    return _train(["small_cnn"], "float32", 8, arguments)


def start(arguments: Namespace) -> Rows:
    """Seconds from the quick start's command to its first step, with an empty and a full cache."""
    seconds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            seconds.append([_first_step(cache), _first_step(cache)])
    for name, column in zip(("cold", "warm"), np.transpose(seconds), strict=True):
        yield {"name": name, "seconds": sorted(column.tolist())}


def gpu_augment(arguments: Namespace) -> Rows:
    contenders = [
        Contender("randms", OURS + "preset_randaugment", environment=SHARE_THE_GPU),
        Contender("torchvision v2", PEERS + "torchvision_each"),
        Contender("torchvision v2, batch-wide", PEERS + "torchvision_batch"),
    ]
    return _augment(contenders, [(32, 64 if arguments.small else GPU_BATCH)], arguments)


def gpu_training(arguments: Namespace) -> Rows:
    if arguments.small:
        return _train(["wrn_10_1"], "bfloat16", 1, arguments)
    return _train(GPU_MODELS, "bfloat16", 64, arguments)


ON_A_CPU = {
    f.__name__: f for f in (pillow, peers, masks_and_floats, cores, scaling, training, start)
}
SECTIONS = ON_A_CPU | {f.__name__: f for f in (gpu_augment, gpu_training)}


def _augment(
    contenders: Sequence[Contender], sizes: Sequence, arguments: Namespace, cases: Sequence = ((),)
) -> Rows:
    from randms.train_lib import data  # Not at the top, which every contender's process imports.

    with seated(contenders) as seats:
        for side, batch in sizes:
            photos = data.load(arguments.photos, image_size=side, channels=3).train
            images = photos.images(np.random.default_rng(0).integers(len(photos), size=batch))
            for case in cases:
                for row in race(seats, images, *case, turns=arguments.turns):
                    yield {"side": side, "batch": batch, **row} | ({"case": case} if case else {})


def _train(models: Sequence[str], dtype: str, steps: int, arguments: Namespace) -> Rows:
    contenders = [
        Contender("randms, none", OURS + "train_with_none", environment=SHARE_THE_GPU),
        Contender(
            "randms, RandMSAugment", OURS + "train_with_randmsaugment", environment=SHARE_THE_GPU
        ),
        Contender("PyTorch, RandMSAugment", "benchmarks.speed.torch_training:train"),
    ]
    with seated(contenders) as seats:
        for model in models:
            for row in race(seats, arguments.data, model, dtype, steps, turns=arguments.turns):
                yield {"model": model, "dtype": dtype, **row}


def _first_step(cache: str) -> float:
    with tempfile.TemporaryDirectory() as workdir:
        command = [sys.executable, Path(__file__).parents[2] / "main.py", f"--workdir={workdir}"]
        environment, started = {**os.environ, "RANDMS_CACHE": cache}, time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as process:
            next(line for line in process.stderr if line.startswith("Step "))
            seconds = time.perf_counter() - started
            process.kill()
    return seconds
