"""Wide residual networks (arXiv 1605.07146) in TorchSSL's form, which RandMSAugment used."""

import flax.linen as nn
from jax import Array

from randms.models.layers import Layer, Network, Tap, conv, no_tap


class WideResNet(Network):
    """A wide ResNet of depth D and width K, with a stage for each stride."""

    depth: int = 28
    width: int = 10
    strides: tuple[int, ...] = (1, 2, 2)  # One a stage.

    def __post_init__(self) -> None:
        if self.depth < 10 or (self.depth - 4) % 6 or self.width < 1:
            raise ValueError(
                "the depth must be one of 10, 16, 22, 28, … and the width at least 1; "
                f"got {self.depth} and {self.width}"
            )
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, *, train: bool, tap: Tap = no_tap) -> Array:
        norm = self.norm(train, epsilon=1e-3)
        x = tap("stem", conv(x.astype(self.dtype), 16, bias=True))
        for stage, stride in enumerate(self.strides):
            features = 16 * self.width * 2**stage
            x = Block(features, stride, norm, projects_raw=stage > 0)(x)
            for _ in range((self.depth - 4) // 6 - 1):
                x = Block(features, 1, norm)(x)
            x = tap(f"stage{stage + 1}", x)
        return self.classify(_activate(norm()(x)), tap)


class Block(nn.Module):
    features: int
    stride: int
    norm: Layer
    projects_raw: bool = False  # TorchSSL computes the first BatchNorm here, and discards it.

    @nn.compact
    def __call__(self, x: Array) -> Array:
        activated = _activate(self.norm()(x))
        entry = x if self.projects_raw else activated
        y = conv(entry, self.features, stride=self.stride, bias=True)
        y = conv(_activate(self.norm()(y)), self.features, bias=True)
        if self.stride > 1 or x.shape[-1] != self.features:
            x = conv(entry, self.features, 1, self.stride, bias=True)
        return x + y


def _activate(x: Array) -> Array:
    return nn.leaky_relu(x, 0.1)
