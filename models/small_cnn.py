"""A network that trains in a minute on a CPU."""

import flax.linen as nn
from jax import Array

from randms.models.layers import Network, Tap, conv, max_pool, no_tap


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
            x = norm()(max_pool(conv(x, features)))
            x = nn.relu(tap("stem", x) if stage == 0 else x)
            x = tap(f"stage{stage + 1}", nn.relu(norm()(conv(x, features))))
        return self.classify(x, tap)
