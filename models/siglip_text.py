"""SigLIP's text tower (arXiv 2303.15343, 2502.14786), which embeds a phrase beside the images."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import unflatten_dict

from randms.models import hub, vit_layouts
from randms.models.vit import Architecture, Block

TOKENIZER = "tokenizer.json"
_TABLE = "text_model.embeddings.token_embedding.weight"  # Half the file. Few rows are needed.
_HEAD = "text_model.head."


def embed_text(source: str, texts: Sequence[str]) -> np.ndarray:
    """A row for each, whose product with an image's unit embedding is SigLIP's logit for the pair.

    The bias that all pairs share is left out.
    """
    stored = hub.load_safetensors(source, lambda x: x != _TABLE and "vision_model" not in x)
    scale, _ = np.exp(stored.pop("logit_scale")), stored.pop("logit_bias")
    kernel, bias = stored.pop(f"{_HEAD}weight").T, stored.pop(f"{_HEAD}bias")
    arrays = vit_layouts.transformer_arrays(source, stored)
    positions, weights = arrays.pop("positions"), jax.device_put(unflatten_dict(arrays, "."))
    config = hub.load_json(source, "config.json").get("text_config", {})
    shape = Architecture(
        width=positions.shape[1],
        depth=len(weights) - 1,
        heads=config.get("num_attention_heads", 12),
        hidden=len(arrays["block0.up.bias"]),
        patch=1,
        grid=(1, len(positions)),
        epsilon=config.get("layer_norm_eps", 1e-6),
        tanh_gelu=True,
    )
    block = jax.jit(lambda params, x: Block(shape).apply({"params": params}, x, None))

    def tower(tokens: Sequence[int]) -> Any:
        x = (hub.load_rows(source, _TABLE, tokens) + positions)[None]
        for i in range(shape.depth):
            x = block(weights[f"block{i}"], x)
        return nn.LayerNorm(shape.epsilon).apply({"params": weights["pool"]["norm"]}, x[:, -1])

    rows = np.vstack([*map(tower, _tokens(source, texts, len(positions)))]) @ kernel + bias
    return (scale * rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def _tokens(source: str, texts: Sequence[str], length: int) -> list[list[int]]:
    """Padded, since the tower has no mask and reads the last position. A long one is cut."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(hub.path_of(source, TOKENIZER)))
    # transformers still holds its users to the interface before version 1.
    encoder = tokenizer if tokenizers.__version__.startswith("0.") else tokenizer.compile()
    encoded = ([*encoder.encode(text.lower()).ids] for text in texts)
    return [
        [*ids[: length - 1], ids[-1]] if len(ids) >= length else ids + [0] * (length - len(ids))
        for ids in encoded
    ]
