"""Preset-RandAugment and RandMSAugment on Pillow: the baseline that a PyTorch user would write."""

import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def _affine(image: Image.Image, *coefficients: float) -> Image.Image:
    return image.transform(image.size, Image.Transform.AFFINE, coefficients)


# Each takes an image and a level in [0, 1).
OPS = [
    lambda x, u: x,
    lambda x, u: ImageOps.autocontrast(x),
    lambda x, u: ImageOps.equalize(x),
    lambda x, u: ImageEnhance.Brightness(x).enhance(0.05 + 0.9 * u),
    lambda x, u: ImageEnhance.Color(x).enhance(0.05 + 0.9 * u),
    lambda x, u: ImageEnhance.Contrast(x).enhance(0.05 + 0.9 * u),
    lambda x, u: ImageEnhance.Sharpness(x).enhance(0.05 + 0.9 * u),
    lambda x, u: ImageOps.posterize(x, 4 + int(4 * u)),
    lambda x, u: ImageOps.solarize(x, int(256 * u)),
    lambda x, u: x.rotate(60 * (u - 0.5)),
    lambda x, u: _affine(x, 1, 0.6 * (u - 0.5), 0, 0, 1, 0),
    lambda x, u: _affine(x, 1, 0, 0, 0.6 * (u - 0.5), 1, 0),
    lambda x, u: _affine(x, 1, 0, 0.6 * (u - 0.5) * x.width, 0, 1, 0),
    lambda x, u: _affine(x, 1, 0, 0, 0, 1, 0.6 * (u - 0.5) * x.height),
]


def preset_randaugment(pixels: np.ndarray) -> np.ndarray:
    return _to_float(_transform(Image.fromarray(pixels), _draw_ops()))


def randmsaugment(own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, float]:
    """The mixed image, and the weight of `other`'s label."""
    a, b = Image.fromarray(own), Image.fromarray(other)
    pairing, weight, scale = random.randrange(3), random.random(), random.uniform(0.2, 0.8)
    if pairing == 0:
        ops = _draw_ops()
        return _to_float(Image.blend(_transform(a, ops), _transform(b, ops), weight)), weight
    if pairing == 1:
        a, b = (_transform(x, _draw_ops()) if random.random() < 0.5 else x for x in (a, b))
        below, above = 0.0, 1.0
    elif scale > 0.5:
        b, below, above = Image.blend(a, b, weight), 0.0, weight
    else:
        a, below, above = Image.blend(a, b, weight), weight, 1.0
    size = [max(int(scale * side), 1) for side in a.size]
    corner = [
        min(max(random.randrange(side) - s // 2, 0), side - s)
        for side, s in zip(a.size, size, strict=True)
    ]
    a.paste(b.resize(size, Image.Resampling.NEAREST), corner)
    area = size[0] * size[1] / (a.width * a.height)
    return _to_float(a), (1 - area) * below + area * above


def _draw_ops() -> list:
    return [(random.choice(OPS), random.random()) for _ in range(2)]


def _transform(image: Image.Image, ops: list) -> Image.Image:
    for op, level in ops:
        image = op(image, level)
    return image


def _to_float(image: Image.Image) -> np.ndarray:
    return np.multiply(np.asarray(image), 1 / 255, dtype=np.float32)


def preset_batches(images: np.ndarray) -> Callable[[], int]:
    """A contender. It is spared the cost of stacking its results."""
    return lambda: len([preset_randaugment(x) for x in images])


def randmsaugment_batches(images: np.ndarray) -> Callable[[], int]:
    return lambda: len([randmsaugment(x, images[random.randrange(len(images))]) for x in images])
