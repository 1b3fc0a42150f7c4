"""Any function from weights and images to logits, as the `Network` that a method needs."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax

from randms.core.method import Forward, Tap
from randms.core.options import require


@dataclasses.dataclass
class FunctionNetwork:
    """A network for one step of your own loop. Make it inside the function that you differentiate.

    Attributes:
      forward: `(params, images) -> logits`, a pure function of float images in [0, 1]. It also gets
        `train` and `tap`, if it has parameters of those names.
      params: The weights.
      axis_name: The `pmap` or `shard_map` axis over which the batch is split, if any.
      has_aux: Whether `forward` returns `(logits, aux)`, such as BatchNorm's next statistics.
      aux: That of the training pass, once the method has run.
    """

    forward: Callable[..., Any]
    params: Any
    _: dataclasses.KW_ONLY
    axis_name: str | None = None
    has_aux: bool = False
    aux: Any = dataclasses.field(default=None, init=False)

    def train(self, images: Array, *, tap: Tap | None = None) -> Forward:
        forward, self.aux = self._run(self.params, images, True, tap)
        return forward

    def probe(
        self, images: Array, *, params: Any = None, train: bool = False, tap: Tap | None = None
    ) -> Forward:
        if params is None:  # An Equinox module has leaves that are not arrays.
            params = jax.tree.map(
                lambda x: lax.stop_gradient(x) if isinstance(x, Array) else x, self.params
            )
        return self._run(params, images, train, tap)[0]

    def _run(self, params: Any, images: Array, train: bool, tap: Tap | None) -> tuple[Forward, Any]:
        takes, activations = inspect.signature(self.forward).parameters, {}
        require(not tap or "tap" in takes, "This method needs a `forward` that takes a `tap`.")

        def record(site: str, x: Array) -> Array:
            activations[site] = tap(site, x) if tap else x
            return activations[site]

        offered = {"train": train, "tap": record}
        result = self.forward(params, images, **{k: v for k, v in offered.items() if k in takes})
        if isinstance(result, tuple) != self.has_aux:
            raise TypeError("`forward` must return logits, or with `has_aux=True`, (logits, aux).")
        logits, aux = result if self.has_aux else (result, None)
        return Forward(logits, activations), aux
