"""Draws docs/images/masks.jpg: two images with masks, and six of RandMSAugment's samples of them.

    python -m benchmarks.mask_picture

The photos come with scikit-image, and their masks are thresholds. docs/library.md credits them.
"""

from pathlib import Path

import jax
import numpy as np
import skimage
from PIL import Image, ImageOps
from scipy import ndimage

import randms

OUT = Path(__file__).parents[1] / "docs" / "images" / "masks.jpg"
SIDE = 112
COLOURS = np.array([[0.27, 0.33, 0.42], [1.0, 0.78, 0.2], [0.2, 0.75, 0.65]])


def photos_and_masks() -> tuple[np.ndarray, np.ndarray]:
    coins, tissue = skimage.data.coins()[85:, 135:353], skimage.data.immunohistochemistry()
    images = np.stack(
        [ImageOps.fit(Image.fromarray(x).convert("RGB"), (SIDE, SIDE)) for x in (coins, tissue)]
    )
    grey, brown = images[0, ..., 0], images[1] @ [1.0, 0, -1]
    coin = ndimage.binary_fill_holes(grey > skimage.filters.threshold_otsu(grey))
    stain = ndimage.gaussian_filter(brown, 2) > skimage.filters.threshold_otsu(brown)
    return images, np.uint8([ndimage.binary_opening(coin), 2 * stain])


def main() -> None:
    images, masks = photos_and_masks()
    rows = np.arange(6) % 2
    augment, key = randms.randmsaugment(), jax.random.key(0)
    draws = augment.draw_batch(key, images[rows].shape)._replace(partner=1 - rows)
    mixed, soft = augment.apply_batch(draws, images[rows], masks=masks[rows], num_classes=3)

    def strip(given: np.ndarray, made: np.ndarray) -> np.ndarray:
        tiles = [np.pad(x, [(2, 2), (2, 2), (0, 0)], constant_values=1) for x in (*given, *made)]
        return np.hstack([*tiles[:2], np.ones((SIDE + 4, 16, 3)), *tiles[2:]])

    page = np.vstack([strip(images / 255, mixed), strip(COLOURS[masks], soft @ COLOURS)])
    Image.fromarray(np.uint8(np.round(255 * page))).save(OUT, quality=88, subsampling=0)


if __name__ == "__main__":
    main()
