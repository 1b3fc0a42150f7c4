"""`randms export`."""

import argparse
from pathlib import Path

from randms.train_lib.inference import exporting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="a finished run's folder")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    parser.add_argument(
        "--format", choices=("jax", "onnx"), default="jax", help="onnx adds model.onnx"
    )


def run(arguments: argparse.Namespace) -> None:
    exporting.export(arguments.workdir, arguments.out, onnx=(onnx := arguments.format == "onnx"))
    files = [exporting.DESCRIPTION, exporting.WEIGHTS, exporting.PROGRAM, *[exporting.ONNX] * onnx]
    print(f"Wrote {', '.join(files)} in {arguments.out}.")
