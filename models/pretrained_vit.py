"""A vision transformer that starts from stored weights, and takes its shape from them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from flax import traverse_util
from flax.core import FrozenDict

from randms.models import vit_layouts
from randms.models.layers import SMALL_HEAD
from randms.models.vit import Architecture, Transformer


class PretrainedViT(Transformer):
    """DINOv2, Google's ViT or one of timm's, from a Hugging Face repository or a folder.

    `PretrainedViT.card(weights)` reads the architecture, and the pixels' "mean" and "std". Given
    that card, only `pretrained` opens the weights.
    """

    weights: str = "facebook/dinov2-small"
    trained_blocks: int = 6  # The last so many. With all of them, the embeddings learn too.
    card: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        card = self.card or vit_layouts.read_card(self.weights)
        hashable = {name: tuple(x) if isinstance(x, list) else x for name, x in card.items()}
        object.__setattr__(self, "card", FrozenDict(hashable))
        if not 0 <= self.trained_blocks <= card["depth"]:
            raise ValueError(
                f"trained_blocks must be from 0 to {card['depth']}; got {self.trained_blocks}"
            )
        super().__post_init__()

    @nn.nowrap
    def architecture(self, *size: int) -> Architecture:
        assert self.card is not None
        return Architecture(**{f.name: self.card[f.name] for f in dataclasses.fields(Architecture)})

    @nn.nowrap
    def learns(self, part: str) -> bool:
        """The last norm learns with the last block, and the embeddings with the first."""
        return max(1, min(self.depth_of((part,)), self.architecture().depth)) <= self.trained_blocks

    @nn.nowrap
    def head_init(self) -> nn.initializers.Initializer:
        return SMALL_HEAD

    @nn.nowrap
    def pretrained(self, shapes: Mapping[str, Any]) -> dict[str, Any]:
        """The stored value of each of these variables but the head's."""
        stored, variables = vit_layouts.read_arrays(self.weights, self.architecture()), {}
        for path, like in traverse_util.flatten_dict(shapes).items():
            name = ".".join(part for part in path if part not in ("params", "fixed"))
            if name.startswith("head."):
                continue
            array = stored.pop(name, None)
            if array is None or array.shape != like.shape:
                raise ValueError(f"{self.weights} is for another network: its {name} does not fit")
            variables[path] = array.astype(like.dtype)
        if stored:
            raise ValueError(f"{self.weights} is for another network: it also has {min(stored)}")
        return traverse_util.unflatten_dict(variables)


# Set here, so that the field's default stays None. An instance's own card hides it.
PretrainedViT.card = staticmethod(vit_layouts.read_card)  # type: ignore[assignment]
