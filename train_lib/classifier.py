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
from randms.models.backbone import Defaults
from randms.models.bicubic import resize
from randms.models.pretrained_vit import PretrainedViT
from randms.train_lib import parallel, summaries
from randms.train_lib.config import factories
from randms.train_lib.config.settings import Network
from randms.train_lib.data import Preprocessing
from randms.train_lib.errors import UsageError

Weights = dict[str, Any]  # Flax's variables: "params", "batch_stats", "fixed" and any others.

# The pixels' statistics are a collection of the weights, and not constants of a program, so that
# one compiled program serves every data set of the same shapes.
PIXELS = "pixels"
FROZEN = ("fixed", PIXELS)  # The collections that no step changes.
# A linear layer on several layers' summaries. If the weights have one, it gives the logits.
READOUT = "readout"
MEMORY = "memory"  # In its place, for a model of one class: the patches of its training images.


class Embedding(NamedTuple):
    """What a network makes of each image. One with no `tap` gives its logits for its features."""

    logits: Any
    pooled: Any  # What the network's own last layer reads.
    features: Any  # That, and summaries of the layers before: what a readout reads.
    texture: Any  # The moments of each channel in the network's middle, and the image's grain.


class Layout(NamedTuple):
    shapes: Weights
    head: tuple[str, ...] | None  # In "params": the linear layer from "pooled" to the logits.
    pooled: int  # The columns of an embedding's `pooled`.
    blocks: tuple[int, ...]  # Those of each summary in its `features`.


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    module: nn.Module
    shape: Shape  # Of an image.
    size: tuple[int, int] | None = None  # To which it resizes one for the network.

    def init(self, key: Array, **options: Any) -> Weights:
        """Random weights, for pixels that need no standardising."""
        variables = self.module.init(
            key, self._resized(jnp.zeros((1, *self.shape))), train=False, **options
        )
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

        def trace() -> tuple[Weights, Array, list[Array]]:
            options = {"tap": _recording(tapped)} if self.takes("tap") else {}
            weights = self.init(jax.random.key(0), **options)
            pooled = tapped.get("pooled", jnp.zeros((1, 0)))
            return weights, pooled, summaries.summarise(pooled, _grids(tapped) if heads else ())

        with nn.intercept_methods(note):
            shapes, pooled, blocks = jax.eval_shape(trace)
        head = heads[0] if len(heads) == 1 else None
        return Layout(shapes, head, pooled.shape[-1], tuple(x.shape[-1] for x in blocks))

    def logits(self, weights: Weights, images: Array, tap: Tap | None = None) -> Array:
        """In evaluation mode, of uint8 images or of float ones in [0, 1]."""
        if READOUT in weights or MEMORY in weights:
            return self.embed(weights, images, tap).logits
        return self.apply(weights, _floats(images), tap=tap)[0]

    def embed(self, weights: Weights, images: Array, tap: Tap | None = None) -> Embedding:
        tapped: dict[str, Array] = {}
        logits, _ = self.apply(weights, _floats(images), tap=_recording(tapped, tap))
        pooled = tapped.get("pooled", logits).astype(jnp.float32)
        features = jnp.hstack(
            summaries.summarise(pooled, _grids(tapped) if self.layout.head else ())
        )
        if readout := weights.get(READOUT):
            logits = features @ readout["kernel"] + readout["bias"][None]
        if memory := weights.get(MEMORY):
            odd = summaries.oddness(summaries.patches(_grids(tapped)), memory["patches"])
            logits = jnp.outer((odd - memory["threshold"]) / memory["scale"], jnp.arange(2.0))

        pixels = images.astype(jnp.float32)
        grids = _grids(tapped) or [pixels]
        middle = grids[len(grids) // 2].astype(jnp.float32)
        changes = pixels, pixels - jnp.roll(pixels, 1, 1), pixels - jnp.roll(pixels, 1, 2)
        grain = (jnp.log1p(x.std((1, 2))) for x in changes)  # A narrow network may be blind to it.
        texture = jnp.hstack([middle.mean((1, 2)), middle.std((1, 2)), *grain])
        return Embedding(logits, pooled, features, texture)

    def patches(self, weights: Weights, images: Array) -> Array:
        tapped: dict[str, Array] = {}
        self.apply(weights, _floats(images), tap=_recording(tapped))
        return summaries.patches(_grids(tapped))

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
            (self._resized(images) - mean) * scale,  # Grey may broadcast to colour here.
            train=key is not None,
            rngs=None if key is None else {"dropout": key},
            mutable=["batch_stats"],
            **{name: x for name, x in extras.items() if x is not None and self.takes(name)},
        )
        return jnp.asarray(logits, jnp.float32), {**weights, **changed}

    def takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.module.__call__).parameters

    def _resized(self, images: Array) -> Array:
        return resize(images, self.size, antialias=True) if self.size else images


def build_classifier(model: Network, shape: Shape, num_classes: int) -> Classifier:
    offered = {
        "num_classes": num_classes,
        "dtype": jnp.dtype(model.dtype),
        "axis_name": parallel.AXIS,
    }
    module = factories.call("model", model.name, model.options, nn.Module, **offered)
    if model.dtype != "float32" and not factories.takes("model", model.name, "dtype"):
        raise UsageError(f"model.dtype={model.dtype}, but {model.name} takes no `dtype`.")
    return Classifier(module, shape, _scaled(shape, (model.scales or [1])[0]))


def build_voters(model: Network, first: Classifier, num_classes: int) -> list[Classifier]:
    """The same network at each further scale, and then the partner."""
    scales, shape = (model.scales or (1,))[1:], first.shape
    voters = [Classifier(first.module, shape, _scaled(shape, scale)) for scale in scales]
    if model.partner and (card := model.partner_card):
        frozen: dict[str, Any] = {"weights": model.partner, "card": card, "trained_blocks": 0}
        partner = PretrainedViT(num_classes, jnp.dtype(model.dtype), **frozen)
        height, width = np.broadcast_to(partner.defaults(card).image_size, 2).tolist()
        size = None if shape[:2] == (height, width) else (height, width)
        voters.append(Classifier(partner, shape, size))
    return voters


def _scaled(shape: Shape, scale: float) -> tuple[int, int] | None:
    height, width = (max(round(side * scale), 1) for side in shape[:2])
    return None if scale == 1 else (height, width)


def standardisation(pixels: Preprocessing | Defaults) -> Weights:
    mean, std = np.array([pixels.mean, pixels.std], np.float32)
    return {PIXELS: {"mean": mean, "scale": 1 / std}}


def _floats(images: Array) -> Array:
    return to_float(images) if images.dtype == jnp.uint8 else images


def _grids(tapped: dict[str, Array]) -> list[Array]:
    return [x for x in tapped.values() if x.ndim == 4]


def _recording(tapped: dict[str, Array], inner: Tap | None = None) -> Tap:
    def tap(site: str, x: Array) -> Array:
        tapped[site] = inner(site, x) if inner else x
        return tapped[site]

    return tap
