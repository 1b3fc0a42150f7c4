"""From what a user asks for to the settings of a run, in which nothing is left open."""

import functools
import logging
import math
from typing import Any

import numpy as np

from randms.configs import choices
from randms.train_lib import data, scores
from randms.train_lib.config import Changes, Config, Settings, factories, override, resolve
from randms.train_lib.config.overrides import flatten, stated_paths
from randms.train_lib.config.settings import UNJUDGED, with_intervals
from randms.train_lib.config.travelling import drop_for
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest
from randms.train_lib.training import starting
from randms.train_lib.training.orientation import has_no_upright
from randms.train_lib.training.probing import Start
from randms.train_lib.training.trainer import trainer_for

logger = logging.getLogger(__name__)

MOST_JUDGED = 2000  # Images.


def ask(config: Config, changes: Changes | None = None, run: Run | None = None) -> Settings:
    """The settings that `config` and `changes` ask for. It reads no images, and no hub."""
    changes = changes or {}
    fields = flatten(given := override(config, changes))
    if brought := _brought(weights := fields.get("model.weights"), run):
        stated = {path for path in stated_paths(config, changes) if fields.get(path) is not None}
        if "model.name" in stated and fields["model.name"] != brought["model.name"]:
            raise UsageError(
                f"model.weights={weights} holds a {brought['model.name']}, and model.name is "
                f"{fields['model.name']}. Leave the name unset."
            )
        kept = {path: fields[path] if path in stated else v for path, v in brought.items()}
        given = override(config, {**kept, "model.weights": weights, **changes})
    return resolve(given)


def settle(asked: Settings, run: Run | None = None) -> tuple[Manifest, data.Dataset]:
    """Loads the data, and decides what `asked` leaves open. A bound `run`'s decisions stand."""
    settings = matching.with_decisions(asked, run.manifest) if run and run.is_bound else asked
    settings = settings.replace(_from_weights(settings))
    dataset = data.load(**settings.data)
    settings = with_intervals(settings.replace(_from_data(settings, dataset)))
    if settings.augment.turn is None:
        settings = settings.replace({"augment.turn": _may_turn(settings, dataset)})
    before, after = asked.fields(), settings.fields()
    decided = [path for path in settings.deciding() if before[path] != after[path]]
    decided += ["train.steps"] * bool(settings.train.epochs)
    brought = _brought(settings.model.options.get("weights"), run)
    return Manifest.of(settings, dataset, tuple(decided), brought), dataset


def announce(manifest: Manifest) -> None:
    """Says what the run decided, where that is not the usual."""
    augment, decided = manifest.settings.augment, manifest.decided
    if "augment.flip" in decided and not augment.flip:
        logger.info("Leaving out the flip, which would change labels. augment.flip=True keeps it.")
    if "augment.exclude" in decided and augment.exclude:
        ops = ", ".join(augment.exclude)
        logger.info("Leaving out %s, which would change labels. augment.exclude= keeps all.", ops)
    if "augment.turn" in decided and augment.turn:
        logger.info("The images seem to have no upright, so they are turned too (augment.turn).")
    if "train.balance" in decided and manifest.settings.train.balance:
        logger.info("The classes are unequal, so each is drawn equally often (train.balance).")


def _brought(weights: object, run: Run | None) -> dict[str, Any]:
    if run and run.is_bound and run.settings.model.options.get("weights") == weights:
        return run.manifest.brought  # So that it goes on when the earlier run is gone.
    return start.brings() if (start := starting.earlier(weights)) else {}


def _from_weights(settings: Settings) -> dict[str, Any]:
    """A pretrained network's card: its shape, and the statistics that it expects."""
    model = settings.model
    if model.options.get("card", {}) is not None:
        return {}
    try:
        card = factories.find("model", model.name).card(model.options["weights"])  # type: ignore[attr-defined]
    except ValueError as error:
        raise UsageError(f"Cannot load the pretrained weights: {error}.") from error
    values = {"model.card": card}
    for name in ("mean", "std"):
        if settings.data[name] is None:
            is_grey = settings.data["channels"] == 1
            values[f"data.{name}"] = float(np.mean(card[name])) if is_grey else card[name]
    return values


def _from_data(settings: Settings, dataset: data.Dataset) -> dict[str, Any]:
    fields, train, counts = settings.fields(), settings.train, np.bincount(dataset.train.labels)
    steps = _steps(train.epochs, len(dataset.train), train.batch_size) if train.epochs else None
    values = {
        **UNJUDGED,
        "data.fit": dataset.preprocessing.fit,
        "train.balance": scores.are_unequal(counts),
        "objective.drop": drop_for(steps or train.steps),
    }
    is_judged = settings.augment.name != "none" and not data.is_named(settings.data["source"])
    if is_judged and any(fields[path] is None for path in UNJUDGED):
        harmful = _harmful(dataset.train, bool(settings.data["group"]))
        named = [
            c.name for c in (settings.augment, *settings.augment.before, *settings.augment.then)
        ]
        values["augment.flip"] = "flip" not in harmful
        values["augment.exclude"] = [op for op in harmful if op not in ("flip", *named)]
    values = {path: v for path, v in values.items() if fields.get(path, "") is None}
    return values | ({"train.steps": steps} if steps else {})


def _may_turn(settings: Settings, dataset: data.Dataset) -> bool:
    if not settings.train.probe or settings.augment.name == "none":
        return False
    trainer = trainer_for(settings, dataset.preprocessing, dataset.class_names)
    (start := Start(trainer, dataset.train, settings.train.probe)).check()
    return has_no_upright(dataset.train, lambda images: start.describe(images).features)


def _steps(epochs: float | str, images: int, batch_size: int) -> int:
    passes = choices.epochs_for(images) if isinstance(epochs, str) else epochs
    return math.ceil(passes * images / batch_size)


@functools.lru_cache(maxsize=32)
def _harmful(train: data.Split, is_grouped: bool) -> tuple[str, ...]:
    from randms.train_lib.training.label_safety import harmful  # Slow to import.

    some = train.evenly(MOST_JUDGED)
    # A patient's images are not copies, and a few patients may be all that there is.
    return harmful(some.images(), some.labels, some.digests if is_grouped else some.groups)
