"""A Flax module with its standardisation: the one way from pixels to logits."""

import dataclasses
import functools
import inspect
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from randms.core.method import Tap
from randms.core.pixels import Shape, to_float
from randms.train_lib import parallel
from randms.train_lib.config import factories
from randms.train_lib.config.settings import Network
from randms.train_lib.data import Preprocessing
from randms.train_lib.errors import UsageError

Weights = dict[str, Any]  # Flax's variables: "params", "batch_stats", "fixed" and any others.

# The pixels' statistics are a collection of the weights, and not constants of a program, so that
# one compiled program serves every data set of the same shapes.
PIXELS = "pixels"
FROZEN = ("fixed", PIXELS)  # The collections that no step changes.


class Embedding(NamedTuple):
    """What a network makes of each image. One with no `tap` gives its logits for its features."""

    logits: Any
    features: Any  # What the head reads.
    texture: Any  # The moments of each channel in the network's middle, and the image's grain.


class Layout(NamedTuple):
    shapes: Weights
    head: tuple[str, ...] | None  # In "params": the linear layer from "pooled" to the logits.


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    module: nn.Module
    shape: Shape  # Of an image.

    def init(self, key: Array, **options: Any) -> Weights:
        """Random weights, for pixels that need no standardising."""
        variables = self.module.init(key, jnp.zeros((1, *self.shape)), train=False, **options)
        channels = self.shape[-1]
        return {**variables, PIXELS: {"mean": jnp.zeros(channels), "scale": jnp.ones(channels)}}

    @functools.cached_property
    def layout(self) -> Layout:
        tapped: dict[str, Array] = {}
        heads = []

        def note(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
            is_linear = isinstance(context.module, nn.Dense) and context.module.use_bias
            if is_linear and args and args[0] is tapped.get("pooled"):
                heads.append(context.module.path)
            return call(*args, **kwargs)

        options = {"tap": _recording(tapped)} if self.takes("tap") else {}
        with nn.intercept_methods(note):
            shapes = jax.eval_shape(lambda: self.init(jax.random.key(0), **options))
        return Layout(shapes, heads[0] if len(heads) == 1 else None)

    def logits(self, weights: Weights, images: Array, tap: Tap | None = None) -> Array:
        """In evaluation mode, of uint8 images or of float ones in [0, 1]."""
        images = to_float(images) if images.dtype == jnp.uint8 else images
        return self.apply(weights, images, tap=tap)[0]

    def embed(self, weights: Weights, images: Array) -> Embedding:
        tapped: dict[str, Array] = {}
        logits = self.logits(weights, images, _recording(tapped))
        pixels = images.astype(jnp.float32)
        maps = [x for x in tapped.values() if x.ndim == 4] or [pixels]
        middle = maps[len(maps) // 2].astype(jnp.float32)
        changes = pixels, pixels - jnp.roll(pixels, 1, 1), pixels - jnp.roll(pixels, 1, 2)
        grain = (jnp.log1p(x.std((1, 2))) for x in changes)  # A narrow network may be blind to it.
        texture = jnp.hstack([middle.mean((1, 2)), middle.std((1, 2)), *grain])
        return Embedding(logits, tapped.get("pooled", logits).astype(jnp.float32), texture)

    @functools.cached_property
    def logits_in_batches(self) -> parallel.InBatches:
        return parallel.InBatches(self.logits)

    @functools.cached_property
    def embed_in_batches(self) -> parallel.InBatches:
        return parallel.InBatches(self.embed)

    def apply(
        self,
        weights: Weights,
        images: Array,
        *,
        key: Array | None = None,
        keys: Array | None = None,
        tap: Tap | None = None,
    ) -> tuple[Array, Weights]:
        """The logits of float images, and the weights afterwards.

        A `key` for Flax's dropout selects training mode. `keys` has one an image.
        """
        mean, scale = (weights[PIXELS][name][None, None, None] for name in ("mean", "scale"))
        extras: dict[str, Any] = {"tap": tap, "keys": keys}
        logits, changed = self.module.apply(
            weights,
            (images - mean) * scale,
            train=key is not None,
            rngs=None if key is None else {"dropout": key},
            mutable=["batch_stats"],
            **{name: x for name, x in extras.items() if x is not None and self.takes(name)},
        )
        return jnp.asarray(logits, jnp.float32), {**weights, **changed}

    def takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.module.__call__).parameters


def build_classifier(model: Network, shape: Shape, num_classes: int) -> Classifier:
    offered = {
        "num_classes": num_classes,
        "dtype": jnp.dtype(model.dtype),
        "axis_name": parallel.AXIS,
    }
    module = factories.call("model", model.name, model.options, nn.Module, **offered)
    if model.dtype != "float32" and not factories.takes("model", model.name, "dtype"):
        raise UsageError(f"model.dtype={model.dtype}, but {model.name} takes no `dtype`.")
    return Classifier(module, shape)


def standardisation(preprocessing: Preprocessing) -> Weights:
    mean, std = np.array([preprocessing.mean, preprocessing.std], np.float32)
    return {PIXELS: {"mean": mean, "scale": 1 / std}}


def _recording(tapped: dict[str, Array]) -> Tap:
    def tap(site: str, x: Array) -> Array:
        tapped[site] = x
        return x

    return tap
