"""Counts what each method and objective would do on an H100. These are counts, and not times.

    python -m benchmarks.launches [NAME ...]

It needs no GPU, only the compiler's packages; see `benchmarks/h100.py`. Prints a Markdown row for
each name: a method, an objective, or `call` for the trainer's call of 16 steps.
"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.stages import Compiled

import randms
from benchmarks import h100
from randms.catalogue import METHODS, OBJECTIVES
from randms.core.method import Forward, Tap

CLASSES = 100
KEY = jax.ShapeDtypeStruct((2,), jnp.uint32)
IMAGES = jax.ShapeDtypeStruct((64, 32, 32, 3), jnp.uint8)
LABELS = jax.ShapeDtypeStruct((64, CLASSES), jnp.float32)
LOGITS = jax.ShapeDtypeStruct((256, CLASSES), jnp.float32)
CALL = {
    "data": {"source": "fashion_mini", "image_size": 32, "channels": 3},
    "model": {"name": "small_cnn"},
    "augment": {"name": "randmsaugment"},
}


class StandIn:
    """A network that has every site and costs a few launches a pass, which the counts include."""

    axis_name = None

    def __init__(self, params: Array) -> None:
        self.params = params

    def train(self, images: Array, *, tap: Tap | None = None) -> Forward:
        return self.probe(images, params=self.params, tap=tap)

    def probe(
        self, images: Array, *, params: Any = None, train: bool = False, tap: Tap | None = None
    ) -> Forward:
        params = jax.lax.stop_gradient(self.params) if params is None else params
        x, activations = images.sum(-1, keepdims=True) * params, {}
        for site in ("stem", "stage1", "stage2"):
            x = jnp.tanh(x[:, ::2, ::2])
            x = activations[site] = tap(site, x) if tap else x
        activations["pooled"] = x.mean((1, 2))
        return Forward(activations["pooled"], activations)


def method(name: str) -> Compiled:
    """A model-free method's call. For any other, the gradient of a step, and its next state."""
    chosen = METHODS[name]()
    if isinstance(chosen, randms.Augmentation):
        return h100.compiled(chosen, KEY, IMAGES, LABELS)

    def init(params: Array, key: Array, *batch: Array) -> randms.Variables:
        return chosen.init(key, StandIn(params), *batch)

    def loss(weights: Any, state: Any, key: Array, *batch: Array) -> tuple[Array, Any]:
        network, variables = StandIn(weights[0]), randms.Variables(weights[1], state)
        out = chosen.predict(key, network, variables, *batch)
        return randms.objectives.cross_entropy(out.logits, out.targets).mean() + out.loss, out.state

    params = jax.ShapeDtypeStruct((1, 1, 1, CLASSES), jnp.float32)
    own, state = jax.eval_shape(init, params, KEY, IMAGES, LABELS)
    return h100.compiled(jax.grad(loss, has_aux=True), (params, own), state, KEY, IMAGES, LABELS)


def objective(name: str) -> Compiled:
    """The gradient of the first phase's loss on augmented images, for 256 × 100 logits."""
    term = OBJECTIVES[name]()[0].augmented
    return h100.compiled(jax.grad(lambda *x: term.loss(*x).mean()), LOGITS, LOGITS)


PROGRAMS: dict[str, Callable[[], Compiled]] = {
    **{name: functools.partial(method, name) for name in METHODS},
    **{name: functools.partial(objective, name) for name in OBJECTIVES},
    "call": functools.partial(h100.compiled_call, CALL),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    names = parser.parse_args().names
    if unknown := set(names) - set(PROGRAMS):
        parser.error(f"no program {', '.join(sorted(unknown))}; there are {', '.join(PROGRAMS)}")

    h100.device()
    print(f"Compiled for an H100 by jax {jax.__version__}. These are counts, and not times.\n")
    print("| Program | Launches | MB touched | Open loops | Branches | Scattered |")
    print("|---|---|---|---|---|---|")
    for name in names:
        n = h100.count(PROGRAMS[name]().as_text())
        print(
            f"| `{name}` | {n['launches']:,} | {n['bytes'] / 1e6:,.1f} | {n['open loops']} "
            f"| {n['branches']} | {n['scattered']:,} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
