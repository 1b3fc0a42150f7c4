"""Arguments that several commands take."""

import argparse
from typing import Any

from randms.train_lib.config import load_config, override


def add_config(parser: argparse.ArgumentParser, default: str = "quickstart") -> None:
    parser.add_argument(
        "--config",
        default=default,
        help="a shipped config or a .py file (default: %(default)s); "
        "--config.a.b=value overrides a field",
    )


def config_from(arguments: argparse.Namespace) -> dict[str, Any]:
    return override(load_config(arguments.config), arguments.overrides)
