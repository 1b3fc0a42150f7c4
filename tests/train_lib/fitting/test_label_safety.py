"""Sets whose label we made, so that we know what destroys it, and photos, where nothing does.

Run as a module, this prints the rates of finding and of false alarms over many seeds.
"""

import collections
import functools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from randms import ops
from randms.train_lib.fitting import label_safety

pytestmark = pytest.mark.slow


def judge(images, labels):
    return label_safety.harmful(images, labels, np.arange(len(labels)))


def noisy(random, x, deviation=6):
    return np.clip(x + random.normal(0, deviation, x.shape), 0, 255).astype(np.uint8)


def ground(random):
    """Smooth clutter, a little like a photo."""
    coarse = Image.fromarray(random.integers(0, 256, (5, 5, 3), np.uint8))
    return noisy(random, np.asarray(coarse.resize((32, 32), Image.Resampling.BICUBIC)))


def marked(random, top, left, height, width):
    image = ground(random) // 2
    image[top : top + height, left : left + width] = 255
    return image


def letter(random, character):
    picture, font = Image.new("L", (64, 64), 220), ImageFont.load_default(random.uniform(26, 40))
    ImageDraw.Draw(picture).text(tuple(random.integers(20, 45, 2)), character, 30, font, "mm")
    return noisy(
        random, np.asarray(picture.rotate(random.uniform(-8, 8), fillcolor=220))[..., None]
    )


def arrow(random, sign):
    outline = np.array([(-5, -1), (1, -1), (1, -4), (5, 0), (1, 4), (1, 1), (-5, 1)]) * [sign, 1]
    corners = outline * random.uniform(2, 3.5) + random.uniform(20, 44, 2)
    picture = Image.fromarray(ground(random) // 2).resize((80, 64))
    ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), tuple(random.integers(170, 256, 3)))
    return np.asarray(picture)


def stripes(random, degrees, side=32, period=7):
    (y, x), angle = np.mgrid[:side, :side], np.radians(random.normal(degrees, 2))
    phase = (x * np.cos(angle) + y * np.sin(angle)) / period / random.uniform(0.7, 1.3)
    wave = np.sin(2 * np.pi * (phase + random.random()))
    return noisy(random, 128 + random.uniform(40, 100) * wave[..., None], 12)


def disc(random, colour, row=None):
    (y, x), centre = np.mgrid[:32, :32], random.uniform(10, 22, 2)
    inside = np.hypot(y - (row or centre[0]), x - centre[1]) < random.uniform(4, 7)
    return noisy(random, np.where(inside[..., None], colour, [128] * 3))


# The number of classes, an image of class c, and what must be found.
SETS = {
    "left or right": (2, lambda r, c: marked(r, 8, 24 * c, 16, 8), {"flip"}),
    "a wandering mark": (
        2,
        lambda r, c: marked(r, r.integers(26), r.integers(8) + 18 * c, 6, 6),
        {"flip"},
    ),
    "arrows": (2, lambda r, c: arrow(r, 1 - 2 * c), {"flip"}),
    "b and d": (2, lambda r, c: letter(r, "bd"[c]), {"flip"}),
    "b and d among 20": (20, lambda r, c: letter(r, "abcdefghkmnorstuvxyz"[c]), {"flip"}),
    "diagonals": (2, lambda r, c: stripes(r, 45 - 90 * c), {"flip"}),
    "fine diagonals": (2, lambda r, c: stripes(r, 45 - 90 * c, 160, 4), {"flip"}),
    "exposure": (
        2,
        lambda r, c: noisy(r, ground(r) / (1 + 2 * c), 0),
        {"brightness", "autocontrast", "equalize"},
    ),
    "faintness": (
        2,
        lambda r, c: noisy(r, 128 + (ground(r) - 128.0) / (1 + 3 * c), 0),
        {"contrast"},
    ),
    "tint": (2, lambda r, c: noisy(r, ground(r) * np.roll([1, 0.5, 0.5], c), 0), {"equalize"}),
    "saturation": (2, lambda r, c: disc(r, [(220, 40, 40), (130, 85, 85)][c]), {"color"}),
    "negatives": (2, lambda r, c: noisy(r, np.full((32, 32, 1), 40 + 175 * c)), {"solarize"}),
    "low bits": (2, lambda r, c: noisy(r, np.full((32, 32, 1), 97.5 + 2 * c), 0.4), {"posterize"}),
    "15°": (2, lambda r, c: stripes(r, 15 * c), {"rotate", "shear_x"}),
    "height": (2, lambda r, c: disc(r, 250, r.normal(11 + 10 * c)), {"translate_y"}),
    "O, X and T": (3, lambda r, c: letter(r, "OXT"[c]), set()),
    "b, e and k": (3, lambda r, c: letter(r, "bek"[c]), set()),
    "across or down": (2, lambda r, c: stripes(r, 90 * c), set()),
}


def made(name, per_class=16, seed=0):
    (classes, draw, _), random = SETS[name], np.random.default_rng(seed)
    labels = np.arange(classes).repeat(per_class)
    return np.stack([draw(random, label) for label in labels]), labels


@functools.cache
def photos(source: Path):
    if source.suffix == ".npz":
        with np.load(source) as arrays:
            return arrays["x_train"], arrays["y_train"]
    files = sorted(f for f in source.rglob("*") if f.suffix.lower() in (".jpg", ".jpeg"))
    images = []
    for file in files:
        with Image.open(file) as picture:
            images.append(picture.convert("RGB").resize((96, 96)))
    names = [file.relative_to(source).parts[0] for file in files]
    return np.stack(images), np.unique(names, return_inverse=True)[1]


def subset(source, classes, per_class, seed):
    (images, labels), random = photos(source), np.random.default_rng([seed, classes, per_class])
    chosen = random.permutation(labels.max() + 1)[:classes]
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(labels == c))[:per_class] for c in chosen]
    )
    return images[rows], labels[rows]


# Classes, and images of each.
SUBSETS = {
    "ants_and_bees/train": [(2, 5), (2, 10), (2, 20)],
    "cifar100_100.npz": [(2, 5), (2, 16), (2, 48), (10, 10), (100, 4)],
    "fashion_mini.npz": [(2, 8), (2, 16), (10, 5), (4, 25)],
    "tiny-imagenet-sample/train": [(2, 10), (20, 5)],
}


@pytest.mark.parametrize("name", SETS)
def test_what_destroys_the_label_is_found(name):
    found, wanted = set(judge(*made(name))), SETS[name][2]
    assert wanted <= found <= {"flip", *ops.__all__}
    assert ("flip" in found) == ("flip" in wanted)
    assert bool(found) == bool(wanted)


@pytest.mark.parametrize("name", ["left or right", "b and d", "diagonals"])
def test_five_images_a_class_show_a_plain_mirrored_pair(name):
    assert "flip" in judge(*made(name, per_class=5))


@pytest.mark.parametrize("source", SUBSETS)
def test_photos_keep_everything(source, shared_data):
    assert not any(judge(*subset(shared_data / source, *size, 0)) for size in SUBSETS[source])


def test_a_mirrored_pair_that_differs_in_colour_too_keeps_its_flip():
    images, labels = made("left or right")
    images[labels == 1, :, :, 1:] = 0
    assert "flip" not in judge(images, labels)


def test_copies_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    first = ground(random)
    images = np.stack([noisy(random, x) for x in (first, first[:, ::-1]) for _ in range(16)])
    labels = np.arange(2).repeat(16)
    assert "flip" in judge(images, labels)
    assert label_safety.harmful(images, labels, groups=np.arange(32) // 8) == ()


@pytest.mark.parametrize("shape", [(0, 8, 8, 3), (3, 8, 8, 3), (20, 1, 1, 1), (20, 3, 90, 3)])
def test_few_or_blank_images_show_nothing(shape):
    assert judge(np.zeros(shape, np.uint8), np.arange(shape[0]) % 2) == ()


def print_rates(data: Path, seeds=range(1, 11), photo_seeds=range(1, 51)):
    for name, (_, _, wanted) in SETS.items():
        sizes = (5, 8, 16) if "flip" in wanted else (8, 16)
        found = {n: [set(judge(*made(name, n, seed))) for seed in seeds] for n in sizes}
        right = {n: sum(f >= wanted if wanted else not f for f in found[n]) for n in sizes}
        print(f"{name}: right of {len(seeds)}, by images a class: {right}", flush=True)
    for source, sizes in SUBSETS.items():
        found = [judge(*subset(data / source, *size, s)) for size in sizes for s in photo_seeds]
        print(f"{source}: {collections.Counter(found)}", flush=True)


if __name__ == "__main__":
    print_rates(Path("../shared/data"))
