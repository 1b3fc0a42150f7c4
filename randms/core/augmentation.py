"""What an augmentation is, and how one that is written for a single example runs on a batch.

`draw` turns a key into parameters in natural units and never sees pixels. `apply` never sees a
key. A `Transform` applies to one image and a `Mixer` to a pair of examples.
"""

import dataclasses
import enum
import functools
import itertools
import types
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from randms import sharding
from randms.core import inputs
from randms.core.batches import Batch, Formats, mix_each, transform_each
from randms.core.carrying import Move
from randms.core.examples import Draw, Pair, check_pair
from randms.core.inputs import Range
from randms.core.options import is_known, require
from randms.core.pickling import Rebuildable
from randms.core.pixels import CONVERT, Shape, check_layout, is_float, to_float, to_uint8

T = TypeVar("T")

IGNORE_INDEX = 255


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


def _jit_method(
    *static: str,
) -> Callable[[Callable[..., T]], functools.cached_property[Callable[..., T]]]:
    """A `jit` for each object. One for the class would keep alive the traced options of all."""

    def decorate(method: Callable[..., T]) -> functools.cached_property[Callable[..., T]]:
        def bind(self: Any) -> Callable[..., T]:
            return jax.jit(types.MethodType(method, self), static_argnames=static)

        return functools.cached_property(functools.wraps(method)(bind))

    return decorate


@dataclasses.dataclass(frozen=True, eq=False)
class Augmentation(Rebuildable):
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
        self,
        key: Array,
        images: Array,
        labels: Array | None = None,
        *,
        masks: Array | None = None,
        targets: Any = None,
        num_classes: int | None = None,
        ignore_index: int = IGNORE_INDEX,
        value_range: Range | None = None,
        axis_name: str | None = None,
    ) -> Any:
        """Augments a batch. A `Mixer` needs at least one of `labels`, `masks` and `targets`.

        Args:
          key: A PRNG key. With `axis_name`, the same one on every device.
          images: NHWC, with any number of channels: uint8, uint16, or of a stated `value_range`.
          labels: A probability vector an example, or a class number.
          masks: A class number a pixel (NHW), or soft masks (NHW × classes). A `Transform` returns
            the kind that it was given, and a `Mixer` soft ones.
          targets: A tree of float arrays with a row an example, mixed by the label's weights.
          num_classes: How many classes the numbers in `labels` and `masks` count.
          ignore_index: In masks, the number of a pixel with no class, such as one that an op fills.
          value_range: The values of black and white, in the images given and returned.
          axis_name: The `pmap` or `shard_map` axis over which the batch is split, if any.

        Returns:
          The images as float32, in [0, 1] or in `value_range`. Those of `labels`, `masks` and
          `targets` that were given follow them in a tuple, the labels as probability vectors.
        """
        check_layout(images, "NHWC")
        return self.apply_batch(
            self.draw_batch(key, images.shape, axis_name=axis_name),
            images,
            labels,
            masks=masks,
            targets=targets,
            num_classes=num_classes,
            ignore_index=ignore_index,
            value_range=value_range,
            axis_name=axis_name,
        )

    @_jit_method("shape", "axis_name")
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
        masks: Array | None = None,
        targets: Any = None,
        num_classes: int | None = None,
        ignore_index: int = IGNORE_INDEX,
        value_range: Range | None = None,
        axis_name: str | None = None,
        vectorize: bool | None = None,
    ) -> Any:
        """A call, with the result of `draw_batch`. For `vectorize`, see `over_examples`."""
        given, mixes = [x is not None for x in (labels, masks, targets)], isinstance(self, Mixer)
        if mixes and not any(given):
            raise TypeError("A Mixer needs labels, masks or targets. Only a Transform takes none.")
        num_classes = inputs.read_num_classes(num_classes)
        formats = Formats(inputs.read_range(images, value_range))
        if labels is not None:
            labels = inputs.read_labels(labels, len(images), num_classes, mixed=mixes)
        if masks is not None:
            masks = inputs.read_masks(masks, images.shape, num_classes, ignore_index, mixed=mixes)
            formats = Formats(formats.value_range, ignore_index, num_classes)
        batch = Batch(images, labels, masks, inputs.read_targets(targets, len(images)))

        batch = self._apply_batch(batch, draws, formats, axis_name, vectorize)
        if mixes and is_known(batch.labels):  # See `blend`.
            require(not jnp.isnan(batch.labels).any(), "A mask must be bool, or from 0 to 1.")
        return tuple(itertools.compress(batch, [True, *given])) if any(given) else batch.images

    @_jit_method("axis_name", "vectorize")
    def _apply_batch(
        self,
        batch: Batch,
        draws: Draws,
        formats: Formats,
        axis_name: str | None,
        vectorize: bool | None,
    ) -> Batch:
        def apply(own: Batch, draws: Draws, axis_name: str | None) -> Batch:
            other = None if draws.partner is None else sharding.take(own, draws.partner, axis_name)
            return apply_each(self, draws.params, own, other, formats, vectorize)

        return sharding.over_shards(apply, batch, draws, axis_name=axis_name)


def unmoved(draw: Draw, x: Array) -> Array:
    """The `move` of a transform that leaves every pixel in its place."""
    return x


def _undeclared(draw: Draw, x: Array) -> Array:
    """A label can bear a wrong guess that nothing moved. A mask, of whole numbers, cannot."""
    if not is_float(x):
        raise TypeError(
            "To take masks, a Transform needs a `move`. If it leaves every pixel in its place, "
            "that is `move=randms.unmoved`."
        )
    return x


@dataclasses.dataclass(frozen=True, eq=False)
class Transform(Augmentation):
    """Changes one image and not its label. `apply` is `(draw, image) -> image`, of one dtype.

    Attributes:
      move: `(draw, HWC array) -> array`, which moves pixels as `apply` does, leaves their values
        alone, and fills with 0. Whole numbers go by nearest pixel. Masks need it, and so does the
        label when the transform comes between two mixers.
      floats: Whether `apply` takes float32 in [0, 1] as well as uint8. If not, float images are
        rounded to 8 bits for it.
    """

    apply: Callable[[Draw, Array], Array]
    move: Move = _undeclared
    floats: bool = False

    def __post_init__(self) -> None:
        _wrap_apply(self, _checked_transform, self.floats)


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
        _wrap_apply(self, _checked_mixer)


def apply_each(
    augment: Any,
    params: Draw,
    own: Batch,
    other: Any,
    formats: Formats,
    vectorize: bool | None = None,
) -> Batch:
    """Applies a draw to each row of `own`. A mixer's partners are the rows of `other`."""
    if isinstance(augment, Mixer):
        return mix_each(augment.apply, params, own, other, formats, vectorize)
    return transform_each(augment.apply, augment.move, params, own, formats, vectorize)


def _wrap_apply(augment: Augmentation, wrapper: Callable[..., Any], *options: Any) -> None:
    """Puts `apply` inside `wrapper` wherever it is called, and in a copy not twice."""
    apply: Any = augment.apply
    apply = apply.args[0] if getattr(apply, "func", None) is wrapper else apply
    object.__setattr__(augment, "apply", functools.partial(wrapper, apply, *options))


def _checked_transform(apply: Any, floats: bool, draw: Draw, image: Array) -> Array:
    given = image if floats or not is_float(image) else _rounded(image)
    result = apply(draw, given)
    if result.dtype != given.dtype:
        raise TypeError(
            f"A Transform's `apply` was given {given.dtype} and must return that, not "
            f"{result.dtype}. {CONVERT}"
        )
    check_layout(result, "HWC")
    return to_float(result) if is_float(image) else result


def _checked_mixer(apply: Any, draw: Draw, pair: Pair) -> Pair:
    check_pair(result := apply(draw, pair))
    return result


@jax.custom_jvp
def _rounded(image: Array) -> Array:
    return to_uint8(image)


@_rounded.defjvp
def _(primals: Any, tangents: Any) -> Any:
    raise TypeError("No gradient passes a Transform that works in 8 bits. Give it `floats=True`.")
