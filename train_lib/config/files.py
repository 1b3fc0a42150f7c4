"""Reading config files, and overriding their fields."""

import ast
import copy
import importlib
import pkgutil
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import yaml
from ml_collections import ConfigDict

from randms import configs
from randms.configs import default
from randms.train_lib.errors import UsageError, unknown

Config: TypeAlias = ConfigDict | Mapping[str, Any]


def shipped() -> dict[str, str]:
    """The shipped configs' names and descriptions."""
    names = (module.name for module in pkgutil.iter_modules(configs.__path__))
    modules = {name: importlib.import_module(f"{configs.__name__}.{name}") for name in names}
    return {name: m.__doc__ or "" for name, m in modules.items() if hasattr(m, "get_config")}


def namespace(name: str) -> dict[str, Any]:
    """What a shipped config, or a config file, defines."""
    name, *_ = _split(name)
    if name in shipped():
        return vars(importlib.import_module(f"{configs.__name__}.{name}"))
    if not name.endswith(".py"):
        raise unknown("config", name, [*shipped(), "a .py file"])
    if not Path(name).is_file():
        raise UsageError(f"The config file {name} does not exist.")
    try:
        return runpy.run_path(name)
    except Exception as error:
        raise UsageError(f"The config {name} failed: {type(error).__name__}: {error}") from error


def load_config(name: str) -> ConfigDict:
    """The shipped config of this name, or the one in this file.

    As in ml-collections, `name:text` calls `get_config(text)`.
    """
    _, *arguments = _split(name)
    get_config = namespace(name).get("get_config")
    try:
        config = get_config(*arguments) if get_config else None
    except Exception as error:
        raise UsageError(f"The config {name} failed: {type(error).__name__}: {error}") from error
    if not isinstance(config, ConfigDict | Mapping):
        raise UsageError(f"The config {name} must define get_config(), returning a ConfigDict.")
    return ConfigDict(config)


def stem(name: str) -> str:
    """A config's name as part of a folder's."""
    path, *arguments = _split(name)
    return "-".join([Path(path).stem, *arguments]).replace("/", "-")


def override(config: Config, changes: Mapping[str, Any]) -> dict[str, Any]:
    """`config` on top of the defaults, with `changes` such as `{"train.steps": 100}`.

    Naming another model, method or objective drops the options that `config` gave the old one.
    """
    defaults = default.get_config().to_dict()
    fields = copy.deepcopy(defaults)
    for key, value in (config.to_dict() if isinstance(config, ConfigDict) else config).items():
        is_section = isinstance(fields.get(key), dict) and isinstance(value, Mapping | ConfigDict)
        fields[key] = {**fields[key], **value} if is_section else value

    for path in sorted(changes, key=lambda path: not path.endswith(".name")):
        section, _, field = path.partition(".")
        if not field:
            fields[section] = changes[path]
            continue
        if not isinstance(fields.get(section), dict):
            raise unknown("config section", section, [k for k in defaults if k != "seed"])
        if field == "name" and changes[path] != fields[section].get("name"):
            fields[section] = {k: v for k, v in fields[section].items() if k in defaults[section]}
        fields[section][field] = changes[path]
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
        changes[path] = text if path.endswith((".source", ".name")) else _parse_value(text)
    return changes


def _split(name: str) -> list[str]:
    """The config, and its argument if it has one."""
    return [name] if name.endswith(".py") else name.rsplit(":", 1)


def _parse_value(text: str) -> Any:
    """A Python literal, a YAML list such as `[mixup, cutmix]`, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        pass
    try:
        return yaml.safe_load(text) if text.startswith(("[", "{")) else text
    except yaml.YAMLError as error:
        raise UsageError(f"Cannot read the value {text!r}: {error}") from error
