"""ResNet-18 for small images: a 3×3 stem and no max-pool."""

import flax.linen as nn
from jax import Array

from randms.models.layers import Layer, Network, Tap, conv, no_tap

STAGES = {"stage1": (64, 1), "stage2": (128, 2), "stage3": (256, 2), "stage4": (512, 2)}


class ResNet18(Network):
    """The CIFAR ResNet-18 (arXiv 1512.03385), which WeMix used."""

    stem_stride: int = 1

    @nn.compact
    def __call__(self, x: Array, *, train: bool, tap: Tap = no_tap) -> Array:
        norm = self.norm(train)
        x = conv(x.astype(self.dtype), 64, stride=self.stem_stride)
        x = nn.relu(tap("stem", norm()(x)))
        for site, (features, stride) in STAGES.items():
            x = Block(features, stride, norm)(x)
            x = tap(site, Block(features, 1, norm)(x))
        return self.classify(x, tap)


class PreActResNet18(Network):
    """PuzzleMix's pre-activation ResNet-18 (arXiv 1603.05027), with no final BatchNorm."""

    stem_stride: int = 1

    @nn.compact
    def __call__(self, x: Array, *, train: bool, tap: Tap = no_tap) -> Array:
        norm = self.norm(train)
        x = tap("stem", conv(x.astype(self.dtype), 64, stride=self.stem_stride))
        for site, (features, stride) in STAGES.items():
            x = PreActBlock(features, stride, norm)(x)
            x = tap(site, PreActBlock(features, 1, norm)(x))
        return self.classify(x, tap)


class Block(nn.Module):
    features: int
    stride: int
    norm: Layer

    @nn.compact
    def __call__(self, x: Array) -> Array:
        y = nn.relu(self.norm()(conv(x, self.features, stride=self.stride)))
        y = self.norm()(conv(y, self.features))
        if self.stride > 1:
            x = self.norm()(conv(x, self.features, 1, self.stride))
        return nn.relu(x + y)


class PreActBlock(nn.Module):
    features: int
    stride: int
    norm: Layer

    @nn.compact
    def __call__(self, x: Array) -> Array:
        activated = nn.relu(self.norm()(x))
        y = conv(activated, self.features, stride=self.stride)
        y = conv(nn.relu(self.norm()(y)), self.features)
        if self.stride > 1:
            x = conv(activated, self.features, 1, self.stride)
        return x + y
