"""How a gradient becomes new weights: the schedule, the optimiser, and the average."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from randms.models.layers import HasDecays, HasDepths
from randms.train_lib.classifier import Classifier
from randms.train_lib.config import factories
from randms.train_lib.config.settings import ResolvedTrain
from randms.train_lib.errors import UsageError

Path = tuple[str, ...]  # Of one of the network's parameters.

# From the peak rate and the number of steps, a smooth fall.
FALLS: dict[str, Callable[[float, int], optax.Schedule]] = {
    "cosine": optax.cosine_decay_schedule,
    "linear": lambda peak, steps: optax.linear_schedule(peak, 0, steps),
    "fixmatch": lambda peak, steps: lambda step: peak * jnp.cos(7 / 16 * jnp.pi * step / steps),
}
# The rate is multiplied by a factor after each so many tenths of the run.
STAIRCASES = {"randmsaugment": (0.3, 1), "wemix": (0.1, 3)}


def schedule(train: ResolvedTrain) -> optax.Schedule:
    """The rate at each step, counted from 0. The warm-up takes the place of the first steps."""
    peak = train.learning_rate
    warmup = min(round(train.warmup * train.steps), train.steps - 1)
    if train.schedule in FALLS:
        fall = FALLS[train.schedule](peak, train.steps - warmup)
        decay = optax.join_schedules([lambda step: peak, fall], [warmup])
    else:
        factor, tenths = STAIRCASES[train.schedule]
        drops = jnp.array([-(-train.steps * i // 10) for i in range(tenths, 10, tenths)])

        def decay(step: Any) -> Array:
            return peak * factor ** jnp.sum(step >= drops)

    return lambda step: decay(step) * jnp.minimum((step + 1) / (warmup + 1), 1)


def build_optimizer(train: ResolvedTrain, classifier: Classifier) -> optax.GradientTransformation:
    """Clipping, the named optimiser, and then each block's share of the rate."""
    name, module = train.optimizer, classifier.module
    for needed in ("learning_rate", "weight_decay"):
        if getattr(train, needed) and not factories.takes("train", name, needed):
            raise UsageError(f"train.optimizer={name} has no `{needed}` for train.{needed} to set.")

    def decays(path: Path | None, x: Array) -> bool:
        """Kernels do. Biases and the parameters of norms do not."""
        return module.decays(path) if path and isinstance(module, HasDecays) else x.ndim > 1

    def is_matrix(path: Path | None, x: Array) -> bool:
        if path and isinstance(module, HasDecays):
            return module.decays(path) and path[:-1] != classifier.layout.head
        return x.ndim == 4

    optimizer = factories.call(
        *("train", name, train.options, optax.GradientTransformation),
        learning_rate=schedule(train),
        weight_decay=train.weight_decay,
        momentum=train.momentum,
        mask=functools.partial(_map_parameters, decays),
        matrices=functools.partial(_map_parameters, is_matrix),
    )
    if train.clip:
        optimizer = optax.chain(optax.clip_by_global_norm(train.clip), optimizer)
    if train.layer_decay < 1:
        depth_of = module.depth_of if isinstance(module, HasDepths) else _depth_by_taps(classifier)

        def slow(path: Path | None, update: Array) -> Array:
            return update * train.layer_decay ** (depth_of(path) if path else 0)

        slowing = optax.stateless(lambda updates, _: _map_parameters(slow, updates))
        optimizer = optax.chain(optimizer, slowing)
    return optimizer


def update_average(average: Any, weights: Any, step: Array, decay: float) -> Any:
    """An exponential average whose memory is at most about a tenth of the steps so far.

    So it never holds on to the initial weights, however short the run.
    """
    rate = jnp.maximum(1 - decay, 10 / (step + 10.0))
    return jax.tree.map(lambda a, w: (a + rate * (w - a)).astype(a.dtype), average, weights)


def _map_parameters(function: Callable[[Path | None, Array], Any], trainable: Any) -> Any:
    """Over the network's parameters, with their paths, and the method's, with None."""

    def call(path: Any, x: Array) -> Any:
        is_networks = path[0].key == "network"
        return function(tuple(str(part.key) for part in path[1:]) if is_networks else None, x)

    return jax.tree.map_with_path(call, trainable)


def _depth_by_taps(classifier: Classifier) -> Callable[[Path], int]:
    """How many of the network's taps on feature maps come after the layer of a parameter."""
    if not classifier.takes("tap"):
        raise UsageError("train.layer_decay needs a network with a `tap`, or a method `depth_of`.")
    sites: list[str] = []
    sites_before: dict[Path, int] = {}

    def tap(site: str, x: Array) -> Array:
        if site != "pooled":
            sites.append(site)
        return x

    def note(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
        if context.module.scope is not None:
            sites_before.setdefault(context.module.path, len(sites))
        return call(*args, **kwargs)

    with nn.intercept_methods(note):
        jax.eval_shape(lambda: classifier.init(jax.random.key(0), tap=tap))
    return lambda path: len(sites) - sites_before.get(path[:-1], 0)
