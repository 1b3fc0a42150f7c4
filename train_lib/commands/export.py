"""`randms export`."""

import argparse
from pathlib import Path

from randms.train_lib.inference import exporting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run's folder")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")


def run(arguments: argparse.Namespace) -> None:
    exporting.export(arguments.workdir, arguments.out)
    files = f"{exporting.DESCRIPTION}, {exporting.WEIGHTS} and {exporting.PROGRAM}"
    print(f"Wrote {files} in {arguments.out}.")
