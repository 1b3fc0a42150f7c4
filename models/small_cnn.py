"""A network that trains in a minute on a CPU."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from randms.models.layers import Network, Tap, conv, no_tap


class SmallCNN(Network):
    """Three stages of two convolutions, each half the size and twice the width of the last."""

    width: int = 32

    def __post_init__(self) -> None:
        if self.width < 1:
            raise ValueError(f"width must be at least 1; got {self.width}")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, *, train: bool, tap: Tap = no_tap) -> Array:
        norm = self.norm(train)
        x = x.astype(self.dtype)
        for stage in range(3):
            features = self.width * 2**stage
            x = norm()(_max_pool(conv(x, features)))
            x = nn.relu(tap("stem", x) if stage == 0 else x)
            x = tap(f"stage{stage + 1}", nn.relu(norm()(conv(x, features))))
        return self.classify(x, tap)


def _max_pool(x: Array) -> Array:
    """2×2, as two choices: on a CPU, the gradients of `nn.max_pool` and of `max` are far slower."""
    odd = [(0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)]
    x = jnp.pad(x, odd, constant_values=-jnp.inf)
    for axis in (1, 2):
        pairs = x.reshape(*x.shape[:axis], x.shape[axis] // 2, 2, *x.shape[axis + 1 :])
        first, second = jnp.unstack(pairs, axis=axis + 1)
        x = jnp.where(first >= second, first, second)
    return x
