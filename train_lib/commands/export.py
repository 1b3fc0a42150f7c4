"""`randms export`."""

import argparse

from randms.train_lib.inference import exporting


def run(arguments: argparse.Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("int8", "catch", "max_error")}
    is_onnx = arguments.format == "onnx"
    files = exporting.export(arguments.workdir, arguments.out, onnx=is_onnx, **options)
    print(f"Wrote {', '.join(files)} in {arguments.out}.")
