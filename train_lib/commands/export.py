"""`randms export`."""

import argparse

from randms.train_lib.inference import exporting


def run(arguments: argparse.Namespace) -> None:
    files = exporting.export(arguments.workdir, arguments.out, onnx=arguments.format == "onnx")
    print(f"Wrote {', '.join(files)} in {arguments.out}.")
