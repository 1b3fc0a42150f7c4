"""Compiles for an H100 on a machine that has none, and counts what the program would do.

XLA's GPU compiler needs only these, at JAX's own version:

    pip install jax-cuda13-pjrt jax-cuda13-plugin nvidia-cuda-nvcc nvidia-nvvm
"""

import functools
import importlib.util
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies

from benchmarks.instruments import stepper_for

MEMORY = 80 * 10**9

# The SXM5 card, from NVIDIA's data sheet and CUDA's limits for compute capability 9.0.
TARGET = f"""
platform_name: "CUDA"
device_description_str: "H100"
dnn_version_info {{ major: 9 minor: 10 }}
gpu_device_info {{
  cuda_compute_capability {{ major: 9 feature_extension: ACCELERATED_FEATURES }}
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  device_memory_size: {MEMORY}  memory_bandwidth: 3350000000000  l2_cache_size: {50 * 2**20}
  shared_memory_per_core: {228 * 1024}
  shared_memory_per_block: {48 * 1024}  shared_memory_per_block_optin: {227 * 1024}
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  thread_dim_limit_x: 1024  thread_dim_limit_y: 1024  thread_dim_limit_z: 64
  block_dim_limit_x: {2**31 - 1}  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  driver_version: "13.0.0"  runtime_version: "13.0.0"  compile_time_toolkit_version: "13.0.0"
  dnn_version: "9.10.0"  cub_version: "3.1.2"
}}
"""

# These name buffers, or wait for a launch that is already counted.
NO_LAUNCH = {"bitcast", "constant", "get-tuple-element", "parameter", "tuple", "after-all"}
INSTRUCTION = re.compile(r"\s+(?:ROOT )?(%\S+) = (.*?) ([a-z][\w-]*)\(([^)]*)\)(.*)")
ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")


@functools.cache
def device() -> jax.Device:
    """Call it before JAX computes anything, which fixes the compiler's flags."""
    if not (importlib.util.find_spec("jax_cuda13_plugin") and importlib.util.find_spec("nvidia")):
        raise SystemExit(__doc__)
    toolkit = Path(importlib.import_module("nvidia.cu13").__path__[0])
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_gpu_cuda_data_dir={toolkit}"
    jax.config.update("jax_platforms", "cpu")
    topology = topologies.get_topology_desc("h100", "cuda", target_config=TARGET, topology="1x1x1")
    return topology.devices[0]


def compiled(function: Callable[..., Any], *arguments: Any) -> jax.stages.Compiled:
    """`function` for the H100. Of the arguments, only shapes and dtypes matter."""
    placed = jax.NamedSharding(jax.sharding.Mesh([device()], "h100"), jax.P())
    return jax.jit(function, in_shardings=placed).lower(*arguments).compile()


def compiled_call(config: dict[str, Any], steps: int = 16) -> jax.stages.Compiled:
    """The trainer's call of several steps, in the first phase of this config."""
    stepper = stepper_for(config)
    trainer, feed = stepper.trainer, stepper.feed
    with mock.patch("jax.pmap", functools.partial(jax.pmap, devices=[device()])):
        program = trainer.program(trainer.phase(0), feed.resident, True)
    state, batch = jax.eval_shape(trainer.init, stepper.key), next(feed.batches(0))
    arguments = (
        *state.without_frozen(),
        stepper.key,
        feed.join([batch], steps),
        np.zeros(1, np.int32),
    )
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)
    return program.lower(*shapes).compile()


def memory(program: jax.stages.Compiled) -> int:
    """The bytes of its arguments, results and scratch."""
    sizes = program.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return held + sizes.temp_size_in_bytes


def count(text: str) -> Counter[str]:
    """A compiled program's `launches`, `bytes`, `open loops`, `branches` and `scattered` elements.

    A launch's bytes are the whole of its operands and results. The host waits for the device at
    each turn of an open loop, which has no known trip count and is counted as one turn. It also
    waits at a branch, whose dearest side is counted.
    """
    headed = re.findall(r"^(ENTRY )?(%\S+) .*\{\n((?s:.*?))^\}", text, re.MULTILINE)
    computations = {name: INSTRUCTION.findall(body) for _, name, body in headed}

    @functools.cache
    def within(computation: str) -> Counter[str]:
        total: Counter[str] = Counter()
        types = {name: kind for name, kind, *_ in computations[computation]}
        for _, kind, op, listed, rest in computations[computation]:
            operands = [types[name] for name in re.findall(r"%[\w.-]+", listed)]
            called = [
                within(name) for name in re.findall(r"%[\w.-]+", rest) if name in computations
            ]
            if op == "while":
                trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', rest)
                body = within(re.findall(r"body=(%[\w.-]+)", rest)[0])
                total += Counter({k: n * int(trips[1]) for k, n in body.items()} if trips else body)
                total["open loops"] += not trips
            elif op == "conditional":
                total += max(called, key=lambda side: side["launches"]) + Counter(branches=1)
            elif op in ("call", "async-start"):
                total += called[0]
            elif op not in NO_LAUNCH and not op.endswith("-done"):
                total += Counter(launches=1, bytes=_bytes([kind, *operands]))
                total["scattered"] += sum(fused["scattered"] for fused in called)
                if op == "scatter":
                    total["scattered"] += _single_updates(operands[-1], rest)
        return total

    return within(next(name for entry, name, _ in headed if entry))


def _bytes(types: Sequence[str]) -> int:
    arrays = ARRAY.findall(" ".join(types))
    return sum(int(bits or 8) * math.prod(_numbers(shape)) for bits, shape in arrays) // 8


def _single_updates(updates: str, attributes: str) -> int:
    """The elements that a scatter writes one by one, which is none if it writes whole rows."""
    shape = _numbers(ARRAY.findall(updates)[0][1])
    window = _numbers(re.findall(r"update_window_dims=\{(.*?)\}", attributes)[0])
    return math.prod(shape) if all(shape[axis] == 1 for axis in window) else 0


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]
