"""From a config to the settings of a run. A later source of a value wins over an earlier one:

1. `configs/default.py`, and the defaults of the factories that are named.
2. The config.
3. The backbone: its family's recipe, and then its own card or the run that it comes from.
4. The data.
5. The user, on the command line or in a config of their own.

`ask` applies all that needs no images and no hub, and leaves None where those have a say. So a
sweep can list its runs at once. `resolve` fills each None, from a stored run if there is one.
"""

import dataclasses
import functools
import logging
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from randms.configs import choices
from randms.models.backbone import Pretrained
from randms.train_lib import data, scores
from randms.train_lib.config import Changes, Config, Request, Settings, factories, override
from randms.train_lib.config.dependent import drop_for, rates_for
from randms.train_lib.config.overrides import flatten, stated_values
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.hyperparameters import FeatureStatistics
from randms.train_lib.fitting.initial_weights import earlier, initial_model
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest
from randms.train_lib.training.programs import SHARED, Programs

logger = logging.getLogger(__name__)

MOST_CHECKED = 2000  # Images, for ops that would change a label.
RARE = 200  # Images of a class.
FEW_EPOCHS = 12  # With fewer, the head lags behind the features: by 3 points on CIFAR-100.

Values = dict[str, Any]  # By dotted path.


def ask(config: Config, changes: Changes | None = None, run: Run | None = None) -> Request:
    stated = stated_values(config, changes := changes or {})
    if needed := _from_earlier(weights := stated.get("model.weights"), run):
        if stated.get("model.name", needed["model.name"]) != needed["model.name"]:
            raise UsageError(
                f"model.weights={weights} holds a {needed['model.name']}, and model.name is "
                f"{stated['model.name']}. Leave the name unset."
            )
        kept = {path: stated.get(path, value) for path, value in needed.items()}
        changes = {**kept, "model.weights": weights, **changes}
    return Request.of(flatten(override(config, changes)))


def resolve(
    request: Request,
    run: Run | None = None,
    *,
    programs: Programs = SHARED,
    listings: Mapping[str, data.Listing] | None = None,
) -> tuple[Settings, data.Dataset]:
    """Loads the data, and refuses what cannot train on it. `listings` are as for `data.load`."""
    stored = run if run and run.is_bound else None
    if stored:
        request = matching.with_decisions(request, stored.manifest)
    if not stored or stored.settings.model.name != request.model.name:
        request = request.replace(_unset(request, _from_backbone(request)))
    dataset = data.load(**request.data, listings=listings)
    dataset = data.after(dataset, stored.earlier() if stored else _earlier_images(request))
    settings = Settings.of(request.fields() | _from_data(request, dataset, programs))
    _check(settings, dataset, needs_pool=bool(programs.trainer(settings, dataset).recipe.guesser))
    return settings, dataset


def manifest_of(
    request: Request, settings: Settings, dataset: data.Dataset, programs: Programs = SHARED
) -> Manifest:
    asked = request.fields()
    decided = [p for p in {*settings.deciding(), "train.steps"} if asked.get(p, "") is None]
    decided = sorted(path for path in decided if settings.fields()[path] is not None)
    has_own_code = any(":" in choice.name for _, choice in settings.choices())
    return dataclasses.replace(
        Manifest.of(settings, dataset),
        decided=tuple(decided),
        brought=_from_earlier(settings.model.options.get("weights"), None),
        program=programs.trainer(settings, dataset).digest if has_own_code else None,
    )


def announce(manifest: Manifest) -> None:
    """Says what the run decided, where that is not the usual."""
    augment, train, decided = manifest.settings.augment, manifest.settings.train, manifest.decided
    if "augment.flip" in decided and not augment.flip:
        logger.info("Leaving out the flip, which would change labels. augment.flip=True keeps it.")
    if "augment.exclude" in decided and augment.exclude:
        ops = ", ".join(augment.exclude)
        logger.info("Leaving out %s, which would change labels. augment.exclude= keeps all.", ops)
    if "augment.turn" in decided and augment.turn:
        logger.info("The images seem to have no upright, so they are turned too (augment.turn).")
    if "train.learning_rate" in decided:
        logger.info(
            "For these images: %d steps, at a rate of %g.", train.steps, train.learning_rate
        )
    if "train.balance" in decided and train.balance:
        logger.info("The classes are unequal, so each is drawn equally often (train.balance).")


def _from_earlier(weights: object, run: Run | None) -> Values:
    if run and run.is_bound and run.settings.model.options.get("weights") == weights:
        return run.manifest.brought  # So that it goes on when the earlier run is gone.
    return start.needs() if (start := earlier(weights)) else {}


def _from_backbone(request: Request) -> Values:
    network, options = factories.find("model", request.model.name), request.model.options
    if not (isinstance(network, type) and issubclass(network, Pretrained)):
        return {}
    if earlier(options["weights"]):
        return {}
    try:
        card = options["card"] or network.read_card(options["weights"])
    except ValueError as error:
        raise UsageError(f"Cannot load the pretrained weights: {error}.") from error
    size, mean, std, own = network.defaults(card)
    if request.data["channels"] == 1:
        mean, std = [float(np.mean(mean))], [float(np.mean(std))]
    pixels = {"image_size": size, "mean": mean, "std": std}
    return flatten({"data": pixels, "model": {**own, "card": card}})


def _from_data(request: Request, dataset: data.Dataset, programs: Programs) -> Values:
    """A value for each field that is still unset. Only those that are wanted are worked out."""
    fields, train, count = request.fields(), request.train, len(dataset.train)
    statistics = FeatureStatistics(
        dataset.train, lambda: initial_model(request, dataset, programs).backbone
    )
    has_features, is_augmented = bool(train.probe), request.augment.name != "none"

    def rate() -> float:
        usual, _ = rates_for(fields, train.optimizer)
        factor = choices.rate_factor(statistics.variety()) if has_features else 1
        return float(f"{usual * factor:.2g}")

    def epochs() -> float:
        if train.epochs != "auto":
            return train.epochs or 0
        factor = round(choices.length_factor(statistics.variety()), 1) if has_features else 1
        return choices.epochs_for(count) * factor

    def class_prior() -> list[float]:
        """A rare class is memorised even if it is drawn as often, so it must also win by a margin.

        That is measured from scratch and with no pool. Past some size a class needs none.
        """
        if not is_unequal or has_features or dataset.unlabelled:
            return []
        shares = np.sqrt(counts.clip(1, RARE)) if train.balance is not False else counts.clip(1)
        return [float(f"{share:.2g}") for share in shares / shares.sum()]

    def harmful() -> tuple[str, ...]:
        is_own = is_augmented and not data.is_named(request.data["source"])
        return _harmful(dataset.train) if is_own else ()

    counts = np.bincount(dataset.train.labels, minlength=len(dataset.class_names))
    is_unequal = scores.are_unequal(counts)
    steps = train.steps or math.ceil(epochs() * count / train.batch_size)
    named = [choice.name for section, choice in request.choices() if section == "augment"]
    rules = {
        "data.fit": lambda: dataset.preprocessing.fit,
        "augment.flip": lambda: "flip" not in harmful(),
        "augment.exclude": lambda: [op for op in harmful() if op not in ("flip", *named)],
        "augment.probability": lambda: choices.ops_probability(
            statistics.margin() if has_features else 0
        ),
        "augment.turn": lambda: (
            has_features and is_augmented and statistics.is_rotation_invariant()
        ),
        "objective.drop": lambda: drop_for(steps),
        "train.steps": lambda: steps,
        "train.learning_rate": rate,
        "objective.class_prior": class_prior,
        "train.balance": lambda: is_unequal,
        "train.refit": lambda: steps * train.batch_size < FEW_EPOCHS * count,
        "train.log_every": lambda: int(np.clip(steps // 50, 1, 1000)),
        "train.eval_every": lambda: max(steps // 10, 1),
        "train.checkpoint_every": lambda: int(np.clip(steps // 10, 1, 5000)),
    }
    return {path: rule() for path, rule in _unset(request, rules).items()}


def _unset(request: Request, values: Values) -> Values:
    fields = request.fields()
    return {path: value for path, value in values.items() if fields.get(path, "") is None}


@functools.lru_cache(maxsize=32)
def _harmful(train: data.Split) -> tuple[str, ...]:
    from randms.train_lib.fitting.label_safety import harmful  # Slow to import.

    some = train.evenly(MOST_CHECKED)
    return harmful(some.images(), some.labels, some.copies)


def _earlier_images(request: Request) -> data.Identity:
    """Those that the initial weights were trained on, which no score may count."""
    start = earlier(request.model.options.get("weights"))
    if start and Run(start.folder).is_started:
        return Run(start.folder).trained_on()
    if start:
        logger.warning(
            "An export does not say which images it was trained on. If they are among these, the "
            "score will be too high. Give its run's folder, and they are left out of it."
        )
    return {}


def _check(settings: Settings, dataset: data.Dataset, *, needs_pool: bool) -> None:
    """Refuses data that no stage would use, and stages that lack their data."""
    name, pool, train = settings.objective.name, settings.data["unlabelled"], settings.train
    if "tune" not in train.stages and not ("probe" in train.stages and train.probe):
        raise UsageError("train.stages needs tune, or probe with a train.probe of 1 or more.")
    if dataset.folds and "cross_validate" not in train.stages:
        raise UsageError("data.folds needs cross_validate in train.stages.")
    if dataset.folds > (groups := len(np.unique(dataset.train.groups))):
        raise UsageError(
            f"data.folds={dataset.folds}, but there are only {groups} groups of images."
        )
    if needs_pool and not (pool and "tune" in train.stages):
        raise UsageError(
            f"objective.name={name} needs unlabelled images, and the stage tune. Set "
            "data.unlabelled to a folder, another source, or spare."
        )
    is_pretrained = train.probe or settings.model.options.get("weights")
    if pool and not needs_pool and not (is_pretrained and "propagate" in train.stages):
        raise UsageError(
            f"No step of objective.name={name} would use data.unlabelled={pool}. Use "
            "--config=semi, --config=finetune, or objective.name=freematch or fixmatch."
        )
