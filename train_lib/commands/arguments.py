"""Arguments that several commands take."""

import argparse
from typing import Any

from randms.train_lib.config import load_config, override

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


def config_from(arguments: argparse.Namespace) -> dict[str, Any]:
    return override(load_config(config_name(arguments)), arguments.overrides)
