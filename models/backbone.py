"""The interface of a pretrained network: a card, pinned weights, and defaults of its own."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from flax.core import FrozenDict

from randms.models import hub

Card = Mapping[str, Any]
"""Plain values that a run stores: what the architecture needs, and the weights' "revision"."""


class Defaults(NamedTuple):
    """What suits one set of weights, unless the user asks for something else."""

    image_size: int | Sequence[int]
    mean: Sequence[float]  # Of pixels in [0, 1].
    std: Sequence[float]
    options: Mapping[str, Any]  # The network's own.
    sizes: int = 1  # How many it works well at: that one, twice that one, and so on.


class Pretrained:
    """Mixed into a Flax module that has the fields `weights`, `card` and `dtype`.

    Its last layer is a Dense that reads the tap "pooled". Given a card,
    a module is built without opening its weights.
    """

    weights: str
    card: Card | None

    @classmethod
    def read_card(cls, weights: str) -> dict[str, Any]:
        revision = hub.revision(weights)
        return {**cls.read_architecture(hub.at_revision(weights, revision)), "revision": revision}

    @classmethod
    def read_architecture(cls, source: str) -> dict[str, Any]:
        """The rest of the card. A `ValueError` refuses weights of another kind."""
        raise NotImplementedError

    @staticmethod
    def defaults(card: Card) -> Defaults:
        raise NotImplementedError

    def pretrained(self, shapes: Mapping[str, Any]) -> dict[str, Any]:
        """The stored value of each of these variables but the head's."""
        raise NotImplementedError

    def reads_text(self) -> bool:
        return False

    def embed_text(self, texts: Sequence[str]) -> np.ndarray:
        """If it `reads_text`: rows whose products with a "pooled" of unit length are logits."""
        raise NotImplementedError

    def source(self) -> str:
        """The weights, at the card's revision."""
        revision = (self.card or {}).get("revision")
        return hub.at_revision(self.weights, revision) if revision else self.weights


def hashable(card: Card) -> Card:
    """A module's fields must be."""
    return FrozenDict({name: tuple(x) if isinstance(x, list) else x for name, x in card.items()})
