"""Flax Linen networks, which know nothing of augmentation. `layers` states their interface."""

import functools
import re
from collections.abc import Callable

import flax.linen as nn

from randms.models.pretrained import PretrainedResNet18, PretrainedResNet50
from randms.models.pretrained_vit import PretrainedViT
from randms.models.resnet import PreActResNet18, ResNet18
from randms.models.small_cnn import SmallCNN
from randms.models.vit import ViTSmall, ViTTiny
from randms.models.wavelet_cnn import WaveletCNN, WaveletFan
from randms.models.wide_resnet import WideResNet

Factory = Callable[..., nn.Module]

# D and K stand for a depth and a width.
MODELS: dict[str, Factory] = {
    "wavelet_cnn": WaveletCNN,
    "wavelet_fan": WaveletFan,
    "small_cnn": SmallCNN,
    "resnet18": ResNet18,
    "preact_resnet18": PreActResNet18,
    "wrn_D_K": WideResNet,
    "wrn_var_D_K": functools.partial(WideResNet, strides=(2, 2, 2, 2)),
    "vit_tiny": ViTTiny,
    "vit_small": ViTSmall,
    "pretrained_resnet18": PretrainedResNet18,
    "pretrained_resnet50": PretrainedResNet50,
    "pretrained_vit": PretrainedViT,
}


def find(name: str) -> Factory | None:
    """The factory of a name such as "resnet18" or "wrn_28_10". It takes `num_classes`."""
    if sized := re.fullmatch(r"(wrn|wrn_var)_(\d+)_(\d+)", name):
        family, depth, width = sized.groups()
        return functools.partial(MODELS[f"{family}_D_K"], depth=int(depth), width=int(width))
    return None if name.endswith("_D_K") else MODELS.get(name)
