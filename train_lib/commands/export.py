"""`randms export`."""

import argparse

from randms.train_lib.inference import exporting


def run(arguments: argparse.Namespace) -> None:
    exporting.export(arguments.workdir, arguments.out, onnx=(onnx := arguments.format == "onnx"))
    files = [exporting.DESCRIPTION, exporting.WEIGHTS, exporting.PROGRAM, *[exporting.ONNX] * onnx]
    print(f"Wrote {', '.join(files)} in {arguments.out}.")
