"""A Flax module with its standardisation: the one way from pixels to logits."""

import dataclasses
import inspect
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from randms.core.method import Tap
from randms.core.pixels import to_float
from randms.train_lib import parallel
from randms.train_lib.config import factories
from randms.train_lib.config.settings import Model
from randms.train_lib.data import Preprocessing
from randms.train_lib.errors import UsageError

Weights = dict[str, Any]  # Flax's variables: "params", "batch_stats", "fixed" and any others.


class Description(NamedTuple):
    """What a network makes of each image. One with no `tap` gives its logits for its features."""

    logits: Any
    features: Any  # What the head reads.
    texture: Any  # The moments of each channel in the network's middle, and the image's grain.


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    module: nn.Module
    preprocessing: Preprocessing
    temperature: float = 1.0  # Of a finished run's calibration.

    def init(self, key: Array, **options: Any) -> Weights:
        images = jnp.zeros((1, *self.preprocessing.shape))
        return dict(self.module.init(key, images, train=False, **options))

    def shapes(self) -> Weights:
        return jax.eval_shape(self.init, jax.ShapeDtypeStruct((2,), jnp.uint32))

    def logits(self, weights: Weights, images: Array, tap: Tap | None = None) -> Array:
        """In evaluation mode, of uint8 images or of float ones in [0, 1]."""
        images = to_float(images) if images.dtype == jnp.uint8 else images
        return self.apply(weights, images, tap=tap)[0] / self.temperature

    def describe(self, weights: Weights, images: Array) -> Description:
        seen: dict[str, Array] = {}

        def tap(site: str, x: Array) -> Array:
            seen[site] = x
            return x

        logits = self.logits(weights, images, tap)
        pixels = images.astype(jnp.float32)
        maps = [x for x in seen.values() if x.ndim == 4] or [pixels]
        middle = maps[len(maps) // 2].astype(jnp.float32)
        changes = pixels, pixels - jnp.roll(pixels, 1, 1), pixels - jnp.roll(pixels, 1, 2)
        grain = (jnp.log1p(x.std((1, 2))) for x in changes)  # A narrow network may be blind to it.
        texture = jnp.hstack([middle.mean((1, 2)), middle.std((1, 2)), *grain])
        return Description(logits, seen.get("pooled", logits).astype(jnp.float32), texture)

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
        mean, std = (jnp.array([[[x]]]) for x in (self.preprocessing.mean, self.preprocessing.std))
        extras: dict[str, Any] = {"tap": tap, "keys": keys}
        logits, changed = self.module.apply(
            weights,
            (images - mean) / std,
            train=key is not None,
            rngs=None if key is None else {"dropout": key},
            mutable=["batch_stats"],
            **{name: x for name, x in extras.items() if x is not None and self.takes(name)},
        )
        return jnp.asarray(logits, jnp.float32), {**weights, **changed}

    def takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.module.__call__).parameters


def build_classifier(model: Model, preprocessing: Preprocessing, num_classes: int) -> Classifier:
    offered = {
        "num_classes": num_classes,
        "dtype": jnp.dtype(model.dtype),
        "axis_name": parallel.AXIS,
    }
    module = factories.call("model", model.name, model.options, nn.Module, **offered)
    if model.dtype != "float32" and not factories.takes("model", model.name, "dtype"):
        raise UsageError(f"model.dtype={model.dtype}, but {model.name} takes no `dtype`.")
    return Classifier(module, preprocessing)
