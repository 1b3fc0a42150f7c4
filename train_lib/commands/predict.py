"""`randms predict`."""

import argparse
import itertools
import sys
from pathlib import Path

from tqdm import tqdm

from randms.train_lib.data import find_pictures
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import Predictor
from randms.train_lib.spreadsheet import csv_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run's folder")
    parser.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="an image, or a folder at any depth"
    )


def run(arguments: argparse.Namespace) -> None:
    files = [file for path in arguments.paths for file in _files(path)]
    predictions = Predictor(arguments.workdir).each(files)
    # A bar would tear the rows if both went to one terminal.
    shown = tqdm(predictions, total=len(files), leave=False, disable=sys.stdout.isatty() or None)
    rows = ((p.picture, p.label, f"{p.probability:.6f}") for p in shown)
    for row in itertools.chain([("path", "label", "probability")], rows):
        sys.stdout.buffer.write(csv_line(row).encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UsageError(f"There is no file or folder {path}.")
    if not (files := find_pictures(path) if path.is_dir() else [path]):
        raise UsageError(f"There are no images in {path}.")
    return files
