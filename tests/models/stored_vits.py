"""Writes tiny ViTs with seeded weights, as transformers and timm store them."""

import json
import zlib

import numpy as np
import safetensors.numpy

WIDTH, DEPTH, HEADS, PATCH, SIDE = 8, 3, 2, 4, 20
PATCHES = (SIDE // PATCH) ** 2
PIXELS = {"mean": [0.4, 0.5, 0.6], "std": [0.1, 0.2, 0.3]}


def wave(height, width):
    y, x, c = np.mgrid[:height, :width, :3]
    return np.sin(0.11 * (c + 1) * x + 0.007 * y * y + c).astype(np.float32)[None]


def layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def block(norms, attention, mlp, scales=()):
    layers = [layer(name, WIDTH) for name in norms]
    layers += [layer(name, 3 * WIDTH if "qkv" in name else WIDTH, WIDTH) for name in attention]
    layers += [layer(mlp[0], 4 * WIDTH, WIDTH), layer(mlp[1], WIDTH, 4 * WIDTH)]
    return {k: v for one in layers for k, v in one.items()} | dict.fromkeys(scales, (WIDTH,))


def repeated(prefix, shapes):
    return {f"{prefix}.{i}.{name}": shape for i in range(DEPTH) for name, shape in shapes.items()}


def transformers(family):
    config = {
        "model_type": family,
        "hidden_size": WIDTH,
        "intermediate_size": 4 * WIDTH,
        "num_hidden_layers": DEPTH,
        "num_attention_heads": HEADS,
        "patch_size": PATCH,
        "image_size": SIDE,
        "layer_norm_eps": 0.01,
    }
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + PATCHES, WIDTH),
        **layer("embeddings.patch_embeddings.projection", WIDTH, 3, PATCH, PATCH),
        **layer("layernorm", WIDTH),
    }
    attention = [f"attention.attention.{name}" for name in ("query", "key", "value")]
    attention.append("attention.output.dense")
    if family == "vit":
        norms, mlp = ["layernorm_before", "layernorm_after"], ["intermediate.dense", "output.dense"]
        shapes |= repeated("encoder.layer", block(norms, attention, mlp))
        return config, {f"vit.{k}": v for k, v in shapes.items()} | layer("classifier", 2, WIDTH)
    if family == "dinov2_with_registers":
        config["num_register_tokens"] = 2
        shapes["embeddings.register_tokens"] = (1, 2, WIDTH)
    scales = ["layer_scale1.lambda1", "layer_scale2.lambda1"]
    one = block(["norm1", "norm2"], attention, ["mlp.fc1", "mlp.fc2"], scales)
    return config, shapes | repeated("encoder.layer", one) | {"embeddings.mask_token": (1, WIDTH)}


def timm(name, tokens, positions, pool="token", scales=("ls1.gamma", "ls2.gamma")):
    sizes = {"embed_dim": WIDTH, "depth": DEPTH, "num_heads": HEADS}
    config = {
        "architecture": name,
        "global_pool": pool,
        "model_args": sizes | {"patch_size": PATCH, "img_size": SIDE},
        "pretrained_cfg": PIXELS | {"input_size": [3, SIDE, SIDE]},
    }
    one = block(["norm1", "norm2"], ["attn.qkv", "attn.proj"], ["mlp.fc1", "mlp.fc2"], scales)
    return config, {
        **{name: (1, count, WIDTH) for name, count in tokens.items()},
        "pos_embed": (1, positions, WIDTH),
        **layer("patch_embed.proj", WIDTH, 3, PATCH, PATCH),
        **repeated("blocks", one),
        **layer("fc_norm" if pool == "avg" else "norm", WIDTH),
    }


LAYOUTS = {
    "google": transformers("vit"),
    "dinov2": transformers("dinov2"),
    "registers": transformers("dinov2_with_registers"),
    "timm": timm("vit_tiny_patch16_224", {"cls_token": 1}, 1 + PATCHES, scales=()),
    "timm_registers": timm(
        "vit_small_patch14_reg4_dinov2", {"cls_token": 1, "reg_token": 4}, PATCHES
    ),
    "timm_mean": timm("deit3_small_patch16_224", {"cls_token": 1}, PATCHES, pool="avg"),
}


def write(folder, layout, *, config=None, shapes=None, dtype=np.float32):
    """`config` and `shapes` replace or add to the layout's own."""
    own_config, own_shapes = LAYOUTS[layout]
    arrays = {
        name: np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.5, shape).astype(dtype)
        for name, shape in (own_shapes | (shapes or {})).items()
    }
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(own_config | (config or {})))
    if not layout.startswith("timm"):
        pixels = {f"image_{name}": value for name, value in PIXELS.items()}
        (folder / "preprocessor_config.json").write_text(json.dumps(pixels))
    return str(folder)
