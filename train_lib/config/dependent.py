"""What else changes when a config's network, optimiser, length or pool does."""

from collections.abc import Collection, Mapping
from typing import Any

from randms.configs import choices

Flat = Mapping[str, Any]  # Values by dotted path.


def dependent_values(
    defaults: Flat, shipped: Flat, now: Flat, stated: Collection[str]
) -> dict[str, Any]:
    """Values in place of those that `shipped` meant for other choices than `now` has.

    None of them is for a path that the user has `stated`.
    """
    before, family = (_family(fields) for fields in (shipped, now))
    values: dict[str, Any] = {}

    def current(path: str) -> Any:
        return now.get(path) if path in stated else values.get(path, now.get(path))

    if family is not before:
        values = {path: defaults.get(path) for path in before.defaults} | family.defaults
        if before.finetune:
            recipe = family.finetune or {p: defaults[p] for p in before.finetune if p in defaults}
            keeps_method = "augment.name" not in stated  # Otherwise its options do not apply.
            values |= {p: v for p, v in recipe.items() if keeps_method or p in defaults}
        if "tune" not in (shipped["train.stages"] or ["tune"]):  # It stays a head alone.
            kept = "train.stages", "model.scales", "data.folds", "data.unusual"
            values |= {path: shipped[path] for path in kept}
    if now.get("augment.name") != shipped["augment.name"]:
        values["augment.then"] = ()

    optimizer, meant_for = str(current("train.optimizer")), _members(shipped)
    if family is not before or optimizer != shipped["train.optimizer"]:
        rate, decay = rates_for(now, optimizer)
        schedule, meant_for = choices.SCHEDULES.get(optimizer, "cosine"), 1
        values["train.learning_rate"], values["train.weight_decay"] = rate, decay
        values["train.schedule"] = schedule
    if optimizer == "sgd" and (ratio := _members(now) / meant_for) != 1:
        # The loss is the members' mean, which divides the gradient of each and not its decay.
        for path, factor in [("train.learning_rate", ratio), ("train.weight_decay", 1 / ratio)]:
            values[path] = round({**shipped, **values}[path] * factor, 10)

    is_finetune = {**shipped, **values}["train.stages"] is None
    has_pool = now.get("data.unlabelled") and not now.get("train.teacher")
    if is_finetune and has_pool and "objective.name" not in stated:
        values |= choices.WITH_POOL
    if current("train.stages") is None and any(map(_is_for_tuning, stated)):
        values["train.stages"] = choices.TUNED
    if "train.steps" in stated:
        values["train.epochs"] = None
    if "objective.drop" in shipped and now.get("objective.name") == shipped["objective.name"]:
        steps = current("train.steps")
        if current("train.epochs"):
            values["objective.drop"] = None  # Until the data gives the steps.
        elif isinstance(steps, int | float) and steps > shipped["train.steps"]:
            values["objective.drop"] = drop_for(steps)
    return {path: value for path, value in values.items() if path not in stated}


def rates_for(fields: Flat, optimizer: str) -> tuple[float, float]:
    """The usual learning rate and weight decay."""
    return _family(fields).rates.get(optimizer, choices.OWN_OPTIMIZER)


def drop_for(steps: float) -> float:
    """AugDrop's drop for a clean tenth of the run, or less if that would be too long."""
    return round(max(0.9, 1 - choices.LONGEST_CLEAN_END / steps), 8)


def _is_for_tuning(path: str) -> bool:
    """A user who sets such a field expects gradient steps."""
    of_training = "steps", "epochs", "learning_rate", "optimizer", "batch_size", "weight_decay"
    paths = "model.trained_blocks", *(f"train.{field}" for field in of_training)
    return path.startswith(("augment.", "objective.")) or path in paths


def _family(fields: Flat) -> choices.Family:
    return choices.FAMILIES.get(str(fields.get("model.name")), choices.SCRATCH)


def _members(fields: Flat) -> float:
    members = fields.get("model.members")
    return members if isinstance(members, int | float) and members >= 1 else 1
