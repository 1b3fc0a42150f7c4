"""What the networks share.

A network maps standardised NHWC images to float32 logits, as `network(images, train=, tap=)`.
Between its stages it calls `tap(site, activations)` and goes on with the result. In training,
an ensemble gives logits of the shape (batch, members, classes), and each member has its own loss.

A network that draws at random takes `keys` too, one for each image. The protocols below are the
methods that it may also have.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

Tap = Callable[[str, Array], Array]
Layer = Callable[..., nn.Module]

HEAD = "head"  # The name of our networks' last layer.
# A head that starts small sends no noise into the pretrained weights below it.
SMALL_HEAD = nn.initializers.normal(1e-3)


@runtime_checkable
class HasWeights(Protocol):
    def pretrained(self, shapes: Mapping[str, Any]) -> dict[str, Any]:
        """Values to start from, for any of these variables."""


@runtime_checkable
class HasDepths(Protocol):
    def depth_of(self, path: tuple[str, ...]) -> int:
        """How many blocks lie between a parameter and the head."""


@runtime_checkable
class HasDecays(Protocol):
    def decays(self, path: tuple[str, ...]) -> bool:
        """Whether weight decay suits a parameter."""


def no_tap(site: str, activations: Array) -> Array:
    return activations


class Network(nn.Module):
    """The fields and layers of every network. Weights are float32 whatever the `dtype`."""

    num_classes: int
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None  # BatchNorm reduces over this device axis.
    bn_momentum: float = 0.9

    @nn.nowrap
    def norm(self, train: bool, epsilon: float = 1e-5) -> Layer:
        return functools.partial(
            nn.BatchNorm,
            use_running_average=not train,
            momentum=self.bn_momentum,
            epsilon=epsilon,
            dtype=self.dtype,
            axis_name=self.axis_name,
        )

    @nn.nowrap
    def classify(self, x: Array, tap: Tap) -> Array:
        """The global mean, then a linear layer in float32."""
        pooled = tap("pooled", x.mean((1, 2), dtype=jnp.float32))
        init = nn.initializers.xavier_normal()
        return nn.Dense(self.num_classes, kernel_init=init, name=HEAD)(pooled)


def apply_fixed(owner: nn.Module, name: str, part: nn.Module, *inputs: Any) -> Array:
    """Runs an unbound `part`, with its variables in "fixed", where no gradient or decay reaches."""
    held = owner.variable("fixed", name, lambda: part.init(owner.make_rng("params"), *inputs))
    return jnp.asarray(part.apply(held.value, *inputs))


def conv(x: Array, features: int, size: int = 3, stride: int = 1, *, bias: bool = False) -> Array:
    """A convolution in `x`'s precision, padded and initialised as PyTorch's ResNets have it."""
    bound = (size * size * x.shape[-1]) ** -0.5
    uniform = nn.initializers.uniform(2 * bound)
    return nn.Conv(
        features,
        (size, size),
        stride,
        padding=size // 2,  # "SAME" would pad only one side at stride 2.
        use_bias=bias,
        dtype=x.dtype,
        kernel_init=nn.initializers.variance_scaling(2, "fan_out", "normal"),
        bias_init=lambda *args: uniform(*args) - bound,
    )(x)


def max_pool(x: Array) -> Array:
    """2×2, as two choices: on a CPU, the gradients of `nn.max_pool` and of `max` are far slower."""
    odd = [(0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)]
    x = jnp.pad(x, odd, constant_values=-jnp.inf)
    for axis in (1, 2):
        pairs = x.reshape(*x.shape[:axis], x.shape[axis] // 2, 2, *x.shape[axis + 1 :])
        first, second = jnp.unstack(pairs, axis=axis + 1)
        x = jnp.where(first >= second, first, second)
    return x
