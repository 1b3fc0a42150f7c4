"""A network with its weights, as a function from images to embeddings. It needs no trainer."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

import randms
from randms.models import MODELS
from randms.models.backbone import Pretrained
from randms.train_lib import parallel
from randms.train_lib.classifier import Classifier, Embedding, Weights
from randms.train_lib.data import Split
from randms.train_lib.errors import UsageError
from randms.train_lib.features.cache import cached_rows
from randms.train_lib.features.heads import Head
from randms.train_lib.runs import weight_files

BATCH_SIZE = (
    16  # On each device. Always, so that an embedding does not depend on what else was asked for.
)
COLLECTIONS = ("params", "batch_stats", "fixed")
_CACHED = [x for x in MODELS.values() if isinstance(x, type) and issubclass(x, Pretrained)]


class View(NamedTuple):
    """A way to show images to a network, which depends on each one's pixels alone."""

    name: str  # By which the cache knows it.
    images: Callable[[Split], np.ndarray]


PLAIN = View("plain", Split.images)


@dataclasses.dataclass(frozen=True, eq=False)
class Backbone:
    classifier: Classifier
    weights: Weights  # Before training, some may be missing, such as the head's.
    known_digest: bytes | None = None  # Spares working it out again for another head.
    scored: dict[Split, np.ndarray] = dataclasses.field(default_factory=dict)  # The latest logits.

    def embed(self, split: Split, view: View = PLAIN) -> Embedding:
        """A pretrained network's are computed once, whoever asks. Other networks are cheap."""

        def compute(some: Split) -> Embedding:
            return self.classifier.embed_in_batches(
                self.on_devices,
                lambda rows: view.images(some.take(rows)),
                len(some),
                BATCH_SIZE * jax.device_count(),
            )

        if not self.is_cached:
            return compute(split)
        prefix, head = self.digest + view.name.encode(), self.head
        keys = [hashlib.sha256(prefix + image.tobytes()).digest() for image in split.digests]
        rows = cached_rows(keys, lambda missing: np.hstack(compute(split.take(missing))[1:]))
        features, texture = np.split(rows, [len(head.kernel)], axis=1)
        return Embedding(head(features), features, texture)

    @property
    def is_cached(self) -> bool:
        # A user's own network may be edited. Hosts embed together, and their caches could differ.
        return type(self.classifier.module) in _CACHED and jax.process_count() == 1

    @property
    def head(self) -> Head:
        flat = flatten_dict(self.whole)
        return Head(*(np.asarray(flat[*self.head_path, name]) for name in Head._fields))

    @property
    def head_path(self) -> tuple[str, ...]:
        if not (path := self.classifier.layout.head):
            raise UsageError(
                'To fit a head, the last layer must be a Dense that reads the tap "pooled". Set '
                "train.probe=0 and train.refit=False."
            )
        return "params", *path

    def with_head(self, head: Head) -> "Backbone":
        new = {(*self.head_path, name): x for name, x in head._asdict().items()}
        weights = unflatten_dict(flatten_dict(self.weights) | new)
        return Backbone(self.classifier, weights, self.digest if self.is_cached else None)

    @functools.cached_property
    def whole(self) -> Weights:
        """The weights, with zeros for those that are missing."""
        shapes = flatten_dict(self.classifier.layout.shapes)
        zeros = {path: np.zeros(like.shape, like.dtype) for path, like in shapes.items()}
        return unflatten_dict(zeros | flatten_dict(self.weights))

    @functools.cached_property
    def on_devices(self) -> Weights:
        return parallel.replicate(self.whole)

    @functools.cached_property
    def digest(self) -> bytes:
        """Of all that an embedding depends on, but for the image and its view."""
        if self.known_digest:
            return self.known_digest
        module, flat = self.classifier.module, flatten_dict(self.whole)
        body = {place(path): x for path, x in flat.items() if path[:-1] != self.head_path}
        assert isinstance(module, Pretrained)
        network = type(module).__name__, sorted((module.card or {}).items()), module.dtype
        machine = randms.__version__, jax.__version__, parallel.describe_devices()
        facts = weight_files.sha256(body), network, self.classifier.shape, machine
        return hashlib.sha256(repr(facts).encode()).digest()


def place(path: tuple[str, ...]) -> str:
    """Where a variable is in the network, whether or not it is frozen."""
    return ".".join(part for part in path if part not in COLLECTIONS)
