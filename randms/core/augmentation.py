"""What an augmentation is, and how one that is written for a single example runs on a batch.

`draw` turns a key into parameters in natural units and never sees pixels. `apply` never sees a
key. A `Transform` applies to one image and a `Mixer` to a pair of examples.
"""

import dataclasses
import enum
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms import sharding
from randms.core.pixels import Shape, check_images, to_float

Draw = Any  # A pytree of arrays.


class Example(NamedTuple):
    image: Array  # float32 in [0, 1], HWC.
    label: Array  # A float32 probability vector.


class Pair(NamedTuple):
    own: Example
    other: Example


class Draws(NamedTuple):
    """All that was drawn for a batch. Every leaf has one row an example."""

    params: Draw
    partner: Array | None  # The slot of the example mixed in; None for a `Transform`.


class Scope(enum.Enum):
    """Whom a part of a draw is drawn for."""

    EXAMPLE = enum.auto()  # Each example.
    EITHER = enum.auto()  # Each example, until `per_step` makes it STEP.
    STEP = enum.auto()  # The whole batch.


def describe_fields(draw: Draw) -> str:
    """Names a draw's numbers, as in "lam=0.42 centre=(3, 17)". Larger arrays are left out."""

    def show(x: Array) -> str:
        numbers = ", ".join(f"{v:.3g}" for v in np.ravel(x))
        return f"({numbers})" if np.ndim(x) else numbers

    leaves = jax.tree.leaves_with_path(draw)
    named = ((jax.tree_util.keystr(path, simple=True, separator="."), x) for path, x in leaves)
    return " ".join(f"{name}={show(x)}".lstrip("=") for name, x in named if np.size(x) <= 4)


def over_examples(function: Callable[..., Any], *batch: Any, vectorize: bool | None = None) -> Any:
    """Maps `function` over the leading axis in the way that suits the platform.

    Under `vmap` every branch of a `lax.switch` runs, which an accelerator absorbs. A CPU is more
    than ten times faster with a loop of real branches. `vectorize` forces one way or the other.
    """

    def loop(*batch: Any) -> Any:
        return lax.map(lambda example: function(*example), batch)

    if vectorize is None:
        return lax.platform_dependent(*batch, cpu=loop, default=jax.vmap(function))
    return (jax.vmap(function) if vectorize else loop)(*batch)


@dataclasses.dataclass(frozen=True, eq=False)
class Augmentation:
    """What `Transform` and `Mixer` have in common.

    Attributes:
      draw: `(key, image shape) -> Draw`, for one example.
      apply: See the subclass.
      describe: Puts one example's draw into words, outside `jit`.
      scope: A `Scope` for the whole draw, or a tree of them that is a prefix of the draw.
    """

    draw: Callable[[Array, Shape], Draw]
    apply: Callable[[Draw, Any], Any]
    describe: Callable[[Draw], str] = describe_fields
    scope: Any = Scope.EXAMPLE

    def __call__(
        self, key: Array, images: Array, labels: Array, *, axis_name: str | None = None
    ) -> tuple[Array, Array]:
        """Augments a batch.

        Args:
          key: A PRNG key. With `axis_name`, the same one on every device.
          images: uint8, NHWC, with 1 or 3 channels.
          labels: One probability vector an example.
          axis_name: The `pmap` or `shard_map` axis over which the batch is split, if any.

        Returns:
          The images, as float32 in [0, 1], and their labels.
        """
        check_batch(images, labels)
        draws = self.draw_batch(key, images.shape, axis_name=axis_name)
        return self.apply_batch(draws, images, labels, axis_name=axis_name)

    @functools.partial(jax.jit, static_argnames=("self", "shape", "axis_name"))
    def draw_batch(self, key: Array, shape: Shape, *, axis_name: str | None = None) -> Draws:
        """The draws that a call with this key makes for images of this NHWC shape."""
        size, draw = shape[0], lambda key: self.draw(key, shape[1:])
        params_key, partner_key = jax.random.split(key)
        params = jax.vmap(draw)(sharding.example_keys(params_key, size, axis_name))

        if Scope.STEP in jax.tree.leaves(self.scope):
            first = draw(jax.random.fold_in(params_key, 0))
            shared = jax.tree.map(lambda x: lax.broadcast(x, (size,)), first)
            params = jax.tree.map(
                lambda scope, own, one: one if scope is Scope.STEP else own,
                self.scope,
                params,
                shared,
            )
        mixes = isinstance(self, Mixer)
        return Draws(params, sharding.partners(partner_key, size, axis_name) if mixes else None)

    def apply_batch(
        self,
        draws: Draws,
        images: Array,
        labels: Array,
        *,
        axis_name: str | None = None,
        vectorize: bool | None = None,
    ) -> tuple[Array, Array]:
        """Applies the result of `draw_batch`. For `vectorize`, see `over_examples`."""
        check_batch(images, labels)
        return self._apply_batch(draws, images, labels.astype(np.float32), axis_name, vectorize)

    @functools.partial(jax.jit, static_argnames=("self", "axis_name", "vectorize"))
    def _apply_batch(
        self,
        draws: Draws,
        images: Array,
        labels: Array,
        axis_name: str | None,
        vectorize: bool | None,
    ) -> tuple[Array, Array]:
        own = images, labels
        other = None if draws.partner is None else sharding.take(own, draws.partner, axis_name)
        return apply_each(self, draws.params, own, other, vectorize=vectorize)


@dataclasses.dataclass(frozen=True, eq=False)
class Transform(Augmentation):
    """Changes one image and not its label. `apply` is `(draw, uint8 image) -> uint8 image`."""

    apply: Callable[[Draw, Array], Array]


@dataclasses.dataclass(frozen=True, eq=False)
class Mixer(Augmentation):
    """Mixes an example with a partner. `apply` is `(draw, pair) -> pair`.

    The result is the returned pair's `own`. Its `other` goes on to the next mixer of a chain.
    """

    apply: Callable[[Draw, Pair], Pair]
    scope: Any = Scope.EITHER


def apply_each(
    augment: Augmentation, params: Draw, own: Any, other: Any, *, vectorize: bool | None = None
) -> tuple[Array, Array]:
    """Applies a draw to each of `own`'s (uint8 images, labels). A mixer's partners are `other`."""
    if not isinstance(augment, Mixer):
        images, labels = own
        return to_float(over_examples(augment.apply, params, images, vectorize=vectorize)), labels

    def mix(draw: Draw, *examples: tuple[Array, Array]) -> tuple[Array, Array]:
        pair = Pair(*(Example(to_float(image), label) for image, label in examples))
        image, label = augment.apply(draw, pair).own
        return jnp.clip(image, 0, 1), label

    return over_examples(mix, params, own, other, vectorize=vectorize)


def check_batch(images: Array, labels: Array) -> None:
    check_images(images, "NHWC")
    if labels.ndim != 2 or len(labels) != len(images):
        raise ValueError(
            f"Labels must hold one probability vector for each of the {len(images)} images, but "
            f"have shape {labels.shape}. Convert class numbers with `jax.nn.one_hot`."
        )
