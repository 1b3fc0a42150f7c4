"""The search for duplicates: what it joins in a set as it is, and what it misses.

    python -m benchmarks.data_duplicates [--peers] cifar100_100.npz suite/hands suite/steel

A source is an .npz with `x_train` and `x_test`, a set as in `suite.py`, or a folder of class
folders. A sample of its images is changed in each way, saved as JPEG of quality 85, and
looked for among the whole set. `--peers` needs ImageHash.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from skimage import feature, measure, registration, transform

from benchmarks import suite
from randms.train_lib import data
from randms.train_lib.data import duplicates, store, thumbnails
from randms.train_lib.data.decoding import Wanted

SAMPLE = 20  # For each change.
RANDOM = np.random.default_rng(0)


def cropped(image: Image.Image, lost: float) -> Image.Image:
    corner = RANDOM.uniform(0, lost, 2)
    box = np.concatenate([corner, corner + 1 - lost]) * np.tile(image.size, 2)
    return image.resize(image.size, box=tuple(box))


def cracked(image: Image.Image) -> Image.Image:
    """With a line one pixel wide and a third of its side long, 60 levels from what it crosses."""
    start = RANDOM.uniform(0.2, 0.5, 2)
    ends = np.concatenate([start, start + RANDOM.dirichlet([1, 1]) ** 0.5 / 3])
    ImageDraw.Draw(mask := Image.new("L", image.size)).line([*ends * np.tile(image.size, 2)], 255)
    return Image.composite(image.point(lambda x: x - 60 if x > 60 else x + 60), image, mask)


CHANGES: dict[str, list[Callable[[Image.Image], Image.Image]]] = {
    "copy": [
        ImageOps.mirror,
        lambda image: image.rotate(90, expand=True),
        lambda image: ImageEnhance.Brightness(image).enhance(1.2),
        lambda image: image.resize((224, 160)),
        lambda image: ImageEnhance.Brightness(ImageOps.flip(image)).enhance(0.8).resize((96, 128)),
    ],
    "near": [
        lambda image: cropped(image, 0.04),
        lambda image: cropped(image, 0.1),
        lambda image: cropped(image, 0.2),
        lambda image: image.rotate(RANDOM.uniform(-10, 10)),
        lambda image: ImageOps.mirror(cropped(image, 0.1)).rotate(RANDOM.uniform(-10, 10)),
    ],
    "crack": [cracked],
}


def read(source: Path, scratch: Path) -> tuple[list[Path], list[str]]:
    if (source / "pool.csv").exists():
        photos = (
            suite.labelled(source, "train") + suite.labelled(source, "test") + suite.pool(source)
        )
        return [photo.path for photo in photos], [photo.label for photo in photos]
    if source.is_dir():
        paths = data.pictures_in([source])
        return paths, [path.parent.name for path in paths]
    with np.load(source) as arrays:
        x, y = (np.concatenate([arrays[f"{v}_train"], arrays[f"{v}_test"]]) for v in "xy")
    for row, image in enumerate(x):
        Image.fromarray(image.squeeze()).save(scratch / f"{row}.bmp")
    return [scratch / f"{row}.bmp" for row in range(len(x))], [*map(str, y)]


def search(paths: list[Path], labels: list[str]) -> data.Split:
    """In the order given."""
    listing = data.Listing.of_pictures(paths, labels)
    split = store.in_memory(listing, Wanted((32, 32))).splits["train"]
    rows = {file: row for row, file in enumerate(split.files.tolist())}
    return split.take(np.array([rows[str(path.absolute())] for path in paths]))


def by_hash(a: Image.Image, b: Image.Image) -> float:
    import imagehash

    turns = [b, *map(b.transpose, Image.Transpose)]
    return -min(imagehash.phash(a) - imagehash.phash(x) for x in turns)


def by_phase(a: Image.Image, b: Image.Image) -> float:
    x, y = thumbnails.thumbnail(a) / 1.0, thumbnails.thumbnail(b) / 1.0
    errors = (
        registration.phase_cross_correlation(x - x.mean(), z - z.mean(), normalization=None)[1]
        for z in (y, y[:, ::-1])
    )
    return -min(errors)


def by_keypoints(a: Image.Image, b: Image.Image) -> float:
    def inliers(other: Image.Image) -> int:
        found = [feature.ORB(n_keypoints=150, n_scales=3, fast_threshold=0.02) for _ in "ab"]
        try:
            for orb, image in zip(found, (a, other), strict=True):
                orb.detect_and_extract(np.asarray(image.convert("L").resize((128, 128))))
            matches = feature.match_descriptors(*(x.descriptors for x in found), cross_check=True)
        except (RuntimeError, IndexError, ValueError):  # It found no keypoint.
            return 0
        if len(matches) < 4:
            return 0
        points = [orb.keypoints[rows] for orb, rows in zip(found, matches.T, strict=True)]
        _, fits = measure.ransac(points, transform.SimilarityTransform, 2, 2, max_trials=50, rng=0)
        return 0 if fits is None else int(fits.sum())

    return max(inliers(b), inliers(ImageOps.mirror(b)))


def compare_peers(split: data.Split, near: list[tuple[Path, Path]]) -> None:
    """Each peer is handed the true pairs, and is held to 1 false match in 20 of our candidates."""
    coarse, everything = thumbnails.shrunk(split.thumbnails[split.rows], 16), np.arange(len(split))
    pairs = RANDOM.permutation(duplicates._candidates(coarse, everything, everything))[:40]
    for peer in by_hash, by_phase, by_keypoints:
        started = time.process_time()
        false, true = (
            np.array([peer(Image.open(a), Image.open(b)) for a, b in each])
            for each in (split.files[pairs], near[::3])
        )
        cost = 1000 * (time.process_time() - started) / (len(false) + len(true))
        missed = np.mean(true <= np.quantile(false, 0.95))
        print(f"  {peer.__name__}: misses {missed:.0%} of near-duplicates, at {cost:.0f} ms a pair")


def measure_source(source: Path, scratch: Path, peers: bool) -> None:
    paths, labels = read(source, scratch)
    plain = search(paths, labels)
    changes = [(kind, f) for kind, each in CHANGES.items() for f in each for _ in range(SAMPLE)]
    chosen = np.resize(RANDOM.permutation(len(paths)), len(changes))
    changed = [scratch / f"changed{RANDOM.integers(2**60)}.jpg" for _ in changes]
    for row, (_, change), path in zip(chosen, changes, changed, strict=True):
        change(Image.open(paths[row]).convert("RGB")).save(path, quality=85)
    found = search(paths + changed, labels + [labels[row] for row in chosen])
    kinds = np.array([kind for kind, _ in changes])
    is_copy, is_near = (x[chosen] == x[len(paths) :] for x in (found.copies, found.groups))
    cells = [
        f"{len(paths):,}",
        *(len(paths) - len(set(x)) for x in (plain.copies, plain.groups)),
        np.bincount(plain.groups).max(),
        np.sum(~is_copy[kinds == "copy"]),
        np.sum(is_copy[kinds != "copy"]),
        np.sum(~is_near[kinds != "crack"]),
    ]
    print(f"| {source.stem} |", *(f"{cell} |" for cell in cells), flush=True)
    if peers:
        pairs = zip((paths[row] for row in chosen), changed, strict=True)
        compare_peers(plain, [*itertools.compress(pairs, kinds == "near")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--peers", action="store_true")
    arguments = parser.parse_args()
    print("| Set | Images | Taken for copies | Joined to a group | Largest group", end=" | ")
    print("Copies missed, of 100 | False copies, of 120 | Left out of their group, of 200 |")
    for source in arguments.sources:
        with tempfile.TemporaryDirectory() as scratch:
            measure_source(source, Path(scratch), arguments.peers)


if __name__ == "__main__":
    main()
