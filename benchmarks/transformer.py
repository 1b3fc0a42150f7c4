"""Times DINOv2-S beside PyTorch with transformers: inference, and a step of fine-tuning.

    python -m benchmarks.transformer [--torch-python=PATH]

Each library has a process of its own. They take turns on one core and count CPU time, so that
other work on the machine falls on both alike.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

WEIGHTS, CLASSES, TRAINED_BLOCKS, RATE = "facebook/dinov2-small", 10, 6, 1e-4
CASES = [("inference", 16, 112), ("step", 16, 112), ("inference", 4, 224), ("step", 4, 224)]

Work = Callable[[], object]


def ours(task: str, images: np.ndarray, labels: np.ndarray) -> Work:
    import jax
    import optax

    from randms.models import PretrainedViT

    model = PretrainedViT(CLASSES, weights=WEIGHTS, trained_blocks=TRAINED_BLOCKS)
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), images, train=False))
    variables = model.pretrained(shapes)
    draw = np.random.default_rng(0).normal
    head = jax.tree.map(lambda x: np.float32(draw(0, 1e-3, x.shape)), shapes["params"]["head"])
    params, fixed = jax.device_put((variables["params"] | {"head": head}, variables["fixed"]))

    def logits(params, fixed, images):
        return model.apply({"params": params, "fixed": fixed}, images, train=task == "step")

    if task == "inference":
        predict = jax.jit(logits)
        return lambda: predict(params, fixed, images).block_until_ready()

    adam = optax.adam(RATE)

    def loss(params, fixed, images, labels):
        found = logits(params, fixed, images)
        return optax.softmax_cross_entropy_with_integer_labels(found, labels).mean()

    @jax.jit(donate_argnums=0)
    def step(state, *inputs):
        params, moments = state
        updates, moments = adam.update(jax.grad(loss)(params, *inputs), moments)
        return optax.apply_updates(params, updates), moments

    state = params, jax.jit(adam.init)(params)

    def work() -> None:
        nonlocal state
        state = jax.block_until_ready(step(state, fixed, images, labels))

    return work


def pytorch(task: str, images: np.ndarray, labels: np.ndarray) -> Work:
    import torch
    import transformers

    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.Dinov2ForImageClassification.from_pretrained(WEIGHTS, num_labels=CLASSES)
    pixels, targets = torch.tensor(images).permute(0, 3, 1, 2), torch.tensor(labels)
    if task == "inference":
        return torch.inference_mode()(lambda: model(pixels))

    model.train().dinov2.embeddings.requires_grad_(False)
    model.dinov2.encoder.layer[:-TRAINED_BLOCKS].requires_grad_(False)
    adam = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], RATE, fused=True)

    def work() -> None:
        adam.zero_grad()
        model(pixels, labels=targets).loss.backward()
        adam.step()

    return work


LIBRARIES = {"ours": ours, "pytorch": pytorch}


def serve(library: str) -> None:
    """Answers each case on standard input with the CPU seconds of one call, after a first."""
    ready = None
    for line in sys.stdin:
        if line != ready:
            task, batch, side = json.loads(ready := line)
            images = np.random.default_rng(0).standard_normal((batch, side, side, 3), np.float32)
            work = LIBRARIES[library](task, images, np.arange(batch) % CLASSES)
            work()
        start = time.process_time()
        work()
        print(time.process_time() - start, flush=True)


def race(pythons: dict[str, str], turns: int) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(
                subprocess.Popen(
                    [python, "-m", "benchmarks.transformer", f"--serve={library}"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=os.environ | {"JAX_PLATFORMS": "cpu"},
                )
            )
            for library, python in pythons.items()
        ]

        def ask(server: subprocess.Popen, case: tuple) -> float:
            print(json.dumps(case), file=server.stdin, flush=True)
            return float(server.stdout.readline())

        print("| Task | Batch | Side | Ours, images/s | PyTorch | Ratio (least to most) |")
        print("|---" * 6 + "|")
        for case in CASES:
            task, batch, side = case
            rates = batch / np.array([[ask(s, case) for s in servers] for _ in range(turns)])
            least, median, most = np.percentile(rates[:, 0] / rates[:, 1], [0, 50, 100])
            both = " | ".join(f"{rate:.1f}" for rate in np.median(rates, 0))
            ratio = f"{median:.2f} ({least:.2f} to {most:.2f})"
            print(f"| {task} | {batch} | {side} | {both} | {ratio} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", default=sys.executable, help="one that has transformers")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--serve", choices=LIBRARIES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve)
    else:
        race({"ours": sys.executable, "pytorch": arguments.torch_python}, arguments.turns)
