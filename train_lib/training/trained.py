"""The model of a finished run."""

import dataclasses
from pathlib import Path

import jax

from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import checkpoints, manifest
from randms.train_lib.training.build import build_classifier
from randms.train_lib.training.classifier import Classifier, Weights


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    settings: Settings
    class_names: tuple[str, ...]
    classifier: Classifier
    weights: Weights  # The averaged ones, which `result.json` scores. NumPy arrays.


def load_trained(workdir: str | Path) -> Trained:
    """Needs neither the run's data, nor its method's code, nor its devices."""
    run = manifest.read(Path(workdir))
    store, steps = checkpoints.Checkpoints(Path(workdir, "checkpoints")), run.settings.train.steps
    if steps not in store.steps():
        raise UsageError(
            f"The run in {workdir} has no checkpoint of its last step, {steps}. "
            "Run its train command again to finish it."
        )
    try:
        arrays = store.load(steps).arrays
    except checkpoints.DamagedCheckpoint as error:
        advice = "To rebuild it, delete result.json and run the train command again."
        raise checkpoints.DamagedCheckpoint(f"{error} {advice}") from error
    classifier = build_classifier(run.settings.model, run.preprocessing, len(run.class_names))
    like = {"average": jax.eval_shape(classifier.init, jax.random.key(0))}
    weights = checkpoints.unflatten(arrays, like)["average"]
    return Trained(run.settings, run.class_names, classifier, weights)
