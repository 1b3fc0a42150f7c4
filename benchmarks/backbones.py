"""Times each backbone beside PyTorch: inference, and for DINOv2-S a step of fine-tuning.

    python -m benchmarks.backbones [--torch-python=PATH]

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

CLASSES, TRAINED_BLOCKS, RATE = 10, 6, 1e-4
CASES = [  # The weights, the task, the batch and the images' side.
    ("facebook/dinov2-small", "inference", 8, 112),
    ("facebook/dinov2-small", "inference", 8, 224),
    ("facebook/dinov2-base", "inference", 4, 224),
    ("google/siglip2-base-patch16-224", "inference", 4, 224),
    ("timm/resnet18.a1_in1k", "inference", 8, 160),
    ("timm/resnet50.a1_in1k", "inference", 8, 160),
    ("facebook/dinov2-small", "step", 16, 112),
]

Work = Callable[[], object]


def ours(weights: str, task: str, images: np.ndarray, labels: np.ndarray) -> Work:
    import jax
    import optax

    from randms.models import MODELS, PretrainedViT

    if weights.startswith("timm/"):
        model = MODELS[f"pretrained_{weights[5:].partition('.')[0]}"](CLASSES, weights=weights)
    else:
        model = PretrainedViT(CLASSES, weights=weights, trained_blocks=TRAINED_BLOCKS)
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), images, train=False))
    variables = model.pretrained(shapes)
    draw = np.random.default_rng(0).normal
    head = jax.tree.map(lambda x: np.float32(draw(0, 1e-3, x.shape)), shapes["params"]["head"])
    params, fixed = jax.device_put((variables.pop("params") | {"head": head}, variables))

    def logits(params, fixed, images):
        return model.apply({"params": params, **fixed}, images, train=task == "step")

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


def pytorch(weights: str, task: str, images: np.ndarray, labels: np.ndarray) -> Work:
    import timm
    import torch
    import transformers

    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if weights.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{weights}", pretrained=True, num_classes=CLASSES).eval()
    elif "siglip" in weights:
        model = transformers.AutoModel.from_pretrained(weights).vision_model
    else:
        classifier = transformers.Dinov2ForImageClassification
        model = classifier.from_pretrained(weights, num_labels=CLASSES)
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
            weights, task, batch, side = json.loads(ready := line)
            images = np.random.default_rng(0).standard_normal((batch, side, side, 3), np.float32)
            work = LIBRARIES[library](weights, task, images, np.arange(batch) % CLASSES)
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
                    [python, "-m", "benchmarks.backbones", f"--serve={library}"],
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

        print(
            "| Weights | Task | Batch | Side | Ours, images/s | PyTorch | Ratio (least to most) |"
        )
        print("|---" * 7 + "|")
        for case in CASES:
            weights, task, batch, side = case
            rates = batch / np.array([[ask(s, case) for s in servers] for _ in range(turns)])
            least, median, most = np.percentile(rates[:, 0] / rates[:, 1], [0, 50, 100])
            both = " | ".join(f"{rate:.1f}" for rate in np.median(rates, 0))
            ratio = f"{median:.2f} ({least:.2f} to {most:.2f})"
            print(f"| `{weights}` | {task} | {batch} | {side} | {both} | {ratio} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", default=sys.executable, help="one that has PyTorch")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--serve", choices=LIBRARIES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve)
    else:
        race({"ours": sys.executable, "pytorch": arguments.torch_python}, arguments.turns)
