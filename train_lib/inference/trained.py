"""The model of a finished run."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from randms.train_lib import parallel
from randms.train_lib.config import Settings
from randms.train_lib.data import Split
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.classifier import Classifier, Description, Weights, build_classifier
from randms.train_lib.inference.scorer import Scorer
from randms.train_lib.runs import checkpoints
from randms.train_lib.runs.folder import Run

BATCH_SIZE = 32


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    settings: Settings
    class_names: tuple[str, ...]
    classifier: Classifier
    weights: Weights  # The averaged ones, which `result.json` scores. NumPy arrays.

    def logits(self, images: Split | np.ndarray) -> np.ndarray:
        """Of uint8 images that have the run's preprocessing."""
        return self._scorer(self._on_devices, images, _batch_size(len(images)))

    def describe(self, images: Split | np.ndarray) -> Description:
        return self._scorer.describe(self._on_devices, images, _batch_size(len(images)))

    @functools.cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.classifier)

    @functools.cached_property
    def _on_devices(self) -> Weights:
        return parallel.replicate(self.weights)


def load_trained(workdir: str | Path, *, dtype: str | None = None) -> Trained:
    """Needs neither the run's data, nor its method's code, nor its devices."""
    run = Run(Path(workdir))
    model = run.settings.model.model_copy(update={"dtype": dtype or run.settings.model.dtype})
    about, arrays = run.manifest, final_weights(run)
    classifier = build_classifier(model, about.preprocessing, len(about.class_names))
    weights = checkpoints.unflatten(arrays, classifier.shapes())
    classifier = dataclasses.replace(classifier, temperature=run.result.get("temperature", 1.0))
    return Trained(run.settings, about.class_names, classifier, weights)


def final_weights(run: Run) -> checkpoints.Arrays:
    """The averaged weights of a run's last step, by their Flax paths."""
    if (steps := run.settings.train.steps) not in run.checkpoints.steps():
        raise UsageError(
            f"The run in {run.folder} has no checkpoint of its last step, {steps}. "
            "Run its train command again to finish it."
        )
    try:
        arrays = run.checkpoints.load(steps).arrays
    except checkpoints.DamagedCheckpoint as error:
        advice = "To rebuild it, delete result.json and run the train command again."
        raise checkpoints.DamagedCheckpoint(f"{error} {advice}") from error
    return {
        path.partition(".")[2]: array
        for wanted in (checkpoints.FIXED, "average.")
        for path, array in arrays.items()
        if path.startswith(wanted)
    }


def _batch_size(count: int) -> int:
    return min(BATCH_SIZE, 2 ** (count - 1).bit_length())  # Few sizes, so few compilations.
