"""A vision transformer that starts from stored weights, and takes its shape from them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import numpy as np
from flax import traverse_util

from randms.models import hub, siglip_text, vit_layouts
from randms.models.backbone import Card, Defaults, Pretrained, hashable
from randms.models.layers import HEAD, SMALL_HEAD
from randms.models.vit import Architecture, Transformer


class PretrainedViT(Transformer, Pretrained):
    """DINOv2, SigLIP, Google's ViT or one of timm's, from a Hugging Face repository or a folder."""

    weights: str = "facebook/dinov2-small"
    # The last so many, or else half. With all of them, the embeddings learn too.
    trained_blocks: int | None = None
    card: Card | None = None

    def __post_init__(self) -> None:
        card = self.card or self.read_card(self.weights)
        object.__setattr__(self, "card", hashable(card))
        if self.trained_blocks is None:
            object.__setattr__(self, "trained_blocks", card["depth"] // 2)
        elif not 0 <= self.trained_blocks <= card["depth"]:
            raise ValueError(
                f"trained_blocks must be from 0 to {card['depth']}; got {self.trained_blocks}"
            )
        super().__post_init__()

    @classmethod
    def read_architecture(cls, source: str) -> dict[str, Any]:
        return vit_layouts.read_architecture(source)

    @staticmethod
    def defaults(card: Card) -> Defaults:
        options = {"trained_blocks": card["depth"] // 2}
        size = card.get("image_size", 112)
        is_flexible = isinstance(size, int)  # Otherwise it has seen only that height and width.
        return Defaults(size, card["mean"], card["std"], options, sizes=2 if is_flexible else 1)

    @nn.nowrap
    def architecture(self, *size: int) -> Architecture:
        assert self.card is not None
        names = self.card.keys() & {field.name for field in dataclasses.fields(Architecture)}
        return Architecture(**{name: self.card[name] for name in names})

    @nn.nowrap
    def reads_text(self) -> bool:
        is_siglip = self.architecture().pool == "attention"
        return is_siglip and hub.has(self.source(), siglip_text.TOKENIZER)

    @nn.nowrap
    def embed_text(self, texts: Sequence[str]) -> np.ndarray:
        return siglip_text.embed_text(self.source(), texts)

    @nn.nowrap
    def learns(self, part: str) -> bool:
        """The last norm learns with the last block, and the embeddings with the first."""
        depth = max(1, min(self.depth_of((part,)), self.architecture().depth))
        return depth <= (self.trained_blocks or 0)

    @nn.nowrap
    def head_init(self) -> nn.initializers.Initializer:
        return SMALL_HEAD

    @nn.nowrap
    def pretrained(self, shapes: Mapping[str, Any]) -> dict[str, Any]:
        stored, variables = vit_layouts.read_arrays(self.source(), self.architecture()), {}
        for path, like in traverse_util.flatten_dict(shapes).items():
            name = ".".join(part for part in path if part not in ("params", "fixed"))
            if path[1] == HEAD:
                continue
            array = stored.pop(name, None)
            if array is None or array.shape != like.shape:
                raise ValueError(f"{self.weights} is for another network: its {name} does not fit")
            variables[path] = array.astype(like.dtype)
        if stored:
            raise ValueError(f"{self.weights} is for another network: it also has {min(stored)}")
        return traverse_util.unflatten_dict(variables)
