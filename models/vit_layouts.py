"""Reads a ViT as transformers or timm stores it: its configuration, and its arrays by our names."""

import dataclasses
import logging
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from randms.models import hub
from randms.models.vit import Architecture

logger = logging.getLogger(__name__)

_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}

# timm's files do not say how many heads there are, nor what a block of another family computes.
_TIMM_HEADS = {"tiny": 3, "small": 6, "medium": 8, "base": 12, "large": 16, "huge": 16}
_TIMM_NAME = rf"(?:vit|deit3?)_({'|'.join(_TIMM_HEADS)})_patch\d+(?:_reg\d+)?_(?:\d+|dinov2)"
_TIMM_ARGUMENTS = {"img_size", "patch_size", "embed_dim", "depth", "num_heads", "mlp_ratio"}
_TIMM_ARGUMENTS |= {"global_pool", "in_chans", "num_classes"}  # It saves these with every model.

# Our name of a layer or array, and its names in DINOv2, Google's ViT, SigLIP and timm.
_OUTSIDE_BLOCKS = {
    "patches.projection": r"embeddings\.patch_embeddings\.projection|patch_embed\.proj"
    r"|embeddings\.patch_embedding",
    "class_token": r"(embeddings\.)?cls_token",
    "registers": r"embeddings\.register_tokens|reg_token",
    "positions": r"embeddings\.position_embeddings?|pos_embed",
    "pool.norm": r"(post_)?layernorm|norm|fc_norm|final_layer_norm",
    "pool.probe": r"head\.probe",
    "pool.qkv": r"head\.attention\.in_proj",
    "pool.projection": r"head\.attention\.out_proj",
    "pool.norm2": r"head\.layernorm",
    "pool.up": r"head\.mlp\.fc1",
    "pool.down": r"head\.mlp\.fc2",
}
_IN_A_BLOCK = {
    "norm1": r"(layer_)?norm1|layernorm_before",
    "query": r"attention\.attention\.query|self_attn\.q_proj",
    "key": r"attention\.attention\.key|self_attn\.k_proj",
    "value": r"attention\.attention\.value|self_attn\.v_proj",
    "qkv": r"attn\.qkv",
    "projection": r"attention\.output\.dense|attn\.proj|self_attn\.out_proj",
    "scale1": r"layer_scale1\.lambda1|ls1\.gamma",
    "norm2": r"(layer_)?norm2|layernorm_after",
    "up": r"mlp\.fc1|intermediate\.dense",
    "down": r"mlp\.fc2|output\.dense",
    "scale2": r"layer_scale2\.lambda1|ls2\.gamma",
}
_UNUSED = r"(classifier|head|pooler\.dense)\.(weight|bias)|embeddings\.mask_token"
_NOT_FOR_IMAGES = r"text_model\.|logit_"
_POOLS = {"vit": "token", "dinov2": "both", "dinov2_with_registers": "both", "siglip": "attention"}
_SIGLIP = {"num_attention_heads": 12, "layer_norm_eps": 1e-6, "image_size": 224}  # Its defaults.


def read_architecture(weights: str) -> dict[str, Any]:
    """The fields of the `Architecture`, and the "image_size", "mean" and "std" that suit it."""
    config = hub.load_json(weights, "config.json")
    try:
        read = _timm_config if "architecture" in config else _transformers_config
        told, size, mean, std = read(weights, config)
        stored = {k: v for k, v in hub.load_shapes(weights).items() if _is_for_images(k)}
        shapes = renamed(weights, stored)
        width, channels, patch, _ = shapes["patches.projection.kernel"]
        if channels != 3:
            raise ValueError(f"{weights} is for images of {channels} channels, and not RGB")
        vit = Architecture(
            width=width,
            depth=sum(re.fullmatch(r"block\d+\.up\.kernel", name) is not None for name in shapes),
            hidden=shapes["block0.up.kernel"][0],
            patch=patch,
            grid=(size[0] // patch, size[1] // patch),
            registers=shapes.get("registers", (1, 0))[1],
            layer_scale="block0.scale1" in shapes,
            norm_after_pool="fc_norm.weight" in stored,
            **told,
        )
        if shapes["positions"][-2] - math.prod(vit.grid) not in (0, 1, vit.tokens):
            raise ValueError(f"{weights} has positions for another size than its config's, {size}")
    except KeyError as error:
        raise ValueError(f"{weights} is no ViT that we can load: it lacks {error}") from None
    if width % vit.heads:
        raise ValueError(f"{weights} has {vit.heads} heads, which do not divide its width, {width}")
    # DINOv2 was also trained on small crops, and keeps most of its accuracy on 8 × 8 patches. The
    # others saw one size only.
    is_dinov2 = "dinov2" in (config.get("architecture") or config["model_type"])
    pixels = {"image_size": 8 * patch if is_dinov2 else size, "mean": mean, "std": std}
    return dataclasses.asdict(vit) | {"grid": list(vit.grid), **pixels}


def read_arrays(weights: str, vit: Architecture) -> dict[str, np.ndarray]:
    """The parameters of a `Transformer` but the head's, by their paths joined with dots."""
    arrays = transformer_arrays(weights, hub.load_safetensors(weights, _is_for_images))
    try:
        positions, kernel = arrays.pop("positions"), arrays["patches.projection.kernel"]
        if vit.pool == "attention":
            arrays["pool.probe"] = arrays["pool.probe"][0]
            for leaf in ("kernel", "bias"):
                parts = np.split(arrays.pop(f"pool.qkv.{leaf}"), [vit.width], -1)
                arrays[f"pool.query.{leaf}"], arrays[f"pool.kv.{leaf}"] = parts
        else:
            leading = [arrays.pop("class_token")[0], *arrays.pop("registers", ())]
            arrays["tokens.leading"] = np.concatenate(leading)
    except KeyError as error:
        raise ValueError(f"{weights} is for another network: it lacks {error}") from None
    arrays["patches.projection.kernel"] = kernel.transpose(1, 0, 2, 3).reshape(-1, vit.width)

    # The positions of the leading tokens are never resized, so they are added once and for all.
    of_leading, of_patches = np.split(positions.reshape(-1, vit.width), [-math.prod(vit.grid)])
    arrays["tokens.positions"] = of_patches.reshape(1, *vit.grid, -1)
    if len(of_leading):
        arrays["tokens.leading"][: len(of_leading)] += of_leading
    return arrays


def transformer_arrays(weights: str, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """By our names, in float32, with kernels transposed, and queries, keys and values joined."""
    arrays = {k: x.astype(np.float32, copy=False) for k, x in renamed(weights, stored).items()}
    for name in [name for name in arrays if ".query." in name]:
        parts = [arrays.pop(name.replace("query", part), ()) for part in ("query", "key", "value")]
        arrays[name.replace("query", "qkv")] = np.concatenate(parts)
    return {name: array.T if name.endswith("kernel") else array for name, array in arrays.items()}


Config = tuple[dict[str, Any], list[int], list[float], list[float]]
"""The architecture's fields that no array shows, the image's size, and the pixels' mean and std."""


def _transformers_config(weights: str, config: Mapping[str, Any]) -> Config:
    family = config["model_type"]
    if family not in _POOLS:
        raise ValueError(f"{weights} is a {family} model, and not a ViT, DINOv2 or SigLIP")
    if is_siglip := family == "siglip":
        config = _SIGLIP | config.get("vision_config", {})
    activation = "gelu_pytorch_tanh" if is_siglip else "gelu"
    for option, plain in {
        "hidden_act": activation,
        "use_swiglu_ffn": False,
        "qkv_bias": True,
    }.items():
        if config.get(option, plain) != plain:
            raise ValueError(f"{weights} has {option}={config[option]}; we support only {plain}")
    told = {
        "heads": config["num_attention_heads"],
        "epsilon": config["layer_norm_eps"],
        "antialias": family == "dinov2_with_registers",
        "pool": _POOLS[family],
        "tanh_gelu": is_siglip,
    }
    pixels = _IMAGENET if "dinov2" in family else _HALVES
    if not hub.has(weights, file := "preprocessor_config.json"):
        logger.warning("%s has no %s, so we take %s's usual %s.", weights, file, family, pixels)
    else:
        pixels = pixels | hub.load_json(weights, file)
    if not pixels.get("do_normalize", True):
        pixels = {"image_mean": [0.0] * 3, "image_std": [1.0] * 3}
    mean, std = (np.broadcast_to(pixels[x], 3).tolist() for x in ("image_mean", "image_std"))
    return told, np.broadcast_to(config["image_size"], 2).tolist(), mean, std


def _timm_config(weights: str, config: Mapping[str, Any]) -> Config:
    if not (name := re.fullmatch(_TIMM_NAME, config["architecture"])):
        raise ValueError(
            f"{weights} is timm's {config['architecture']}, and not a plain ViT, DeiT or DINOv2"
        )
    arguments, pixels = config.get("model_args", {}), config["pretrained_cfg"]
    if others := arguments.keys() - _TIMM_ARGUMENTS:
        raise ValueError(f"{weights} sets {min(others)} in model_args, which we do not support")
    pool = arguments.get("global_pool") or config.get("global_pool", "token")
    if pool not in ("token", "avg"):
        raise ValueError(f"{weights} has global_pool={pool!r}; we support 'token' and 'avg'")
    told = {
        "heads": arguments.get("num_heads", _TIMM_HEADS[name[1]]),
        "antialias": True,
        "pool": "mean" if pool == "avg" else "token",
    }
    size = np.broadcast_to(arguments.get("img_size", pixels["input_size"][1:]), 2).tolist()
    return told, size, pixels["mean"], pixels["std"]


def _is_for_images(name: str) -> bool:
    return not re.match(_NOT_FOR_IMAGES, name)


def renamed(weights: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for theirs, value in stored.items():
        name = re.sub(r"^(vit|dinov2|dinov2_with_registers|vision_model|text_model)\.", "", theirs)
        if re.fullmatch(_UNUSED, name):
            continue
        parts = re.fullmatch(
            r"(?:(?:encoder\.layers?|blocks)\.(\d+)\.)?(.*?)(?:[._](weight|bias))?", name
        )
        assert parts is not None
        block, layer, leaf = parts.groups("")
        names = _IN_A_BLOCK if block else _OUTSIDE_BLOCKS
        ours = next((ours for ours, forms in names.items() if re.fullmatch(forms, layer)), None)
        if ours is None:
            raise ValueError(f"{weights} has a part that our ViT lacks: {theirs}")
        if leaf == "weight":
            leaf = "scale" if "norm" in ours else "" if ours == "positions" else "kernel"
        leaf = leaf and f".{leaf}"
        found[f"block{block}.{ours}{leaf}" if block else ours + leaf] = value
    return found
