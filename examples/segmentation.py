"""Trains a small U-Net on a few images, with flip and crop and with RandMSAugment.

    python examples/segmentation.py FOLDER --classes=3

FOLDER holds `images/NAME.jpg` and `masks/NAME.png`, whose pixels are class numbers. A third of the
images are the test set. Each seed draws its training and validation images from the rest.
"""

import argparse
import functools
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from PIL import Image

import randms

SIZE, BATCH = (128, 96), 8
RECIPES = {
    "flip and crop": randms.basic(pad=12),
    "RandMSAugment": randms.chain(randms.basic(pad=12), randms.randmsaugment()),
}


class UNet(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        def conv(x: jax.Array, width: int, stride: int = 1) -> jax.Array:
            return nn.relu(nn.GroupNorm(4)(nn.Conv(width, (3, 3), stride)(x)))

        skips = [4 * x - 2]
        for width in (12, 24, 32, 48):
            skips.append(conv(skips[-1], width, stride=2))
        x = conv(skips.pop(), 48)
        for width in (32, 16, 8):
            x = conv(jnp.concatenate([x.repeat(2, 1).repeat(2, 2), skips.pop()], -1), width)
        x = jnp.concatenate([x.repeat(2, 1).repeat(2, 2), skips.pop()], -1)
        return nn.Dense(self.classes)(x)


@functools.partial(jax.jit, static_argnames=("augment", "network", "optimizer"))
def train_step(state, key, images, masks, *, augment, network, optimizer):
    images, masks = augment(key, images, masks=masks, num_classes=network.classes)
    if isinstance(augment, randms.Transform):  # A Mixer's masks are soft already.
        masks = jax.nn.one_hot(masks, network.classes)

    def loss(params):  # A pixel with no class is a row of zeros, and costs nothing.
        return optax.softmax_cross_entropy(network.apply(params, images), masks).mean()

    params, moments = state
    updates, moments = optimizer.update(jax.grad(loss)(params), moments, params)
    return optax.apply_updates(params, updates), moments


def train(images, masks, seed, steps, *, augment, network, optimizer):
    init_key, key = jax.random.split(jax.random.key(seed))
    params = jax.jit(network.init)(init_key, images[:1] / 255)
    state, parts = (params, optimizer.init(params)), {"network": network, "optimizer": optimizer}
    for step, rows in enumerate(np.random.default_rng(seed).choice(len(images), (steps, BATCH))):
        batch = jax.random.fold_in(key, step), images[rows], masks[rows]
        state = train_step(state, *batch, augment=augment, **parts)
    return state[0]


def read(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    images, masks = [], []
    for path in sorted(folder.glob("images/*.jpg")):
        images.append(Image.open(path).convert("RGB").resize(SIZE))
        mask = Image.open(folder / "masks" / f"{path.stem}.png")
        masks.append(mask.resize(SIZE, Image.Resampling.NEAREST))
    if not images:
        raise SystemExit(f"There is no images/*.jpg in {folder}.")
    return np.stack(images), np.stack(masks)


def iou(guessed: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    """Each class's intersection over union, in %, over all pixels that have a class."""
    a, b = (x[true < classes][:, None] == np.arange(classes) for x in (guessed, true))
    return 100 * (a & b).sum(0) / np.maximum((a | b).sum(0), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 20])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--score-on", choices=["test", "validation"], default="test")
    args = parser.parse_args()

    images, masks = read(args.folder)
    test, rest = np.split(np.random.default_rng(0).permutation(len(images)), [len(images) // 3])
    if max(args.sizes) >= len(rest):
        parser.error(f"--sizes must be below {len(rest)}, the images outside the test set")
    network = UNet(args.classes)
    optimizer = optax.adamw(optax.cosine_decay_schedule(0.005, args.steps))

    for size in args.sizes:
        for name, augment in RECIPES.items():
            scores = []
            for seed in range(args.seeds):
                rows, validation = np.split(np.random.default_rng(seed).permutation(rest), [size])
                parts = {"augment": augment, "network": network, "optimizer": optimizer}
                params = train(images[rows], masks[rows], seed, args.steps, **parts)
                scored = test if args.score_on == "test" else validation
                logits = jax.jit(network.apply)(params, images[scored] / 255)
                scores.append(iou(np.asarray(logits).argmax(-1), masks[scored], args.classes))
            print(
                f"{size} images, {name}: mean IoU {np.mean(scores):.1f}, "
                f"by seed {np.mean(scores, 1).round(1)}, by class {np.mean(scores, 0).round(1)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
