"""A model: what `fit` gives, and what a finished run holds."""

import collections
import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax.traverse_util import unflatten_dict

from randms.train_lib import parallel
from randms.train_lib.classifier import (
    MEMORY,
    PIXELS,
    READOUT,
    Classifier,
    Embedding,
    Weights,
    build_classifier,
    build_voters,
    standardisation,
)
from randms.train_lib.data import Preprocessing, Split
from randms.train_lib.features import familiar
from randms.train_lib.features.backbone import Backbone
from randms.train_lib.features.heads import Head
from randms.train_lib.runs import checkpoints
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest
from randms.train_lib.runs.weight_files import Arrays
from randms.train_lib.scores import Scored

logger = logging.getLogger(__name__)

READOUTS = (READOUT, MEMORY)
PARTNER = "partner."  # What the names of its stored weights begin with.


class History(NamedTuple):
    """What it took to fit a model, and what that found."""

    steps: int = 0
    images_seen: int = 0  # A forward pass alone is a third of one.
    seconds: float = 0.0
    out_of_fold: Scored | None = None  # The training images' logits, not calibrated.
    calibration: Scored | None = None  # The answers that set the temperature, after it.
    metrics: Mapping[str, float] = {}


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """An ensemble of its `members`, with a temperature."""

    backbone: Backbone  # The network that is tuned, if any is.
    class_names: tuple[str, ...]
    preprocessing: Preprocessing
    voters: tuple[Backbone, ...] = ()  # The same network at other scales, and a frozen partner.
    temperature: float = 1.0
    batch_size: int = 32  # The most images that it scores at once.
    history: History = dataclasses.field(default_factory=History)

    @classmethod
    def of(cls, about: Manifest, arrays: Arrays, temperature: float, **network: Any) -> "Model":
        """From what is stored. `network` replaces some of its settings, such as `dtype`."""
        settings, preprocessing = (
            about.settings.model.model_copy(update=network),
            about.preprocessing,
        )
        first = build_classifier(settings, preprocessing.shape, len(about.class_names))
        classifiers = first, *build_voters(settings, first, len(about.class_names))

        def weights(classifier: Classifier) -> Weights:
            own = arrays if classifier.module is first.module else of_partner(arrays)
            return checkpoints.unflatten(own, stored(classifier.layout.shapes))

        model = cls.build(
            classifiers, [*map(weights, classifiers)], about.class_names, preprocessing
        )
        return dataclasses.replace(model.with_stored_readouts(arrays), temperature=temperature)

    @classmethod
    def build(
        cls,
        classifiers: Sequence[Classifier],
        weights: Sequence[Weights],
        class_names: tuple[str, ...],
        preprocessing: Preprocessing,
    ) -> "Model":

        def backbone(classifier: Classifier, weights: Weights) -> Backbone:
            module: Any = classifier.module
            is_partner = module is not classifiers[0].module
            pixels = module.defaults(module.card) if is_partner else preprocessing
            return Backbone(classifier, weights | standardisation(pixels))

        first, *voters = map(backbone, classifiers, weights)
        return cls(first, class_names, preprocessing, tuple(voters))

    @property
    def classifier(self) -> Classifier:
        return self.backbone.classifier

    @property
    def backbones(self) -> tuple[Backbone, ...]:
        return self.backbone, *self.voters

    @property
    def members(self) -> tuple[Backbone, ...]:
        """The others vote only by readouts, and so not while the first is being tuned."""
        return self.backbones if self.backbone.has_readout else (self.backbone,)

    def is_partner(self, backbone: Backbone) -> bool:
        return backbone.classifier.module is not self.classifier.module

    def with_weights(self, weights: Weights) -> "Model":
        """With these for the network at every scale."""
        first, *voters = (
            each if self.is_partner(each) else Backbone(each.classifier, weights)
            for each in self.backbones
        )
        return dataclasses.replace(self, backbone=first, voters=tuple(voters))

    def with_readouts(self, heads: Sequence[Head | Weights]) -> "Model":
        first, *voters = (b.with_readout(h) for b, h in zip(self.backbones, heads, strict=True))
        return dataclasses.replace(self, backbone=first, voters=tuple(voters))

    def with_stored_readouts(self, arrays: Mapping[str, Any]) -> "Model":
        """Those that `readout_arrays` gave, if `arrays` has any."""
        nested = unflatten_dict({k: x for k, x in arrays.items() if k.startswith(READOUTS)}, ".")
        for kind in filter(lambda kind: f"{kind}0" in nested, READOUTS):
            each = [nested[f"{kind}{i}"] for i in range(len(self.backbones))]
            return self.with_readouts([Head(**x) for x in each] if kind == READOUT else each)
        return self

    def readout_arrays(self) -> Arrays:
        members = enumerate(self.members)
        return checkpoints.flatten(
            {f"{k}{i}": m.weights.get(k) for i, m in members for k in READOUTS}
        )

    def arrays(self, *, whole: bool = True) -> Arrays:
        """The weights, as a run or an export stores them. Unless `whole`, some may be missing."""
        arrays = self.readout_arrays()
        for each in (self.backbone, *filter(self.is_partner, self.voters)):
            flat = checkpoints.flatten(stored(each.whole if whole else each.weights))
            prefix = PARTNER if self.is_partner(each) else ""
            arrays |= {prefix + name: x for name, x in flat.items()}
        return arrays

    def __call__(self, images: Any) -> Any:
        """The logits, as a function that JAX can trace."""
        return self.vote([each.classifier.logits(each.whole, images) for each in self.members])

    def traced(self, images: Any) -> Embedding:
        """Likewise for `embed`."""
        found = [each.classifier.embed(each.whole, images) for each in self.members]
        return found[0]._replace(logits=self.vote([each.logits for each in found]))

    def vote(self, logits: Sequence[Any]) -> Any:
        """Of the first so many `backbones`. Each network has one vote, which its scales share."""
        networks = collections.defaultdict(list)
        for each, x in zip(self.backbones, logits, strict=False):
            networks[self.is_partner(each)].append(x)
        return _mean([*map(_mean, networks.values())]) / self.temperature

    def logits(self, images: Split | np.ndarray, *, cached: bool = True) -> np.ndarray:
        """Of uint8 images that have its preprocessing."""

        def of(member: Backbone) -> np.ndarray:
            program = member.classifier.logits_in_batches
            if not cached or not isinstance(images, Split):
                return self._run(member, program, images)
            if member.is_cached:
                return member.embed(images).logits
            if images not in (latest := member.scored):
                latest.clear()
                latest[images] = self._run(member, program, images)
            return latest[images]

        return self.vote([*map(of, self.members)])

    def embed(self, images: Split | np.ndarray) -> Embedding:
        """The first network's, with the logits of the whole model."""
        found = [
            member.embed(images)
            if isinstance(images, Split)
            else self._run(member, member.classifier.embed_in_batches, images)
            for member in self.members
        ]
        return found[0]._replace(logits=self.vote([each.logits for each in found]))

    def distribution(self, train: Split) -> familiar.Distribution:
        found = self.backbone.embed(some := train.evenly(familiar.MOST_IMAGES))
        return familiar.Distribution.of(found.pooled, found.texture, some.groups)

    def _run(
        self, member: Backbone, program: parallel.InBatches, images: Split | np.ndarray
    ) -> Any:
        read = images.images if isinstance(images, Split) else images.__getitem__
        size = min(self.batch_size, 2 ** (len(images) - 1).bit_length())  # So, few compilations.
        return program(member.on_devices, read, len(images), size)


def load_model(workdir: str | Path, *, so_far: bool = False, **network: Any) -> Model:
    """Needs neither the run's data, nor its method's code, nor its devices.

    With `so_far`, an unfinished run gives the last model that it saved on its way, if it has one.
    """
    run = Run(Path(workdir))
    if so_far and (arrays := run.weights_so_far()):
        logger.warning("The run is unfinished, so this is a first model, and is not calibrated.")
        return Model.of(run.manifest, arrays, run.settings.train.temperature, **network)
    return Model.of(run.manifest, run.weights(), run.result.get("temperature", 1.0), **network)


def _mean(arrays: Sequence[Any]) -> Any:
    return sum(arrays[1:], arrays[0]) / len(arrays) if len(arrays) > 1 else arrays[0]


def of_partner(arrays: Arrays) -> Arrays:
    return {name.removeprefix(PARTNER): x for name, x in arrays.items() if name.startswith(PARTNER)}


def stored(weights: Weights) -> Weights:
    """The network's own."""
    return {name: x for name, x in weights.items() if name not in (PIXELS, *READOUTS)}
