"""A config on top of the defaults, and the user's changes on top of that."""

import ast
import copy
import functools
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import yaml
from ml_collections import ConfigDict, FieldReference

from randms.configs import default, shipped
from randms.train_lib.config.dependent import dependent_values
from randms.train_lib.errors import UsageError, unknown

Config: TypeAlias = ConfigDict | Mapping[str, Any]
Changes: TypeAlias = Mapping[str, Any]  # Values by dotted path.

CHOICES = ("model.name", "augment.name", "objective.name", "train.optimizer")
TEXTS = (  # Never read as Python.
    *CHOICES,
    "data.source",
    "data.unlabelled",
    "data.group",
    "data.train_list",
    "data.unusual",
    "model.weights",
    "model.partner",
    "train.teacher",
)


def override(config: Config, changes: Changes) -> dict[str, Any]:
    """`config` on top of the defaults, with `changes` such as `{"train.steps": 100}`.

    Another network, method, objective or optimiser drops the options that `config` gave the old
    one, and brings the values that belong to it, but for those that the user states.
    """
    if changes.get("train.steps") is not None:
        if changes.get("train.epochs"):
            raise UsageError("train.steps and train.epochs each set the run's length. Give one.")
        changes = {**changes, "train.epochs": None}
    defaults = flatten(_defaults())
    original = defaults | flatten(shipped.original(config))
    now = flatten(_changed(config, changes))
    stated = shipped.stated(config) | set(changes)
    fields = _changed(config, {**dependent_values(defaults, original, now, stated), **changes})
    if isinstance(train := fields["train"], dict) and train["epochs"]:
        train["steps"] = None  # Until the data gives them.
    elif isinstance(train, dict) and train["steps"] is None:
        raise UsageError("Set train.steps or train.epochs.")
    return fields


def stated_values(config: Config, changes: Changes) -> dict[str, Any]:
    """What the user has set to a value, in a config of their own or by `changes`."""
    fields, stated = flatten(_changed(config, changes)), shipped.stated(config) | set(changes)
    return {path: fields[path] for path in stated if fields.get(path) is not None}


def flatten(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A config's values by dotted path."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        is_section = isinstance(value, Mapping)
        flat |= {f"{name}.{k}": v for k, v in value.items()} if is_section else {name: value}
    return flat


def nest(flat: Changes) -> dict[str, Any]:
    """Undoes `flatten`."""
    fields: dict[str, Any] = {}
    for path, value in flat.items():
        section, _, field = path.partition(".")
        fields[section] = fields.get(section, {}) | {field: value} if field else value
    return fields


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Turns `--config.a.b=value` and `--config.a.b value` into changes for `override`."""
    changes, arguments = {}, iter(arguments)
    for argument in arguments:
        if not argument.startswith("--config."):
            raise UsageError(
                f"Unknown argument {argument!r}. Fields are set by --config.a.b=value."
            )
        path, equals, text = argument.removeprefix("--config.").partition("=")
        text = text if equals else next(arguments, "--")
        if text.startswith("--"):
            raise UsageError(f"--config.{path} needs a value, as in --config.{path}=value.")
        changes[path] = text if path in TEXTS and text != "None" else _parse_value(text)
    return changes


@functools.cache
def _defaults() -> dict[str, Any]:
    return default.get_config().to_dict()


def _changed(config: Config, changes: Changes) -> dict[str, Any]:
    defaults = _defaults()
    fields = copy.deepcopy(defaults)
    for key, value in _follow_references(config, changes).items():
        is_section = isinstance(fields.get(key), dict) and isinstance(value, Mapping | ConfigDict)
        fields[key] = {**fields[key], **value} if is_section else value

    original, stated = flatten(shipped.original(config)), shipped.stated(config)
    for choice in CHOICES:
        section, _, name = choice.partition(".")
        if not isinstance(given := fields[section], dict):
            continue
        chosen = changes.get(choice, given[name])
        for option in given.keys() - defaults[section].keys():
            is_inherited = f"{section}.{option}" not in stated
            if chosen != (original.get(choice, chosen) if is_inherited else given[name]):
                del given[option]

    for path, value in changes.items():
        section, _, field = path.partition(".")
        if not field:
            fields[section] = value
        elif isinstance(fields.get(section), dict):
            fields[section][field] = value
        else:
            raise unknown("config section", section, [k for k in defaults if k != "seed"])
    return fields


def _follow_references(config: Config, changes: Changes) -> Mapping[str, Any]:
    """`config`'s values, in which a field that refers to a changed one has followed it."""
    if not isinstance(config, ConfigDict):
        return config
    config = copy.deepcopy(config)
    for name, value in config.items(preserve_field_references=True):
        is_section = isinstance(value, ConfigDict)
        for key, field in value.items(True) if is_section else [(None, value)]:
            path = f"{name}.{key}" if is_section else name
            if isinstance(field, FieldReference) and path in changes:
                field.set(changes[path], type_safe=False)
    try:
        return config.to_dict()
    except (TypeError, ArithmeticError) as error:
        raise UsageError(f"A reference in the config cannot follow {changes}: {error}.") from None


def _parse_value(text: str) -> Any:
    """A Python literal, a YAML list such as `[mixup, cutmix]`, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        pass
    try:
        return yaml.safe_load(text) if text.startswith(("[", "{")) else text
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"Cannot read the value {text[:80]!r}: {error}") from error
