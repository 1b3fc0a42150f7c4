"""The model that fitting starts from: pretrained weights, those of a run or an export, or none."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from flax.traverse_util import flatten_dict, unflatten_dict

from randms.models.layers import HasWeights
from randms.train_lib import data
from randms.train_lib.classifier import (
    Classifier,
    Weights,
    build_classifier,
)
from randms.train_lib.config import Request, Settings, factories
from randms.train_lib.errors import UsageError
from randms.train_lib.features.backbone import BATCH_SIZE, place
from randms.train_lib.inference import exporting
from randms.train_lib.inference.model import Model, of_partner, stored
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.weight_files import Arrays
from randms.train_lib.training.programs import SHARED, Programs

logger = logging.getLogger(__name__)

_NOT_CARRIED = ("dtype", "weights", "partner", "partner_card")


class Earlier(NamedTuple):
    """A run or an export."""

    folder: Path
    model: dict[str, Any]
    class_names: Sequence[str]
    preprocessing: data.Preprocessing

    def needs(self) -> dict[str, Any]:
        """The fields that go with its weights."""
        *size, channels = self.preprocessing.shape
        model = {f"model.{k}": v for k, v in self.model.items() if k not in _NOT_CARRIED}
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


def from_origin(settings: Settings) -> Settings:
    """Starting where the first of the earlier runs did, or else where the network usually does."""
    weights, passed = settings.model.options.get("weights"), set()
    while (start := earlier(weights)) and start.folder not in passed:
        passed.add(start.folder)
        weights = start.model.get("weights")
    fields = {path: x for path, x in settings.fields().items() if path != "model.weights"}
    is_origin = passed and weights and not start
    return Settings.of(fields | {"model.weights": weights} if is_origin else fields)


def initial_model(
    settings: Request,
    dataset: data.Dataset,
    programs: Programs = SHARED,
    kept: Arrays | None = None,
) -> Model:
    """Its weights may be any part of the network's. `kept` ones take the place of their source."""
    first, names = programs.classifier(settings, dataset), dataset.class_names

    def load(classifier: Classifier) -> Weights:
        shapes, is_partner = stored(classifier.layout.shapes), classifier.module is not first.module
        if kept is None:
            return (
                _pretrained(classifier, shapes)
                if is_partner
                else _load(settings, first, shapes, names)
            )
        own = of_partner(kept) if is_partner else kept
        paths = {path: ".".join(path) for path in flatten_dict(shapes)}
        return unflatten_dict({path: own[name] for path, name in paths.items() if name in own})

    weights, voters = load(first), programs.voters(settings, dataset)
    if (settings.train.probe or "readout" in (settings.train.stages or ())) and not (
        weights and first.layout.head
    ):
        raise UsageError(
            "A head on frozen features needs starting weights, and a network whose last layer is a "
            'Dense that reads its tap "pooled". Set train.probe=0, and leave readout out of '
            "train.stages."
        )
    others = [weights if voter.module is first.module else load(voter) for voter in voters]
    model = Model.build([first, *voters], [weights, *others], names, dataset.preprocessing)
    size = settings.train.batch_size // settings.train.accumulate
    return dataclasses.replace(model, batch_size=max(size, BATCH_SIZE * jax.device_count()))


@contextlib.contextmanager
def loading_pretrained() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"Cannot load the pretrained weights: {error}.") from error


def _pretrained(classifier: Classifier, shapes: Weights) -> Weights:
    assert isinstance(classifier.module, HasWeights)
    with loading_pretrained():
        return classifier.module.pretrained(shapes)


def _load(
    settings: Request, classifier: Classifier, shapes: Weights, names: Sequence[str]
) -> Weights:
    weights = settings.model.options.get("weights")
    if start := earlier(weights):
        if tuple(start.class_names) == tuple(names):
            return _carried_over(start, flatten_dict(shapes))
        logger.info("The classes are not those of %s, so the head starts anew.", start.folder)
        wider = build_classifier(settings.model, classifier.shape, len(names) + 1)
        others, flat = flatten_dict(wider.layout.shapes), flatten_dict(shapes)
        return _carried_over(start, {p: x for p, x in flat.items() if x.shape == others[p].shape})
    if isinstance(classifier.module, HasWeights):
        return _pretrained(classifier, shapes)
    if weights is not None and not factories.takes("model", settings.model.name, "weights"):
        raise UsageError(
            f"model.weights={weights} is not a run's folder or an export, and "
            f"{settings.model.name} can start from nothing else."
        )
    return {}


def _carried_over(start: Earlier, shapes: dict[tuple[str, ...], Any]) -> Weights:
    run = Run(start.folder)
    arrays = run.weights() if run.is_started else exporting.read_weights(start.folder)
    stored = {place(tuple(name.split("."))): array for name, array in arrays.items()}
    for path, like in shapes.items():
        if place(path) not in stored or stored[place(path)].shape != like.shape:
            options = " ".join(f"{k}={v}" for k, v in start.model.items() if "card" not in k)
            raise UsageError(
                f"{start.folder} has no {'.'.join(path)} of shape {like.shape}. Its network has "
                f"{options}, on images of {start.preprocessing.shape}. Leave those unset."
            )
    return unflatten_dict({path: stored[place(path)] for path in shapes})
