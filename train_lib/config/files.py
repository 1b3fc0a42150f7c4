"""The shipped configs, and config files."""

import importlib
import pkgutil
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from randms import configs
from randms.train_lib.errors import UsageError, unknown


class ConfigFile(NamedTuple):
    config: ConfigDict
    get_sweep: Callable[..., Any] | None
    published: Any  # A paper's figures, each with the changes that make its run.


def shipped() -> dict[str, str]:
    """The shipped configs' names and descriptions."""
    names = (module.name for module in pkgutil.iter_modules(configs.__path__))
    modules = {name: importlib.import_module(f"{configs.__name__}.{name}") for name in names}
    return {name: m.__doc__ or "" for name, m in modules.items() if hasattr(m, "get_config")}


def read(name: str) -> ConfigFile:
    """The shipped config of this name, or the one in this file, which is run once.

    As in ml-collections, `name:text` calls `get_config(text)`.
    """
    path, *arguments = _split(name)
    if not (is_shipped := path in shipped()):
        if not path.endswith(".py"):
            raise unknown("config", path, [*shipped(), "a .py file"])
        if not Path(path).is_file():
            raise UsageError(f"The config file {path} does not exist.")
    try:
        module = is_shipped and importlib.import_module(f"{configs.__name__}.{path}")
        defined = vars(module) if module else runpy.run_path(path)
        config = defined["get_config"](*arguments) if "get_config" in defined else None
    except Exception as error:
        raise UsageError(f"The config {name} failed: {type(error).__name__}: {error}") from error
    if not isinstance(config, ConfigDict | Mapping):
        raise UsageError(f"The config {name} must define get_config(), returning a ConfigDict.")
    config = config if isinstance(config, ConfigDict) else ConfigDict(config)
    return ConfigFile(config, defined.get("get_sweep"), defined.get("PUBLISHED", ()))


def load_config(name: str) -> ConfigDict:
    return read(name).config


def stem(name: str) -> str:
    """A config's name as part of a folder's."""
    path, *arguments = _split(name)
    return "-".join([Path(path).stem, *arguments]).replace("/", "-")


def _split(name: str) -> list[str]:
    """The config, and its argument if it has one."""
    return [name] if name.endswith(".py") else name.rsplit(":", 1)
