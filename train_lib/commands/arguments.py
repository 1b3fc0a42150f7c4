"""From the arguments that several commands take to settings."""

import argparse
from typing import Any

from randms.train_lib.config import Request, load_config, parse_overrides
from randms.train_lib.config.settings import FREE
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.runs.folder import Run


def config_name(arguments: argparse.Namespace) -> str:
    varied = (entry.partition("=")[0] for entry in getattr(arguments, "grid", ()))
    own_data = "data.source" in (*arguments.overrides, *varied)
    return arguments.config or ("own_data" if own_data else "quickstart")


def request_from(arguments: argparse.Namespace, run: Run | None = None) -> Request:
    """With no config, and no override that would change it, a `run` goes on as it was begun."""
    if run and run.is_started and not arguments.config and arguments.overrides.keys() <= {*FREE}:
        return run.asked().replace(arguments.overrides)
    return ask(load_config(config_name(arguments)), arguments.overrides, run)


def grid_from(arguments: argparse.Namespace) -> dict[str, list[Any]]:
    """`--grid`, and each override as a field with one value."""
    grid = {path: [value] for path, value in arguments.overrides.items()}
    for entry in arguments.grid:
        path, _, text = entry.partition("=")
        if not path or not text:
            raise UsageError(f"--grid takes FIELD=A,B, as in seed=0,1,2, not {entry!r}.")
        if path in grid:
            raise UsageError(f"{path} is given twice. Put all its values in one --grid.")
        values = parse_overrides([f"--config.{path}=[{text}]"])[path]
        grid[path] = values if isinstance(values, list) else text.split(",")
    return grid
