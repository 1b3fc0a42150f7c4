"""RandAugment's 14 ops, as Pillow computes them.

Each takes one uint8 HWC image, grey or RGB, and returns another. Values are in Pillow's units and
may be traced.
"""

from randms.ops.colour import (
    autocontrast,
    brightness,
    color,
    contrast,
    equalize,
    identity,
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
    "identity",
    "posterize",
    "rotate",
    "sharpness",
    "shear_x",
    "shear_y",
    "solarize",
    "translate_x",
    "translate_y",
]
