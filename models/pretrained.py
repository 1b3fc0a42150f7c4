"""The ImageNet ResNets (arXiv 1512.03385), which start from weights in timm's layout."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from flax import traverse_util
from jax import Array

from randms.models import hub
from randms.models.backbone import Card, Defaults, Pretrained, hashable
from randms.models.layers import HEAD, SMALL_HEAD, Layer, Network, Tap, apply_fixed, conv, no_tap

_TIMM_LEAVES = {
    "kernel": "weight",
    "scale": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "var": "running_var",
}


class PretrainedResNet18(Network, Pretrained):
    """ResNet-18 with ImageNet weights, from a Hugging Face repository or a folder."""

    weights: str = "timm/resnet18.a1_in1k"
    trained_stages: int = 1  # The last so many of the four. The others, and the stem, stay fixed.
    card: Card | None = None

    timm_name: ClassVar[str] = "resnet18"
    blocks: ClassVar[tuple[int, ...]] = (2, 2, 2, 2)
    bottleneck: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not 0 <= self.trained_stages <= 4:
            raise ValueError(f"trained_stages must be from 0 to 4; got {self.trained_stages}")
        object.__setattr__(self, "card", self.card and hashable(self.card))
        super().__post_init__()

    @classmethod
    def read_architecture(cls, source: str) -> dict[str, Any]:
        """Some of timm's variants have the same arrays, and compute something else with them."""
        config = hub.load_json(source, "config.json") if hub.has(source, "config.json") else {}
        if (name := config.get("architecture", cls.timm_name)) != cls.timm_name:
            raise ValueError(f"{source} is timm's {name}, and not a plain {cls.timm_name}")
        usual = {"global_pool", "in_chans", "num_classes", "drop_rate", "drop_path_rate"}
        if others := config.get("model_args", {}).keys() - usual:
            raise ValueError(f"{source} sets {min(others)} in model_args, which we do not support")
        return {k: v for k, v in config.get("pretrained_cfg", {}).items() if k in ("mean", "std")}

    @staticmethod
    def defaults(card: Card) -> Defaults:
        pixels = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), **card}
        return Defaults(160, pixels["mean"], pixels["std"], options={})

    @nn.compact
    def __call__(self, x: Array, *, train: bool, tap: Tap = no_tap) -> Array:
        x = jnp.broadcast_to(x.astype(self.dtype), (*x.shape[:3], 3))
        x = nn.relu(tap("stem", self._unit("conv1", x, 64, 7, 2, train=train, fixed=True)))
        x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])
        for stage, blocks in enumerate(self.blocks, 1):
            unit = functools.partial(
                self._unit, train=train, fixed=stage <= 4 - self.trained_stages
            )
            for block in range(blocks):
                stride = 2 if stage > 1 and block == 0 else 1
                x = self._block(unit, f"layer{stage}.{block}", x, 32 * 2**stage, stride)
            x = tap(f"stage{stage}", x)
        pooled = tap("pooled", x.mean((1, 2), dtype=jnp.float32))
        return nn.Dense(self.num_classes, kernel_init=SMALL_HEAD, name=HEAD)(pooled)

    @nn.nowrap
    def depth_of(self, path: tuple[str, ...]) -> int:
        """0 for the head, 1 for the last residual block, and so on to the stem."""
        if not path[0].startswith("layer"):
            return 0 if path[0] == HEAD else sum(self.blocks) + 1
        stage, block = map(int, path[0].removeprefix("layer").split(".")[:2])
        return sum(self.blocks[stage - 1 :]) - block

    @nn.nowrap
    def pretrained(self, shapes: Mapping[str, Any]) -> dict[str, Any]:
        stored, variables = hub.load_safetensors(self.source()), {}
        for path, like in traverse_util.flatten_dict(shapes).items():
            _, name, *_, leaf = path
            if name == HEAD:
                continue
            if leaf != "kernel":
                name = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            key = f"{name}.{_TIMM_LEAVES[leaf]}"
            array = stored.pop(key, None)
            if array is not None and array.ndim == 4:
                array = array.transpose(2, 3, 1, 0)
            if array is None or array.shape != like.shape:
                raise ValueError(f"{self.weights} is for another network: its {key} does not fit")
            variables[path] = array.astype(like.dtype)
        if spare := [k for k in stored if k.startswith("layer") and "num_batches" not in k]:
            raise ValueError(f"{self.weights} is for another network: it also has {min(spare)}")
        return traverse_util.unflatten_dict(variables)

    @nn.nowrap
    def _block(self, unit: Any, name: str, x: Array, width: int, stride: int) -> Array:
        if self.bottleneck:
            layers = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        else:
            layers = [(width, 3, stride), (width, 3, 1)]
        y = x
        for i, layer in enumerate(layers, 1):
            y = unit(f"{name}.conv{i}", nn.relu(y) if i > 1 else y, *layer)
        if y.shape[-1] != x.shape[-1]:
            x = unit(f"{name}.downsample.0", x, y.shape[-1], 1, stride)
        return nn.relu(x + y)

    @nn.nowrap
    def _unit(self, name: str, x: Array, *layer: int, train: bool, fixed: bool) -> Array:
        if fixed:
            return apply_fixed(self, name, ConvNorm(layer, self.norm(train=False), parent=None), x)
        return ConvNorm(layer, self.norm(train), name=name)(x)


class PretrainedResNet50(PretrainedResNet18):
    """ResNet-50 with ImageNet weights, from a Hugging Face repository or a folder."""

    weights: str = "timm/resnet50.a1_in1k"

    timm_name: ClassVar[str] = "resnet50"
    blocks: ClassVar[tuple[int, ...]] = (3, 4, 6, 3)
    bottleneck: ClassVar[bool] = True


class ConvNorm(nn.Module):
    layer: tuple[int, ...]  # Features, size, stride.
    norm: Layer

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return self.norm()(conv(x, *self.layer))
