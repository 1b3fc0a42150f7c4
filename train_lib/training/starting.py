"""The weights that a run starts from: pretrained ones, or those of a run or an export."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from flax.traverse_util import flatten_dict, unflatten_dict

from randms.train_lib import data
from randms.train_lib.config import Settings, factories, resolve
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import exporting
from randms.train_lib.inference.classifier import Classifier, Weights, build_classifier
from randms.train_lib.inference.trained import final_weights
from randms.train_lib.runs.folder import Identity, Run

logger = logging.getLogger(__name__)

COLLECTIONS = ("params", "batch_stats", "fixed")


class Earlier(NamedTuple):
    """A run or an export."""

    folder: Path
    model: dict[str, Any]
    class_names: Sequence[str]
    preprocessing: data.Preprocessing

    def brings(self) -> dict[str, Any]:
        """The fields that its weights need."""
        *size, channels = self.preprocessing.shape
        model = {f"model.{k}": v for k, v in self.model.items() if k not in ("dtype", "weights")}
        statistics = {f"data.{k}": list(getattr(self.preprocessing, k)) for k in ("mean", "std")}
        return {**model, **statistics, "data.image_size": size, "data.channels": channels}


def earlier(weights: object) -> Earlier | None:
    """What `model.weights` names, if that is a run or an export."""
    if not isinstance(weights, str):
        return None
    folder = Path(weights).expanduser()
    if (run := Run(folder)).is_started:
        model = run.settings.model.model_dump(mode="json")
        return Earlier(folder, model, run.manifest.class_names, run.manifest.preprocessing)
    return Earlier(folder, *found) if (found := exporting.describe(folder)) else None


def earlier_images(settings: Settings, run: Run) -> Identity:
    """Those that the starting weights were trained on, which no score of `run` may count."""
    if run.is_bound:
        return run.earlier()
    start = earlier(settings.model.options.get("weights"))
    if start and Run(start.folder).is_started:
        return Run(start.folder).trained_on()
    if start:
        logger.warning(
            "An export does not say which images it was trained on. If they are among these, the "
            "score will be too high. Give its run's folder, and they are left out of it."
        )
    return {}


def from_origin(settings: Settings) -> Settings:
    """Starting where the first of the earlier runs did, or else where the network usually does."""
    weights, passed = settings.model.options.get("weights"), set()
    while (start := earlier(weights)) and start.folder not in passed:
        passed.add(start.folder)
        weights = start.model.get("weights")
    fields = settings.model_dump()
    del fields["model"]["weights"]
    is_origin = passed and weights and not start
    fields["model"] |= {"weights": weights} if is_origin else {}
    return resolve(fields)


def starting_weights(settings: Settings, classifier: Classifier, names: Sequence[str]) -> Weights:
    """Values for any of the network's variables."""
    weights = settings.model.options.get("weights")
    if start := earlier(weights):
        return _carried_over(start, settings, classifier, names)
    if hasattr(classifier.module, "pretrained"):
        try:
            return classifier.module.pretrained(classifier.shapes())
        except ValueError as error:
            raise UsageError(f"Cannot load the pretrained weights: {error}.") from error
    if weights is not None and not factories.takes("model", settings.model.name, "weights"):
        raise UsageError(
            f"model.weights={weights} is not a run's folder or an export, and "
            f"{settings.model.name} can start from nothing else."
        )
    return {}


def _carried_over(
    start: Earlier, settings: Settings, classifier: Classifier, names: Sequence[str]
) -> Weights:
    run = Run(start.folder)
    arrays = final_weights(run) if run.is_started else exporting.read_weights(start.folder)
    stored = {_place(path.split(".")): array for path, array in arrays.items()}
    shapes = flatten_dict(classifier.shapes())
    if tuple(start.class_names) != tuple(names):
        logger.info("The classes are not those of %s, so the head starts anew.", start.folder)
        wider = build_classifier(settings.model, classifier.preprocessing, len(names) + 1)
        others = flatten_dict(wider.shapes())
        shapes = {path: x for path, x in shapes.items() if x.shape == others[path].shape}

    def find(path: tuple[str, ...], like: jax.ShapeDtypeStruct) -> Any:
        array = stored.get(_place(".".join(path).split(".")))
        if array is None or array.shape != like.shape:
            options = " ".join(f"{k}={v}" for k, v in start.model.items() if k != "card")
            raise UsageError(
                f"{start.folder} has no {'.'.join(path)} of shape {like.shape}. Its network has "
                f"{options}, on images of {start.preprocessing.shape}. Leave those unset."
            )
        return array

    return unflatten_dict({path: find(path, like) for path, like in shapes.items()})


def _place(path: Sequence[str]) -> tuple[str, ...]:
    """Where a variable is in the network, whether or not it learns."""
    return tuple(part for part in path if part not in COLLECTIONS)
