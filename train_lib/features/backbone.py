"""A network with its weights, as a function from images to embeddings. It needs no trainer."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

import randms
from randms.models import MODELS
from randms.models.backbone import Pretrained
from randms.train_lib import parallel
from randms.train_lib.classifier import MEMORY, READOUT, Classifier, Embedding, Weights
from randms.train_lib.data import Split
from randms.train_lib.errors import UsageError
from randms.train_lib.features.cache import cached_rows
from randms.train_lib.features.heads import Head
from randms.train_lib.runs import weight_files

# On each device. Always, so that an embedding does not depend on what else was asked for.
BATCH_SIZE = 8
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
        prefix, layout = self.digest + view.name.encode(), self.classifier.layout
        keys = [hashlib.sha256(prefix + image.tobytes()).digest() for image in split.digests]
        rows = cached_rows(keys, lambda missing: np.hstack(compute(split.take(missing))[2:]))
        features, texture = np.split(rows, [sum(layout.blocks)], axis=1)
        pooled = features[:, : layout.pooled]
        logits = self.readout(features) if self.readout else self.head(pooled)
        return Embedding(logits, pooled, features, texture)

    def patches(self, split: Split) -> np.ndarray:
        program, size = parallel.InBatches(self.classifier.patches), BATCH_SIZE * jax.device_count()
        return program(self.on_devices, split.images, len(split), size)

    @functools.cached_property
    def reads_text(self) -> bool:
        return isinstance(module := self.classifier.module, Pretrained) and module.reads_text()

    def text_head(self, texts: Sequence[str]) -> Head | None:
        """On `features`: each text's logit, times the length of `pooled`, if it `reads_text`."""
        if not self.reads_text:
            return None
        module: Any = self.classifier.module
        prefix = f"{module.card['revision']} text "
        keys = [hashlib.sha256((prefix + text).encode(errors="replace")).digest() for text in texts]
        rows = cached_rows(keys, lambda missing: module.embed_text([texts[i] for i in missing]))
        others = sum(self.classifier.layout.blocks) - rows.shape[1]
        return Head(np.pad(rows.T, [(0, others), (0, 0)]), np.zeros(len(texts), np.float32))

    @property
    def is_cached(self) -> bool:
        # A user's own network may be edited. Hosts embed together, and their caches could differ.
        is_ours = type(self.classifier.module) in _CACHED and MEMORY not in self.weights
        return is_ours and jax.process_count() == 1

    @property
    def has_readout(self) -> bool:
        """Of either kind."""
        return READOUT in self.weights or MEMORY in self.weights

    @property
    def readout(self) -> Head | None:
        return Head(**self.weights[READOUT]) if READOUT in self.weights else None

    @property
    def head(self) -> Head:
        """The network's own last layer."""
        flat = flatten_dict(self.whole)
        return Head(*(np.asarray(flat[*self.head_path, name]) for name in Head._fields))

    @property
    def head_path(self) -> tuple[str, ...]:
        if not (path := self.classifier.layout.head):
            raise UsageError(
                'To fit a head, the last layer must be a Dense that reads the tap "pooled". Set '
                "train.stages=tune,cross_validate,calibrate."
            )
        return "params", *path

    def with_head(self, head: Head) -> "Backbone":
        new = {(*self.head_path, name): x for name, x in head._asdict().items()}
        return self._with(unflatten_dict(flatten_dict(self.with_readout(None).weights) | new))

    def with_readout(self, readout: Head | Weights | None) -> "Backbone":
        """A linear one, or else a memory of patches."""
        others = {name: x for name, x in self.weights.items() if name not in (READOUT, MEMORY)}
        if isinstance(readout, Head):
            return self._with(others | {READOUT: readout._asdict()})
        return self._with(others | {MEMORY: readout} if readout else others)

    def _with(self, weights: Weights) -> "Backbone":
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
        heads = self.head_path, (READOUT,)
        body = {place(path): x for path, x in flat.items() if path[:-1] not in heads}
        assert isinstance(module, Pretrained)
        network = type(module).__name__, sorted((module.card or {}).items()), module.dtype
        sizes = self.classifier.shape, self.classifier.size, self.classifier.layout.blocks
        machine = randms.__version__, jax.__version__, parallel.describe_devices()
        facts = weight_files.sha256(body), network, sizes, machine
        return hashlib.sha256(repr(facts).encode()).digest()


def prompt(name: str) -> str:
    """SigLIP's own template, with a name such as `sea_lake` or `SeaLake` in plain words."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_+", " ", name)
    return f"this is a photo of {words}."


def place(path: tuple[str, ...]) -> str:
    """Where a variable is in the network, whether or not it is frozen."""
    return ".".join(part for part in path if part not in COLLECTIONS)
