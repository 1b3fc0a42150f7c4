"""Writes CIFAR-100 as a set of `suite.py`, with the first 10 test images of each class.

python -m benchmarks.cifar_set cifar100 SETS
"""

import sys
from pathlib import Path

from PIL import Image

from benchmarks import suite
from randms.train_lib import data


def main(source: str, sets: str) -> None:
    dataset, folder, pool = data.load(source, per_class=25), Path(sets, "cifar100").resolve(), []
    for label, name in enumerate(dataset.class_names):
        for place, split, count in [
            ("pool", dataset.train, 25),
            ("labelled/test", dataset.test, 10),
        ]:
            (home := folder / place / name).mkdir(parents=True)
            for number, image in enumerate(split.take(split.labels == label).images()[:count]):
                Image.fromarray(image).save(home / f"{number}.png")
        pool += [suite.Photo(path, name) for path in sorted(folder.glob(f"pool/{name}/*"))]
    suite.write_table(folder / "pool.csv", train=pool)


if __name__ == "__main__":
    main(*sys.argv[1:])
