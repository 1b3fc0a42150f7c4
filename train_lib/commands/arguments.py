"""From the arguments that several commands take to settings."""

import argparse
from typing import Any

from randms.train_lib.config import Settings, load_config, parse_overrides
from randms.train_lib.errors import UsageError
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.settling import ask


def config_name(arguments: argparse.Namespace) -> str:
    varied = (entry.partition("=")[0] for entry in getattr(arguments, "grid", ()))
    own_data = "data.source" in (*arguments.overrides, *varied)
    return arguments.config or ("own_data" if own_data else "quickstart")


def settings_from(arguments: argparse.Namespace, run: Run | None = None) -> Settings:
    """With no config and no overrides, a `run` that has begun goes on as it was."""
    if run and run.is_bound and not arguments.config and not arguments.overrides:
        return run.asked()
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
