"""Arguments that several commands take."""

import argparse

from randms.train_lib.config import Settings, load_config
from randms.train_lib.runs.folder import Run
from randms.train_lib.training.settling import ask

USUAL = "quickstart, or own_data if you set data.source"


def add_config(
    parser: argparse.ArgumentParser, default: str | None = None, *, otherwise: str = USUAL
) -> None:
    """With no `default`, the command chooses a config, and `otherwise` tells the user how."""
    parser.add_argument(
        "--config",
        default=default,
        help=f"a shipped config or a .py file (default: {default or otherwise}); "
        "--config.a.b=value overrides a field",
    )


def config_name(arguments: argparse.Namespace) -> str:
    varied = (entry.partition("=")[0] for entry in getattr(arguments, "grid", ()))
    own_data = "data.source" in (*arguments.overrides, *varied)
    return arguments.config or ("own_data" if own_data else "quickstart")


def settings_from(arguments: argparse.Namespace, run: Run | None = None) -> Settings:
    """With no config and no overrides, a `run` that has begun goes on as it was."""
    if run and run.is_bound and not arguments.config and not arguments.overrides:
        return run.asked()
    return ask(load_config(config_name(arguments)), arguments.overrides, run)
