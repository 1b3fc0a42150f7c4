"""The size, speed and test accuracy of `model.onnx`, for the runs that `few_photos.py` left.

python -m benchmarks.shipping SETS --workdir=DIR --name=finetune [--int8]

ONNX Runtime has one thread, and takes one image at a time.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks import records, suite
from randms.train_lib.inference import export
from randms.train_lib.runs.folder import Run


def measure(run: Run, out: Path, *, int8: bool, most: int | None) -> dict[str, float]:
    export(run.folder, out, onnx=True, int8=int8)
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    session, test = onnxruntime.InferenceSession(out / "model.onnx", options), run.dataset().test
    images, started = test.images(slice(most)), time.process_time()
    logits = np.vstack([session.run(["logits"], {"images": x[None]})[0] for x in images])
    found = {"ms": 1000 * (time.process_time() - started) / len(images)}
    found["mb"] = (out / "model.onnx").stat().st_size / 1e6
    if most is None:
        accuracy = 100 * np.mean(logits.argmax(1) == test.labels)
        found["less_the_runs_accuracy"] = accuracy - 100 * run.result["accuracy"]
    return {name: round(float(value), 2) for name, value in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--name", required=True)
    parser.add_argument("--only", help="the names of some sets, with commas")
    parser.add_argument("--int8", action="store_true")
    parser.add_argument("--most", type=int, help="time so many images, and do not score")
    arguments = parser.parse_args()
    for folder in suite.sets(arguments.sets, arguments.only):
        key = {"name": arguments.name, "int8": arguments.int8, "set": folder.name}
        if not records.has("shipping", key):
            run = Run(arguments.workdir / f"{arguments.name}-{folder.name}-5-0")
            with tempfile.TemporaryDirectory() as out:
                found = measure(run, Path(out), int8=arguments.int8, most=arguments.most)
            records.add("shipping", key | found)
    for name in ("mb", "ms", "less_the_runs_accuracy"):
        records.print_table("shipping", name, rows=("name", "int8"))


if __name__ == "__main__":
    main()
