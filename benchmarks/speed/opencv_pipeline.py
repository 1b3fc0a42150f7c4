"""Preset-RandAugment on OpenCV, with the nearest op of albumentations to each of the 14."""

from collections.abc import Callable

import albumentations as A
import cv2
import numpy as np

FADE, TURN, SLANT, SHIFT = (0.05, 0.95), (-30, 30), (-16.7, 16.7), (-0.3, 0.3)


def preset_batches(images: np.ndarray) -> Callable[[], int]:
    """A contender. It is spared the cost of stacking its results."""
    augment = A.Compose([preset(), A.ToFloat(max_value=255)], seed=0)
    return lambda: len([augment(image=x)["image"] for x in images])


def preset(fill_mask: int = 0) -> A.SomeOf:
    def enhancer(name: str) -> A.ColorJitter:
        unchanged = {"brightness": (1, 1), "contrast": (1, 1), "saturation": (1, 1), "hue": (0, 0)}
        return A.ColorJitter(**unchanged | {name: FADE}, p=1)

    def warp(**values: object) -> A.Affine:
        return A.Affine(**values, interpolation=cv2.INTER_NEAREST, fill_mask=fill_mask, p=1)

    ops = [
        A.NoOp(p=1),
        A.AutoContrast(method="pil", p=1),
        A.Equalize(mode="cv", p=1),
        *map(enhancer, ["brightness", "saturation", "contrast"]),
        A.Sharpen(alpha=FADE, p=1),
        A.Posterize(num_bits=(4, 7), p=1),
        A.Solarize(threshold_range=(0, 1), p=1),
        warp(rotate=TURN),
        warp(shear={"x": SLANT, "y": (0, 0)}),
        warp(shear={"x": (0, 0), "y": SLANT}),
        warp(translate_percent={"x": SHIFT, "y": (0, 0)}),
        warp(translate_percent={"x": (0, 0), "y": SHIFT}),
    ]
    return A.SomeOf(ops, n=2, replace=True, p=1)
