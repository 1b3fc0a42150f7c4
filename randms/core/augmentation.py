"""What an augmentation is, and how one that is written for a single example runs on a batch.

`draw` turns a key into parameters in natural units and never sees pixels. `apply` never sees a
key. A `Transform` applies to one image and a `Mixer` to a pair of examples.
"""

import dataclasses
import enum
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, overload

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms import sharding
from randms.core.control import over_examples
from randms.core.inputs import Range, in_range, is_known, read_images, read_labels
from randms.core.options import require
from randms.core.pixels import CONVERT, Shape, check_images, check_layout, to_float, to_uint8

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

    @overload
    def __call__(self, key: Array, images: Array, labels: None = None, **options: Any) -> Array: ...
    @overload
    def __call__(
        self, key: Array, images: Array, labels: Array, **options: Any
    ) -> tuple[Array, Array]: ...
    def __call__(  # type: ignore[misc]
        self,
        key: Array,
        images: Array,
        labels: Array | None = None,
        *,
        num_classes: int | None = None,
        value_range: Range | None = None,
        axis_name: str | None = None,
    ) -> Array | tuple[Array, Array]:
        """Augments a batch.

        Args:
          key: A PRNG key. With `axis_name`, the same one on every device.
          images: NHWC, with 1 or 3 channels: uint8, or of a stated `value_range`.
          labels: A probability vector an example, or a class number. A `Transform` needs none.
          num_classes: How many classes the numbers count.
          value_range: The values of black and white, in the images given and returned.
          axis_name: The `pmap` or `shard_map` axis over which the batch is split, if any.

        Returns:
          The images as float32, in [0, 1] or in `value_range`; with labels, also their probability
          vectors.
        """
        check_layout(images, "NHWC")
        return self.apply_batch(
            self.draw_batch(key, images.shape, axis_name=axis_name),
            images,
            labels,
            num_classes=num_classes,
            value_range=value_range,
            axis_name=axis_name,
        )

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
        labels: Array | None = None,
        *,
        num_classes: int | None = None,
        value_range: Range | None = None,
        axis_name: str | None = None,
        vectorize: bool | None = None,
    ) -> Any:
        """A call, with the result of `draw_batch`. For `vectorize`, see `over_examples`."""
        images, mixes = read_images(images, value_range), isinstance(self, Mixer)
        if labels is not None:
            labels = read_labels(labels, len(images), num_classes, mixed=mixes)
        elif mixes:
            raise TypeError("A Mixer needs labels, which it mixes. Only a Transform takes none.")

        images, labels = self._apply_batch(images, labels, draws, axis_name, vectorize)
        if mixes and is_known(labels):  # See `blend`.
            require(not jnp.isnan(labels).any(), "A mask must be bool, or from 0 to 1.")
        images = in_range(images, value_range)
        return images if labels is None else (images, labels)

    @functools.partial(jax.jit, static_argnames=("self", "axis_name", "vectorize"))
    def _apply_batch(
        self,
        images: Array,
        labels: Array | None,
        draws: Draws,
        axis_name: str | None,
        vectorize: bool | None,
    ) -> tuple[Array, Array]:
        def apply(own: Any, draws: Draws, axis_name: str | None) -> tuple[Array, Array]:
            other = None if draws.partner is None else sharding.take(own, draws.partner, axis_name)
            return apply_each(self, draws.params, own, other, vectorize=vectorize)

        return sharding.over_shards(apply, (images, labels), draws, axis_name=axis_name)


@dataclasses.dataclass(frozen=True, eq=False)
class Transform(Augmentation):
    """Changes one image and not its label. `apply` is `(draw, uint8 image) -> uint8 image`.

    Attributes:
      move: `(draw, float image) -> float image`, which moves pixels as `apply` does and leaves
        their values alone. It matters only between two mixers of a `chain`.
    """

    apply: Callable[[Draw, Array], Array]
    move: Callable[[Draw, Array], Array] = lambda draw, image: image

    def __post_init__(self) -> None:
        advice = f"A Transform's `apply` must return them so. {CONVERT}"
        _check_results(self, lambda image: check_images(image, "HWC", advice=advice))


@dataclasses.dataclass(frozen=True, eq=False)
class Mixer(Augmentation):
    """Mixes an example with a partner. `apply` is `(draw, pair) -> pair`.

    The result is the returned pair's `own`. Its `other` goes on to the next mixer of a chain.

    Attributes:
      blends: False if it only transforms the two images, and puts nothing of one into the other.
    """

    apply: Callable[[Draw, Pair], Pair]
    scope: Any = Scope.EITHER
    blends: bool = True

    def __post_init__(self) -> None:
        _check_results(self, check_pair)


def apply_each(
    augment: Augmentation, params: Draw, own: Any, other: Any, *, vectorize: bool | None = None
) -> tuple[Array, Array]:
    """Applies a draw to each of `own`'s (images, labels). A mixer's partners are `other`."""
    images, labels = own
    floats = images.dtype != jnp.uint8
    if not isinstance(augment, Mixer):
        images = to_uint8(images) if floats else images
        return to_float(over_examples(augment.apply, params, images, vectorize=vectorize)), labels

    def mix(draw: Draw, *examples: tuple[Array, Array]) -> tuple[Array, Array]:
        pair = Pair(*(Example(x if floats else to_float(x), label) for x, label in examples))
        image, label = augment.apply(draw, pair).own
        return jnp.clip(image, 0, 1), label

    return over_examples(mix, params, own, other, vectorize=vectorize)


def check_pair(pair: Pair) -> None:
    if not isinstance(pair, Pair):
        raise TypeError(f"A mixer takes and returns a Pair, not a {type(pair).__name__}.")
    for image, _ in pair:
        if not jnp.issubdtype(image.dtype, jnp.floating):
            raise TypeError(f"A Pair's images must be floats in [0, 1], not {image.dtype}.")


def _check_results(augment: Augmentation, check: Callable[[Any], None]) -> None:
    """Has `augment.apply` check what it returns, wherever it is called."""
    apply = augment.apply

    def checked(draw: Draw, x: Any) -> Any:
        check(result := apply(draw, x))
        return result

    object.__setattr__(augment, "apply", checked)
