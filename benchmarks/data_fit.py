"""Compares stretching with padding, as ways to keep the whole of an oblong picture.

    python -m benchmarks.data_fit SETS/hands SETS/textures

Each folder has `labelled/train`, and a `pool` whose labels are in `pool.csv`. Every picture is cut
to a random shape between 2:1 and 1:2, and brought to 32×32 in both ways. Short runs
train on the labelled pictures and are scored on the pool.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from randms.configs import quickstart
from randms.train_lib.training.run import train_and_evaluate

SIZE = (32, 32)
FITS = {
    "stretch": lambda image: image.resize(SIZE),
    "pad": lambda image: ImageOps.pad(image, SIZE, color="gray"),
}


def oblong(path: Path, random: np.random.Generator) -> Image.Image:
    with Image.open(path) as image:
        ratio = 2 ** random.uniform(-1, 1)
        size = round(image.width * min(1, ratio)), round(image.height * min(1, 1 / ratio))
        return ImageOps.fit(image.convert("RGB"), size)


def accuracy(folder: Path, fit: str, seed: int, steps: int) -> float:
    rows = list(csv.reader((folder / "pool.csv").read_text().splitlines()))[1:]
    splits = {
        "train": [(f, f.parent.name) for f in sorted(folder.glob("labelled/train/*/*"))],
        "val": [(folder / path, label) for path, label in rows],
    }
    random, arrays = np.random.default_rng(seed), {}
    for name, examples in splits.items():
        arrays[f"x_{name}"] = np.stack([FITS[fit](oblong(file, random)) for file, _ in examples])
        arrays[f"y_{name}"] = [label for _, label in examples]
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(f"{scratch}/data.npz", **arrays)
        config = quickstart.get_config()
        config.model.update(name="wavelet_cnn", width=32)
        config.seed = seed
        config.data.update(source=f"{scratch}/data.npz", mean=0.5, std=0.25)
        config.train.update(steps=steps, batch_size=32)
        return train_and_evaluate(config, f"{scratch}/run")["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=150)
    arguments = parser.parse_args()
    for folder in arguments.folders:
        for fit in FITS:
            scores = [accuracy(folder, fit, s, arguments.steps) for s in range(arguments.seeds)]
            print(folder.name, fit, *(f"{score:.1%}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
