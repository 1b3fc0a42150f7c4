"""A model: what `fit` gives, and what a finished run holds."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from randms.train_lib import parallel
from randms.train_lib.classifier import (
    PIXELS,
    Classifier,
    Embedding,
    Weights,
    build_classifier,
    standardisation,
)
from randms.train_lib.data import Preprocessing, Split
from randms.train_lib.features import familiar
from randms.train_lib.features.backbone import Backbone
from randms.train_lib.runs import checkpoints
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest
from randms.train_lib.runs.weight_files import Arrays


class History(NamedTuple):
    """What it took to fit a model, and what that found."""

    steps: int = 0
    images_seen: int = 0  # A forward pass alone is a third of one.
    seconds: float = 0.0
    out_of_fold: np.ndarray | None = None  # Logits of the training images, not calibrated.
    metrics: Mapping[str, float] = {}


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    backbone: Backbone
    class_names: tuple[str, ...]
    preprocessing: Preprocessing
    temperature: float = 1.0  # What its logits are divided by.
    batch_size: int = 32  # The most images that it scores at once.
    history: History = dataclasses.field(default_factory=History)

    @classmethod
    def of(cls, about: Manifest, arrays: Arrays, temperature: float, **network: Any) -> "Model":
        """From what is stored. `network` replaces some of its settings, such as `dtype`."""
        settings, preprocessing = about.settings.model, about.preprocessing
        classifier = build_classifier(
            settings.model_copy(update=network), preprocessing.shape, len(about.class_names)
        )
        weights = checkpoints.unflatten(arrays, _stored(classifier.layout.shapes))
        backbone = Backbone(classifier, weights | standardisation(preprocessing))
        return cls(backbone, about.class_names, preprocessing, temperature)

    @property
    def classifier(self) -> Classifier:
        return self.backbone.classifier

    def arrays(self) -> Arrays:
        """The weights, as a run or an export stores them."""
        return checkpoints.flatten(_stored(self.backbone.whole))

    def given(self) -> Arrays:
        """Likewise, without those that are missing before training."""
        return checkpoints.flatten(_stored(self.backbone.weights))

    def __call__(self, images: Any) -> Any:
        """The logits, as a function that JAX can trace."""
        return self.classifier.logits(self.backbone.whole, images) / self.temperature

    def logits(self, images: Split | np.ndarray, *, cached: bool = True) -> np.ndarray:
        """Of uint8 images that have its preprocessing."""
        if not cached or not isinstance(images, Split):
            return self._run(self.classifier.logits_in_batches, images) / self.temperature
        if self.backbone.is_cached:
            return self.embed(images).logits
        if images not in (latest := self.backbone.scored):
            latest.clear()
            latest[images] = self._run(self.classifier.logits_in_batches, images)
        return latest[images] / self.temperature

    def embed(self, images: Split | np.ndarray) -> Embedding:
        if isinstance(images, Split):
            found = self.backbone.embed(images)
        else:
            found = self._run(self.classifier.embed_in_batches, images)
        return found._replace(logits=found.logits / self.temperature)

    def distribution(self, train: Split) -> familiar.Distribution:
        some = train.evenly(familiar.MOST_IMAGES)
        return familiar.Distribution.of(self.embed(some).texture, some.groups)

    def _run(self, program: parallel.InBatches, images: Split | np.ndarray) -> Any:
        read = images.images if isinstance(images, Split) else images.__getitem__
        size = min(self.batch_size, 2 ** (len(images) - 1).bit_length())  # So, few compilations.
        return program(self.backbone.on_devices, read, len(images), size)


def load_model(workdir: str | Path, **network: Any) -> Model:
    """Needs neither the run's data, nor its method's code, nor its devices."""
    run = Run(Path(workdir))
    return Model.of(run.manifest, run.weights(), run.result.get("temperature", 1.0), **network)


def _stored(weights: Weights) -> Weights:
    return {name: collection for name, collection in weights.items() if name != PIXELS}
