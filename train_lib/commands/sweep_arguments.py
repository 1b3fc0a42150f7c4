"""Arguments of the commands that train several runs."""

import argparse
from typing import Any

from randms.train_lib.config import parse_overrides
from randms.train_lib.errors import UsageError


def add_grid(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--grid",
        action="append",
        default=[],
        metavar="FIELD=A,B",
        help="values to try, as in seed=0,1,2; may be repeated",
    )


def add_no_images(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-images", action="store_true", help="keep the data's images out of the report"
    )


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
