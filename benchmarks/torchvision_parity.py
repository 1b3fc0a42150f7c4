"""Replays our draws in torchvision v2, and prints how far the results agree.

    pip install '.[peers]'
    python -m benchmarks.torchvision_parity

The images are scikit-image's sample photographs. The masks are noise, in which any shift shows.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import skimage.data
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

import randms
from randms.transforms.autoaugment import OPS
from randms.transforms.autoaugment_policies import read_policy

HEIGHT, WIDTH, COUNT = 96, 120, 256
KEY = jax.random.key(0)
PHOTOS = [getattr(skimage.data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")]
IMAGES = np.stack([Image.fromarray(x).resize((WIDTH, HEIGHT)) for x in PHOTOS] * (COUNT // 4))
MASKS = np.random.default_rng(0).integers(21, size=IMAGES.shape[:3], dtype=np.uint8)


def affine(x: Any, shear: tuple = (0, 0), shift: tuple = (0, 0)) -> Any:
    degrees = [math.degrees(math.atan(v)) for v in shear]
    fill = 255 if isinstance(x, tv_tensors.Mask) else 0
    return F.affine(x, 0, [-round(v) for v in shift], 1, degrees, fill=fill, center=[0, 0])


WARPS: dict[str, Callable] = {
    "rotate": lambda x, v: F.rotate(x, v, fill=255 if isinstance(x, tv_tensors.Mask) else 0),
    "shear_x": lambda x, v: affine(x, shear=(v, 0)),
    "shear_y": lambda x, v: affine(x, shear=(0, v)),
    "translate_x": lambda x, v: affine(x, shift=(v, 0)),
    "translate_y": lambda x, v: affine(x, shift=(0, v)),
}
TONAL: dict[str, Callable] = {
    "identity": lambda x, v: x,
    "autocontrast": lambda x, v: F.autocontrast(x),
    "equalize": lambda x, v: F.equalize(x),
    "invert": lambda x, v: F.invert(x),
    "brightness": F.adjust_brightness,
    "color": F.adjust_saturation,
    "contrast": F.adjust_contrast,
    "sharpness": F.adjust_sharpness,
    "posterize": lambda x, v: F.posterize(x, int(v)),
    "solarize": F.solarize,
    "hue": F.adjust_hue,
}


def in_turn(names: list[str]) -> Callable:
    def replay(x: Any, draw: Any) -> Any:
        for op, value in zip(draw["op"], draw["value"], strict=True):
            if names[op] in WARPS or not isinstance(x, tv_tensors.Mask):
                x = (WARPS | TONAL)[names[op]](x, value)
        return x

    return replay


def basic(x: Any, draw: Any) -> Any:
    x = F.pad(F.horizontal_flip(x) if draw["flip"] else x, [4], padding_mode="reflect")
    return F.crop(x, *(4 + v for v in draw["shift"]), HEIGHT, WIDTH)


def resized_crop(x: Any, draw: Any, interpolation: Any = None) -> Any:
    box = *draw["corner"], *draw["size"], [HEIGHT, WIDTH]
    x = (
        F.resized_crop(x, *box)
        if not interpolation
        else F.resized_crop(x.data, *box, interpolation)
    )
    return F.horizontal_flip(x) if draw["flip"] else x


def compare(name: str, augment: randms.Transform, replay: Callable, masks: bool = True) -> None:
    draws = augment.draw_batch(KEY, IMAGES.shape)
    ours = jax.device_get(augment.apply_batch(draws, IMAGES, masks=MASKS))
    params = jax.device_get(draws.params)
    rows = [jax.tree.map(lambda x: x.tolist(), randms.row(params, i)) for i in range(COUNT)]
    images = [tv_tensors.Image(np.moveaxis(x, 2, 0).copy()) for x in IMAGES]
    theirs = np.moveaxis(np.stack([*map(replay, images, rows)]), 1, 3)
    error = abs(np.round(255 * ours[0]) - theirs)
    line = f"{name}: {(error <= 2).mean():.2%} of values within 2 levels"
    if masks:
        theirs = np.stack([*map(replay, map(tv_tensors.Mask, MASKS[:, None]), rows)])[:, 0]
        line += f", {(ours[1] == theirs).mean():.2%} of mask pixels equal"
    print(line, flush=True)


def main() -> None:
    torch.set_num_threads(1)
    for policy in v2.AutoAugmentPolicy:
        theirs = [
            [(op.lower(), chance, level or 0) for op, chance, level in pair]
            for pair in v2.AutoAugment(policy)._policies
        ]
        ours = [
            [(op.replace("_", ""), *x) for op, *x in pair] for pair in read_policy(policy.value)
        ]
        print(f"The {policy.value} policy is", "the same" if ours == theirs else "DIFFERENT")
        compare(policy.value, randms.autoaugment(policy=policy.value), in_turn([*OPS]))

    compare("preset_randaugment", randms.preset_randaugment(), in_turn([*OPS]))
    compare("basic", randms.basic(), basic)
    compare("random_resized_crop", randms.random_resized_crop(), resized_crop)

    def exact(x: Any, draw: Any) -> Any:
        is_mask = isinstance(x, tv_tensors.Mask)
        return resized_crop(x, draw, v2.InterpolationMode.NEAREST_EXACT if is_mask else None)

    compare("The same, with NEAREST_EXACT for masks", randms.random_resized_crop(), exact)
    jitter = in_turn(["brightness", "contrast", "color", "hue"])
    compare("color_jitter", randms.color_jitter(probability=1), jitter, masks=False)
    grey, blur = randms.random_grayscale(probability=1), randms.gaussian_blur(probability=1)
    compare("random_grayscale", grey, lambda x, _: F.rgb_to_grayscale(x, 3), masks=False)
    compare("gaussian_blur", blur, lambda x, d: F.gaussian_blur(x, 9, d["sigma"]), masks=False)


if __name__ == "__main__":
    main()
