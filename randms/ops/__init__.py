"""RandAugment's 14 ops as Pillow computes them, and three more.

Each takes one HWC image, uint8 or floats in [0, 1], and returns another of that kind. Values are in
Pillow's units and may be traced. `color` and `hue` need grey or RGB; the rest take any channels.
"""

from randms.ops.blur import gaussian_blur
from randms.ops.colour import (
    autocontrast,
    brightness,
    color,
    contrast,
    equalize,
    hue,
    identity,
    invert,
    posterize,
    sharpness,
    solarize,
)
from randms.ops.geometric import rotate, shear_x, shear_y, translate_x, translate_y

__all__ = [
    "autocontrast",
    "brightness",
    "color",
    "contrast",
    "equalize",
    "gaussian_blur",
    "hue",
    "identity",
    "invert",
    "posterize",
    "rotate",
    "sharpness",
    "shear_x",
    "shear_y",
    "solarize",
    "translate_x",
    "translate_y",
]
