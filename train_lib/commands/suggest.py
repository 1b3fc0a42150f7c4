"""`randms suggest`."""

import argparse
from pathlib import Path

from randms.train_lib.labelling import Suggestion, suggest
from randms.train_lib.spreadsheet import print_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run's folder")
    parser.add_argument("--count", type=int, required=True, help="how many images you will label")
    parser.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="an image, or a folder at any depth"
    )


def run(arguments: argparse.Namespace) -> None:
    print_csv(Suggestion._fields, suggest(arguments.workdir, arguments.paths, arguments.count))
