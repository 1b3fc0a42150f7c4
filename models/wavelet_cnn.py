"""Shallow, wide networks on fixed wavelets, for training from scratch on few images."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from randms.models.layers import Network, Tap, conv, max_pool, no_tap
from randms.models.wavelets import wavelet_features


class WaveletCNN(Network):
    """Fixed wavelets, then a convolution for each halving of the image, down to about 4×4.

    Attributes:
      width: The first stage's. The last two stages have twice and four times as many features.
      depth: Residual convolutions in the last stage but one.
      members: Networks that learn side by side, each by its own loss, and then vote. A tap sees
        all their features.
    """

    width: int = 64
    depth: int = 0
    members: int = 1

    def __post_init__(self) -> None:
        for name, least in (("width", 1), ("depth", 0), ("members", 1)):
            if getattr(self, name) < least:
                raise ValueError(f"{name} must be at least {least}; got {getattr(self, name)}")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, *, train: bool, tap: Tap = no_tap) -> Array:
        norm = self.norm(train)
        stages = max(3, round(math.log2(min(x.shape[1:3]) / 4)))

        def tap_all(site: str, xs: list[Array]) -> list[Array]:
            return jnp.split(tap(site, jnp.concatenate(xs, -1)), self.members, -1)

        x = norm(use_scale=False, use_bias=False)(wavelet_features(x.astype(self.dtype)))
        xs = tap_all("stem", [norm()(conv(x, self.width, size=1)) for _ in range(self.members)])
        xs = tap_all("stage1", [nn.relu(x) for x in xs])
        for stage in range(2, stages + 1):
            features = self.width * {stages - 1: 2, stages: 4}.get(stage, 1)
            xs = [nn.relu(norm()(conv(max_pool(x), features))) for x in xs]
            for _ in range(self.depth if stage == stages - 1 else 0):
                xs = [x + nn.relu(norm()(conv(x, features))) for x in xs]
            xs = tap_all(f"stage{stage}", xs)

        # The root mean square, so that a feature counts even if only a small part shows it.
        xs = tap_all("pooled", [jnp.sqrt(jnp.mean(x**2, (1, 2), jnp.float32) + 1e-4) for x in xs])
        init = nn.initializers.xavier_normal()
        logits = jnp.stack([nn.Dense(self.num_classes, kernel_init=init)(x) for x in xs], 1)
        return logits if train and self.members > 1 else logits.mean(1)
