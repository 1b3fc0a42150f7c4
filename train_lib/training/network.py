"""The view of the network that a method gets in a step."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from randms import sharding
from randms.core.method import Forward, Tap
from randms.train_lib.classifier import Classifier, Weights
from randms.train_lib.errors import UsageError


def member_axes(logits: Array) -> tuple[int, ...]:
    """Those between the batch and the classes: one for an ensemble in training, else none."""
    return tuple(range(1, logits.ndim - 1))


@dataclasses.dataclass
class StepNetwork:
    """Implements `randms.Network` for one trace of a step, and keeps what the passes produced.

    The objective's `clean` images ride at the back of the training pass, unseen by the method, so
    that BatchNorm sees one batch.
    """

    classifier: Classifier
    weights: Weights
    key: Array  # The same on every device.
    axis_name: str | None
    size: int = 1  # Of this device's batch. A pass may hold several views of it.
    parts: int = 1  # Each pass is made in so many, to save memory.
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
        forward, self.next_weights = self._run(self.weights, images, size, self._device_key, tap)
        self.clean_logits = forward.logits[size:]
        return forward._replace(logits=forward.logits[:size])

    def probe(
        self, images: Array, *, params: Any = None, train: bool = False, tap: Tap | None = None
    ) -> Forward:
        params = lax.stop_gradient(self.params) if params is None else params
        key = jax.random.fold_in(self._device_key, self.images_seen + 1) if train else None
        forward, _ = self._run({**self.weights, "params": params}, images, len(images), key, tap)
        return forward._replace(logits=forward.logits.mean(member_axes(forward.logits)))

    @property
    def _device_key(self) -> Array:
        return jax.random.fold_in(self.key, lax.axis_index(self.axis_name) if self.axis_name else 0)

    def _run(
        self, weights: Weights, images: Array, size: int, key: Array | None, tap: Tap | None
    ) -> tuple[Forward, Weights]:
        """One pass, of which `tap` and the returned activations see the first `size` rows."""
        if tap and not self.classifier.takes("tap"):
            raise UsageError("This method needs a network whose __call__ takes a `tap`.")
        keys = None if key is None else self._example_keys(size, len(images) - size)
        self.images_seen += len(images)
        activations = {}

        def record(site: str, x: Array) -> Array:
            if tap and (tapped := tap(site, own := x[:size])) is not own:
                x = jnp.concatenate([tapped.astype(x.dtype), x[size:]])
            activations[site] = x[:size]
            return x

        if (parts := math.gcd(self.parts, len(images))) == 1:
            logits, weights = self.classifier.apply(weights, images, key=key, keys=keys, tap=record)
            return Forward(logits, activations), weights

        # A tap may mix any two examples, so it gets the whole batch. Each site that it changes is
        # reached by a pass from the last such site, of which the compiler drops all the rest.
        one_pass = functools.partial(_in_parts, self.classifier, weights, images, key, keys, parts)
        changed: dict[int, Array] = {}
        logits, calls, after = one_pass(changed)
        for number in range(len(calls)):
            site, x = calls[number]
            if (tapped := record(site, x)) is not x:
                changed[number] = tapped
                logits, calls, after = one_pass(changed)
        return Forward(logits, activations), after

    def _example_keys(self, own: int, clean: int) -> Array | None:
        """A key for each row, from its view and its slot, and so alike on any number of devices."""
        if not self.classifier.takes("keys"):
            return None
        views = [self.size] * (own // self.size) + [own % self.size, clean]
        before = self.images_seen * sharding.device_count(self.axis_name)
        key = jax.random.fold_in(jax.random.fold_in(self.key, 2**31), before)
        return jnp.concatenate(
            [
                sharding.example_keys(jax.random.fold_in(key, view), count, self.axis_name)
                for view, count in enumerate(views)
            ]
        )


def _in_parts(
    classifier: Classifier,
    weights: Weights,
    images: Array,
    key: Array | None,
    keys: Array | None,
    parts: int,
    changed: Mapping[int, Array],
) -> tuple[Array, list[tuple[str, Array]], Weights]:
    """A pass that holds one part's activations at a time, and works them out again going back.

    A part is every so-manyth row, so that BatchNorm sees the same ones on any number of devices.
    It gives the logits, each call of the tap, and the weights afterwards. `changed` has what some
    of those calls return, by their number.
    """
    sites: list[str] = []

    @jax.checkpoint
    def one_part(statistics: Weights, part: Any) -> tuple[Weights, Any]:
        index, (images, keys, given) = part
        seen: list[Array] = []
        sites.clear()

        def tap(site: str, x: Array) -> Array:
            sites.append(site)
            seen.append(x)
            return given.get(len(seen) - 1, x)

        part_key = None if key is None else jax.random.fold_in(key, index)
        logits, after = classifier.apply(
            weights | statistics, images, key=part_key, keys=keys, tap=tap
        )
        return {name: after[name] for name in statistics}, (logits, seen)

    split = jax.tree.map(
        lambda x: x.reshape(-1, parts, *x.shape[1:]).swapaxes(0, 1), (images, keys, dict(changed))
    )
    statistics, stacked = lax.scan(
        one_part,
        {name: x for name, x in weights.items() if name == "batch_stats"},
        (jnp.arange(parts), split),
        unroll=jax.default_backend() == "cpu",  # There, a convolution in a loop is far slower.
    )
    logits, seen = jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(-1, *x.shape[2:]), stacked)
    return logits, [*zip(sites, seen, strict=True)], weights | statistics
