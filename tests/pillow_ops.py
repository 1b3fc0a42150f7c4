"""The 14 ops as Pillow does them: the reference for ours."""

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def enhanced(enhancer, factor):
    """Rounded down, as by Pillow up to 13.0. A later op can magnify the one level of difference."""
    start, end = (np.asarray(x, np.float32) for x in (enhancer.degenerate, enhancer.image))
    return Image.fromarray((start + np.float32(factor) * (end - start)).clip(0, 255).astype("u1"))


def _affine(image, *coefficients):
    return image.transform(image.size, Image.Transform.AFFINE, coefficients)


OPS = {
    "identity": lambda x, v: x,
    "autocontrast": lambda x, v: ImageOps.autocontrast(x),
    "equalize": lambda x, v: ImageOps.equalize(x),
    "brightness": lambda x, v: enhanced(ImageEnhance.Brightness(x), v),
    "color": lambda x, v: enhanced(ImageEnhance.Color(x), v),
    "contrast": lambda x, v: enhanced(ImageEnhance.Contrast(x), v),
    "sharpness": lambda x, v: enhanced(ImageEnhance.Sharpness(x), v),
    "posterize": lambda x, v: ImageOps.posterize(x, int(v)),
    "solarize": lambda x, v: ImageOps.solarize(x, v),
    "rotate": lambda x, v: x.rotate(v),
    "shear_x": lambda x, v: _affine(x, 1, v, 0, 0, 1, 0),
    "shear_y": lambda x, v: _affine(x, 1, 0, 0, v, 1, 0),
    "translate_x": lambda x, v: _affine(x, 1, 0, v, 0, 1, 0),
    "translate_y": lambda x, v: _affine(x, 1, 0, 0, 0, 1, v),
}


def pillow(name, pixels, value=0.0):
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    return np.asarray(OPS[name](image, float(value))).reshape(pixels.shape)


def pillow_policy(pixels, draw):
    """One example's Preset-RandAugment draw, replayed in Pillow."""
    for op, value in zip(draw["op"], draw["value"], strict=True):
        pixels = pillow(list(OPS)[op], pixels, value)
    return pixels
