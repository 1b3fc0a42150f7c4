"""Shallow networks on fixed wavelets, for training from scratch on few images."""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from randms.models.layers import Layer, Network, Tap, conv, max_pool, no_tap
from randms.models.wavelets import wavelet_features

FLOOR = 1e-4  # Under a root, it keeps the gradient finite.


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
        widths = [*[self.width] * (stages - 3), *self.last_widths()]

        def tap_all(site: str, xs: list[Array]) -> list[Array]:
            return jnp.split(tap(site, jnp.concatenate(xs, -1)), self.members, -1)

        x = norm(use_scale=False, use_bias=False)(wavelet_features(x.astype(self.dtype)))
        xs = tap_all("stem", [norm()(conv(x, self.width, size=1)) for _ in range(self.members)])
        xs = tap_all("stage1", [self.activate(x) for x in xs])
        for stage, features in enumerate(widths, 2):
            xs = [self.activate(norm()(conv(self.halve(x), features))) for x in xs]
            for _ in range(self.depth if stage == stages - 1 else 0):
                xs = [x + self.activate(norm()(conv(x, features))) for x in xs]
            xs = tap_all(f"stage{stage}", xs)

        # The root mean square, so that a feature counts even if only a small part shows it.
        xs = [jnp.sqrt(jnp.mean(self.energy(x, norm), (1, 2), jnp.float32) + FLOOR) for x in xs]
        xs = tap_all("pooled", xs)
        init = nn.initializers.xavier_normal()
        logits = jnp.stack([nn.Dense(self.num_classes, kernel_init=init)(x) for x in xs], 1)
        return logits if train and self.members > 1 else logits.mean(1)

    @nn.nowrap
    def last_widths(self) -> tuple[int, int]:
        return 2 * self.width, 4 * self.width

    @nn.nowrap
    def activate(self, x: Array) -> Array:
        return nn.relu(x)

    @nn.nowrap
    def halve(self, x: Array) -> Array:
        return max_pool(x)

    @nn.nowrap
    def energy(self, x: Array, norm: Layer) -> Array:
        """The squares that are pooled, from the last stage's features."""
        return x**2


class WaveletFan(WaveletCNN):
    """A narrower and smoother `WaveletCNN`, whose last stage fans out to many features.

    Its last two stages have 1.5 and 2 times `width` features, and a 1×1 convolution then makes 16
    times. All pooling is by the root mean square, and the last favours the image's centre.
    """

    @nn.nowrap
    def last_widths(self) -> tuple[int, int]:
        return 3 * self.width // 2, 2 * self.width

    @nn.nowrap
    def activate(self, x: Array) -> Array:
        return nn.silu(x)

    @nn.nowrap
    def halve(self, x: Array) -> Array:
        batch, height, width, features = x.shape
        if height % 2 or width % 2:
            x = jnp.pad(x, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)], "edge")
        x = (x**2).reshape(batch, (height + 1) // 2, 2, (width + 1) // 2, 2, features)
        total = x[:, :, 0, :, 0] + x[:, :, 0, :, 1] + x[:, :, 1, :, 0] + x[:, :, 1, :, 1]
        return jnp.sqrt(total / 4 + FLOOR)

    @nn.nowrap
    def energy(self, x: Array, norm: Layer) -> Array:
        x = self.activate(norm()(conv(x, 16 * self.width, size=1)))
        window = np.outer(_bell(x.shape[1]), _bell(x.shape[2]))
        return x**2 * jnp.asarray(window[None, :, :, None], x.dtype)


def _bell(size: int) -> np.ndarray:
    """exp(-t²) at the centres of `size` cells from t = -1 to 1, scaled to a mean of 1."""
    bell = np.exp(-(((2 * np.arange(size) + 1) / size - 1) ** 2))
    return bell / bell.mean()
