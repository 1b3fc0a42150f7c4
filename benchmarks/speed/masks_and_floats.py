"""Flip and crop, and Preset-RandAugment, on uint8 images with masks and on float32 images.

Every contender draws for each image, and returns float32 images. The peers get their own layout
before the clock starts, and are spared the cost of stacking their results.
"""

import random
from collections.abc import Callable

import numpy as np

Work = Callable[[], int]

PAD, IGNORED = 4, 255


def _inputs(images: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray | None]:
    if kind == "masks":
        return images, images[..., 1] // 86  # Three classes.
    return np.float32(images / 255), None


def ours(images: np.ndarray, method: str, kind: str) -> Work:
    import jax

    import randms

    augment, step = getattr(randms, method)(), jax.device_put(0)
    batch, value_range = jax.device_put(_inputs(images, kind)), (0, 1) if kind == "floats" else None

    @jax.jit
    def run(step: jax.Array, images: jax.Array, masks: jax.Array | None) -> tuple:
        return step + 1, augment(jax.random.key(step), images, masks=masks, value_range=value_range)

    def work() -> int:
        nonlocal step
        step, _ = jax.block_until_ready(run(step, *batch))
        return len(images)

    return work


def albumentations(images: np.ndarray, method: str, kind: str) -> Work:
    import albumentations as A
    import cv2

    from benchmarks.speed.opencv_pipeline import preset

    cv2.setNumThreads(1)
    flip_and_crop = [
        A.HorizontalFlip(),
        A.Pad(PAD, border_mode=cv2.BORDER_REFLECT_101),
        A.RandomCrop(*images.shape[1:3]),
    ]
    steps = flip_and_crop if method == "basic" else [preset(fill_mask=IGNORED)]
    images, masks = _inputs(images, kind)
    if masks is None:
        augment = A.Compose(steps, seed=0)
        return lambda: len([augment(image=x) for x in images])
    augment = A.Compose([*steps, A.ToFloat(max_value=255)], seed=0)
    return lambda: len([augment(image=x, mask=m) for x, m in zip(images, masks, strict=True)])


def torchvision(images: np.ndarray, method: str, kind: str) -> Work:
    """Its RandAugment refuses masks, so the 14 ops are its single transforms."""
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    fade, fill = (0.05, 0.95), {tv_tensors.Image: 0, tv_tensors.Mask: IGNORED}

    ops = [
        v2.Identity(),
        v2.RandomAutocontrast(p=1),
        v2.RandomEqualize(p=1),
        *(v2.ColorJitter(**{name: fade}) for name in ("brightness", "saturation", "contrast")),
        v2.RandomAdjustSharpness(0.5, p=1),
        v2.RandomPosterize(6, p=1),
        v2.RandomSolarize(0.5 if kind == "floats" else 128, p=1),
        v2.RandomRotation(30, fill=fill),
        v2.RandomAffine(0, shear=(-16.7, 16.7, 0, 0), fill=fill),
        v2.RandomAffine(0, shear=(0, 0, -16.7, 16.7), fill=fill),
        v2.RandomAffine(0, translate=(0.3, 0), fill=fill),
        v2.RandomAffine(0, translate=(0, 0.3), fill=fill),
    ]
    crop = v2.RandomCrop(images.shape[1:3], PAD, padding_mode="reflect")
    flip_and_crop, to_float = (
        [v2.RandomHorizontalFlip(), crop],
        v2.ToDtype(torch.float32, scale=True),
    )

    images, masks = _inputs(images, kind)
    samples = [{"image": tv_tensors.Image(np.moveaxis(x, 2, 0).copy())} for x in images]
    for sample, mask in zip(samples, () if masks is None else masks, strict=False):
        sample["mask"] = tv_tensors.Mask(mask)

    def augment(sample: dict) -> dict:
        for step in flip_and_crop if method == "basic" else random.choices(ops, k=2):
            sample = step(sample)
        return sample if masks is None else to_float(sample)

    return lambda: len([augment(sample) for sample in samples])
