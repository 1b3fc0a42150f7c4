"""Other libraries' RandAugment: two ops an image, uint8 in, float32 out.

Each gets the images in its own layout, and on the GPU if it can use one, before the clock starts.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image

Work = Callable[[], int]


def timm(images: np.ndarray) -> Work:
    from timm.data.auto_augment import rand_augment_transform

    augment = rand_augment_transform("rand-m9-n2-p1.0", {"interpolation": Image.Resampling.NEAREST})

    def one(x: np.ndarray) -> np.ndarray:
        return np.multiply(np.asarray(augment(Image.fromarray(x))), 1 / 255, dtype=np.float32)

    return lambda: len([one(x) for x in images])


def torchvision_each(images: np.ndarray) -> Work:
    return _torchvision(images, lambda augment, batch: [augment(x) for x in batch])


def torchvision_batch(images: np.ndarray) -> Work:
    return _torchvision(images, lambda augment, batch: augment(batch))


def kornia(images: np.ndarray) -> Work:
    import torch
    from kornia.augmentation.auto import RandAugment

    batch = _tensor(images)
    augment = RandAugment(n=2, m=9).to(batch.device)
    return _waiting(torch.no_grad()(lambda: augment(batch / 255)))


def keras(images: np.ndarray) -> Work:
    import jax
    import keras

    layer = keras.layers.RandAugment(
        value_range=(0, 255), num_ops=2, factor=0.3, interpolation="nearest"
    )
    batch, state = jax.device_put(images), [v.value for v in layer.non_trainable_variables]
    layer.build(images.shape)

    @jax.jit
    def run(state: list, batch: jax.Array) -> tuple:
        out, state = layer.stateless_call([], state, batch, training=True)
        return out / 255, state

    def work() -> int:
        nonlocal state
        _, state = jax.block_until_ready(run(state, batch))
        return len(images)

    return work


def _torchvision(images: np.ndarray, over: Callable) -> Work:
    import torch
    from torchvision.transforms import v2

    augment = v2.Compose([v2.RandAugment(num_ops=2), v2.ToDtype(torch.float32, scale=True)])
    batch = _tensor(images)
    return _waiting(lambda: over(augment, batch))


def _tensor(images: np.ndarray):
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.from_numpy(images).permute(0, 3, 1, 2).contiguous().to(device)


def _waiting(run: Callable) -> Work:
    import torch

    def work() -> int:
        count = len(run())
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return count

    return work
