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
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from randms.configs import choices
from randms.models.backbone import Pretrained
from randms.models.pretrained_vit import PretrainedViT
from randms.train_lib import data, scores
from randms.train_lib.config import Changes, Config, Request, Settings, factories, override
from randms.train_lib.config.dependent import drop_for, rates_for
from randms.train_lib.config.overrides import flatten, stated_values
from randms.train_lib.errors import UsageError
from randms.train_lib.features.backbone import Backbone
from randms.train_lib.fitting.hyperparameters import variety, why_not_tune
from randms.train_lib.fitting.initial_weights import earlier, initial_model, loading_pretrained
from randms.train_lib.fitting.teacher import check_student, inherited, teacher_run
from randms.train_lib.inference import exporting
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.manifest import Manifest
from randms.train_lib.training.programs import SHARED, Programs

logger = logging.getLogger(__name__)

MOST_CHECKED = 2000  # Images, for ops that would change a label.
RARE = 200  # Images of a class.

Values = dict[str, Any]  # By dotted path.


def ask(config: Config, changes: Changes | None = None, run: Run | None = None) -> Request:
    """A config with `changes` such as `{"train.steps": 100}`, checked. It reads no images."""
    stated = stated_values(config, changes := changes or {})
    if needed := _from_earlier(weights := stated.get("model.weights"), run):
        if stated.get("model.name", needed["model.name"]) != needed["model.name"]:
            raise UsageError(
                f"model.weights={weights} holds a {needed['model.name']}, and model.name is "
                f"{stated['model.name']}. Leave the name unset."
            )
        kept = {path: stated.get(path, value) for path, value in needed.items()}
        changes = {**kept, "model.weights": weights, **changes}
    fields = flatten(override(config, changes))
    if (teacher := fields["train.teacher"]) is not None:
        own = inherited(found := teacher_run(teacher), has_own_source="data.source" in stated)
        own = {path: x for path, x in own.items() if path not in stated}
        changes = {**own, **changes, "train.teacher": str(found.folder.absolute())}
        fields = flatten(override(config, changes))
    if isinstance(listed := fields.get("data.train_list"), str) and listed:
        fields["data.train_list"] = str(Path(listed).expanduser().absolute())
    return Request.of(fields)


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
        request = with_backbone(request)
    dataset = data.load(**request.data, listings=listings)
    seen = stored.earlier() if stored else _earlier_images(request)
    dataset = data.after(dataset, seen, needs_folds=not request.train.teacher)
    settings = Settings.of(request.fields() | _from_data(request, dataset, programs))
    _check(settings, dataset, needs_pool=bool(programs.trainer(settings, dataset).recipe.guesser))
    return settings, dataset


def with_backbone(request: Request) -> Request:
    return request.replace(_unset(request, _from_backbone(request)))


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
    if "train.balance" in decided and train.balance and "tune" in train.stages:
        logger.info("The classes are unequal, so each is drawn equally often (train.balance).")


def _from_earlier(weights: object, run: Run | None) -> Values:
    if run and run.is_bound and run.settings.model.options.get("weights") == weights:
        return run.manifest.brought  # So that it goes on when the earlier run is gone.
    return start.needs() if (start := earlier(weights)) else {}


def _from_backbone(request: Request) -> Values:
    network, options = factories.find("model", request.model.name), request.model.options
    values: Values = {"model.scales": (1.0,)}
    if (partner := request.model.partner) and not request.model.partner_card:
        values["model.partner_card"] = _card(PretrainedViT, partner)
    if not (isinstance(network, type) and issubclass(network, Pretrained)):
        return values
    if earlier(options["weights"]):
        return values
    card = options["card"] or _card(network, options["weights"])
    size, mean, std, own, sizes = network.defaults(card)
    scales = request.model.scales or [0.5**halvings for halvings in reversed(range(sizes))]
    if request.data["channels"] == 1:
        mean, std = [float(np.mean(mean))], [float(np.mean(std))]
    size = np.round(np.divide(size, scales[0])).astype(int).tolist()
    pixels = {"image_size": size, "mean": mean, "std": std}
    return values | flatten({"data": pixels, "model": {**own, "card": card, "scales": scales}})


def _card(network: type[Pretrained], weights: str) -> dict[str, Any]:
    with loading_pretrained():
        return network.read_card(weights)


def _stages(dataset: data.Dataset, backbone: Callable[[], Backbone]) -> tuple[str, ...]:
    if dataset.is_one_class:
        return choices.FROZEN
    if reason := why_not_tune(backbone(), dataset.train):
        logger.info("The network stays frozen, since %s. Set train.epochs to tune it.", reason)
    return choices.FROZEN if reason else choices.TUNED


def _from_data(request: Request, dataset: data.Dataset, programs: Programs) -> Values:
    """A value for each field that is still unset. Only those that are wanted are worked out."""
    fields, train, count = request.fields(), request.train, len(dataset.train)
    if train.teacher and dataset.unlabelled:
        count += min(len(dataset.unlabelled), choices.MOST_TAUGHT) + train.teacher_views

    @functools.cache
    def backbone() -> Backbone:
        return initial_model(request.replace({"model.partner": None}), dataset, programs).backbone

    stages = _stages(dataset, backbone) if train.stages is None else train.stages
    has_features = bool(train.probe)
    is_augmented = request.augment.name != "none" and "tune" in stages

    def factor(rule: Callable[[float], float]) -> float:
        return rule(variety(backbone(), dataset.train)) if has_features and "tune" in stages else 1

    def epochs() -> float:
        if train.epochs == "auto":
            return choices.epochs_for(count) * factor(choices.length_factor)
        return train.epochs or 0

    def learning_rate() -> float:
        return float(f"{rates_for(fields, train.optimizer)[0] * factor(choices.rate_factor):.2g}")

    def class_prior() -> list[float]:
        """A rare class is memorised even if it is drawn as often, so it must also win by a margin.

        That is measured from scratch and with no pool. Past some size a class needs none.
        """
        if not is_unequal or has_features or dataset.unlabelled:
            return []
        shares = np.sqrt(counts.clip(1, RARE)) if train.balance is not False else counts.clip(1)
        return [float(f"{share:.2g}") for share in shares / shares.sum()]

    def pseudolabels_start() -> float:
        """At 1 the pool is left to `propagate`. FreeMatch lost on our one set of two classes."""
        return 0.0 if "tune" in stages and len(dataset.class_names) > 2 else 1.0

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
        "objective.drop": lambda: drop_for(steps),
        "objective.start": pseudolabels_start,
        "train.steps": lambda: steps,
        "train.stages": lambda: stages,
        "train.learning_rate": learning_rate,
        "objective.class_prior": class_prior,
        "train.balance": lambda: is_unequal,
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
    """Those that the initial weights or the teacher were trained on, which no score may count."""
    start = earlier(request.model.options.get("weights"))
    if teacher := request.train.teacher:
        if start:
            raise UsageError("A student starts from scratch or from pretrained weights, not a run.")
        return teacher_run(teacher).trained_on()
    if start and Run(start.folder).is_started:
        return Run(start.folder).trained_on()
    if start and not (identity := exporting.read_identity(start.folder)):
        logger.warning(
            "This export does not say which images it was trained on. If they are among these, the "
            "score will be too high. Export its run again, or give the run's folder."
        )
    return identity if start else {}


def _check(settings: Settings, dataset: data.Dataset, *, needs_pool: bool) -> None:
    """Refuses data that no stage would use, and stages that lack their data."""
    name, pool, train = settings.objective.name, settings.data["unlabelled"], settings.train
    if not ({"tune", "readout"} & {*train.stages} or ("probe" in train.stages and train.probe)):
        raise UsageError("train.stages needs tune or readout.")
    if dataset.is_one_class and (pool or {"tune", "probe"} & {*train.stages}):
        raise UsageError("With one class there is nothing to tune, and no use for a pool.")
    is_readout = ("refit" if "tune" in train.stages else "readout") in train.stages
    if (settings.model.partner or len(settings.model.scales or ()) > 1) and not is_readout:
        raise UsageError(
            "An ensemble, from model.partner or several model.scales, needs `readout` in "
            "train.stages, or `refit` after `tune`."
        )
    if dataset.folds and "cross_validate" not in train.stages:
        raise UsageError("data.folds needs cross_validate in train.stages.")
    groups = len(np.unique(dataset.train.groups))
    if dataset.folds > groups and settings.data["folds"] != "auto":
        raise UsageError(
            f"data.folds={dataset.folds}, but there are only {groups} groups of images."
        )
    if needs_pool and not (pool and "tune" in train.stages):
        raise UsageError(
            f"objective.name={name} needs unlabelled images, and the stage tune. Set "
            "data.unlabelled to a folder, another source, or spare."
        )
    if train.teacher:
        return check_student(settings, dataset, has_guesser=needs_pool)
    is_pretrained = settings.model.options.get("weights")
    if pool and not needs_pool and not (is_pretrained and "propagate" in train.stages):
        raise UsageError(
            f"No step of objective.name={name} would use data.unlabelled={pool}. Use "
            "--config=semi, --config=finetune, or objective.name=freematch or fixmatch."
        )
