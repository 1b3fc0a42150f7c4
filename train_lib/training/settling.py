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
from randms.train_lib.config.travelling import drop_for, rates_for
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest
from randms.train_lib.training import starting
from randms.train_lib.training.judging import Judge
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
    has_length = bool(run and run.is_bound and "train.steps" in run.manifest.decided)
    settings = settings.replace(_from_features(settings, dataset, has_length))
    settings = with_intervals(settings.replace(_from_data(settings, dataset)))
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
    if "train.learning_rate" in decided:
        train = manifest.settings.train
        logger.info(
            "For these images: %d steps, at a rate of %g.", train.steps, train.learning_rate
        )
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
    fields, counts = settings.fields(), np.bincount(dataset.train.labels)
    values = {
        **UNJUDGED,
        "data.fit": dataset.preprocessing.fit,
        "train.balance": scores.are_unequal(counts),
        "objective.drop": drop_for(settings.train.steps),
    }
    is_judged = settings.augment.name != "none" and not data.is_named(settings.data["source"])
    if is_judged and any(fields[path] is None for path in UNJUDGED):
        harmful = _harmful(dataset.train, bool(settings.data["group"]))
        named = [
            c.name for c in (settings.augment, *settings.augment.before, *settings.augment.then)
        ]
        values["augment.flip"] = "flip" not in harmful
        values["augment.exclude"] = [op for op in harmful if op not in ("flip", *named)]
    return {path: v for path, v in values.items() if fields.get(path, "") is None}


def _from_features(settings: Settings, dataset: data.Dataset, has_length: bool) -> dict[str, Any]:
    """The rate, the length, the ops and the turns. With no probe there are no features to go by."""
    train, values, count = settings.train, {}, len(dataset.train)
    rate, _ = rates_for(settings.fields(), train.optimizer)
    judge = _judge(settings, dataset) if train.probe else None
    if train.learning_rate is None:
        rate *= choices.rate_factor(judge.variety()) if judge else 1
        values["train.learning_rate"] = float(f"{rate:.2g}")
    if train.epochs and not has_length:
        passes = choices.epochs_for(count) if isinstance(train.epochs, str) else train.epochs
        if judge and train.epochs == "auto":
            passes *= round(choices.length_factor(judge.variety()), 1)
        values["train.steps"] = math.ceil(passes * count / train.batch_size)
    if settings.augment.options.get("probability", "") is None:
        values["augment.probability"] = choices.ops_probability(judge.lead() if judge else 0)
    if settings.augment.turn is None:
        is_judged = settings.augment.name != "none"
        values["augment.turn"] = bool(judge and is_judged and judge.has_no_upright())
    return values


def _judge(settings: Settings, dataset: data.Dataset) -> Judge:
    @functools.cache
    def start() -> Start:
        # Only the network is wanted, so whatever is still open may be anything.
        fields = settings.fields()
        paths = ("train.learning_rate", "augment.probability", "objective.drop")
        complete = settings.replace({path: 1.0 for path in paths if fields.get(path, "") is None})
        trainer = trainer_for(complete, dataset.preprocessing, dataset.class_names)
        (found := Start(trainer, dataset.train, settings.train.probe)).check()
        return found

    return Judge(dataset.train, lambda images: start().describe(images).features)


@functools.lru_cache(maxsize=32)
def _harmful(train: data.Split, is_grouped: bool) -> tuple[str, ...]:
    from randms.train_lib.training.label_safety import harmful  # Slow to import.

    some = train.evenly(MOST_JUDGED)
    # A patient's images are not copies, and a few patients may be all that there is.
    return harmful(some.images(), some.labels, some.digests if is_grouped else some.groups)
