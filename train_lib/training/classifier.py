"""A Flax module with its standardisation, and the view of it that a method gets in a step."""

import dataclasses
import inspect
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from randms.core.method import Forward, Tap
from randms.train_lib.data import Preprocessing
from randms.train_lib.errors import UsageError

Weights = dict[str, Any]  # Flax's variables: "params", "batch_stats" and any other collection.


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    """Maps float images in [0, 1] to logits."""

    module: nn.Module
    preprocessing: Preprocessing

    def init(self, key: Array) -> Weights:
        return dict(self.module.init(key, jnp.zeros((1, *self.preprocessing.shape)), train=False))

    def pretrained(self) -> Weights:
        """The weights that a run starts from, if the module has a `pretrained(shapes)` method."""
        if not hasattr(self.module, "pretrained"):
            return {}
        try:
            return self.module.pretrained(jax.eval_shape(self.init, jax.random.key(0)))
        except ValueError as error:
            raise UsageError(f"Cannot load the pretrained weights: {error}.") from error

    def logits(self, weights: Weights, images: Array) -> Array:
        """In evaluation mode."""
        return self.apply(weights, images)[0]

    def apply(
        self, weights: Weights, images: Array, *, key: Array | None = None, tap: Tap | None = None
    ) -> tuple[Array, Weights]:
        """The logits and the weights afterwards. A `key` for dropout selects training mode."""
        mean, std = (jnp.array([[[x]]]) for x in (self.preprocessing.mean, self.preprocessing.std))
        taps: dict[str, Any] = {"tap": tap} if tap and self.has_tap else {}
        logits, changed = self.module.apply(
            weights,
            (images - mean) / std,
            train=key is not None,
            rngs=None if key is None else {"dropout": key},
            mutable=["batch_stats"],
            **taps,
        )
        return jnp.asarray(logits, jnp.float32), {**weights, **changed}

    @property
    def has_tap(self) -> bool:
        return "tap" in inspect.signature(self.module.__call__).parameters


@dataclasses.dataclass
class StepNetwork:
    """Implements `randms.Network` for one trace of a step, and keeps what the passes produced.

    The objective's `clean` images ride at the back of the training pass, unseen by the method, so
    that BatchNorm sees one batch.
    """

    classifier: Classifier
    weights: Weights
    key: Array
    axis_name: str | None
    clean: Array | None = None

    # Set by the passes.
    trained_on: Array | None = None
    clean_logits: Array | None = None
    next_weights: Weights | None = None
    images_seen: int = 0

    @property
    def params(self) -> Any:
        return self.weights["params"]

    def train(self, images: Array, *, tap: Tap | None = None) -> Forward:
        if self.trained_on is not None:
            raise UsageError("A method may call network.train once a step. Use network.probe.")
        self.trained_on, size = images, len(images)
        if self.clean is not None:
            images = jnp.concatenate([images, self.clean])
        forward, self.next_weights = self._run(self.weights, images, size, self.key, tap)
        self.clean_logits = forward.logits[size:]
        return forward._replace(logits=forward.logits[:size])

    def probe(
        self, images: Array, *, params: Any = None, train: bool = False, tap: Tap | None = None
    ) -> Forward:
        params = lax.stop_gradient(self.params) if params is None else params
        key = jax.random.fold_in(self.key, self.images_seen + 1) if train else None
        forward, _ = self._run({**self.weights, "params": params}, images, len(images), key, tap)
        is_ensemble = forward.logits.ndim == 3
        return forward._replace(logits=forward.logits.mean(1)) if is_ensemble else forward

    def _run(
        self, weights: Weights, images: Array, size: int, key: Array | None, tap: Tap | None
    ) -> tuple[Forward, Weights]:
        """One pass, of which `tap` and the returned activations see the first `size` rows."""
        if tap and not self.classifier.has_tap:
            raise UsageError("This method needs a network whose __call__ takes a `tap`.")
        activations = {}

        def record(site: str, x: Array) -> Array:
            if tap:
                x = jnp.concatenate([tap(site, x[:size]).astype(x.dtype), x[size:]])
            activations[site] = x[:size]
            return x

        self.images_seen += len(images)
        logits, weights = self.classifier.apply(weights, images, key=key, tap=record)
        return Forward(logits, activations), weights
