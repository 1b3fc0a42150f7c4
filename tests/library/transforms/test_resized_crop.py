import jax
import numpy as np
import pytest
import scipy.stats
from PIL import Image, ImageOps

import randms

KEY = jax.random.key(0)


def box_by_rejection(random, height, width):
    """torchvision's rule, one try at a time: (top, left, height, width)."""
    for _ in range(10):
        pixels = height * width * random.uniform(0.08, 1)
        ratio = np.exp(random.uniform(np.log(3 / 4), np.log(4 / 3)))
        h, w = round((pixels / ratio) ** 0.5), round((pixels * ratio) ** 0.5)
        if 0 < h <= height and 0 < w <= width:
            return random.integers(height - h + 1), random.integers(width - w + 1), h, w
    h, w = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
    return (height - h) // 2, (width - w) // 2, h, w


@pytest.mark.parametrize("sides", [(48, 64), (200, 20)], ids=["photo", "mostly central"])
def test_boxes_have_torchvisions_distribution(sides):
    draws = randms.random_resized_crop().draw_batch(KEY, (5000, *sides, 3)).params
    random = np.random.default_rng(0)
    expected = np.array([box_by_rejection(random, *sides) for _ in range(5000)])
    found = np.hstack([draws["corner"], draws["size"]])
    assert scipy.stats.ks_2samp(found, expected, method="asymp").statistic.max() < 0.035
    assert abs(draws["flip"].mean() - 0.5) < 0.02


@pytest.mark.parametrize("shape", [(37, 50, 3), (9, 2, 1)], ids=str)
def test_pixels_are_pillows_crop_and_bilinear_resize(shape):
    images = np.random.default_rng(0).integers(256, size=(32, *shape), dtype="u1")
    crop = randms.random_resized_crop()
    draws = jax.device_get(crop.draw_batch(KEY, images.shape).params)
    out = np.round(np.asarray(crop(KEY, images, np.eye(32))[0]) * 255)
    for i, ((y, x), (h, w)) in enumerate(zip(draws["corner"], draws["size"], strict=True)):
        image = Image.fromarray(images[i].squeeze()).crop([*map(int, (x, y, x + w, y + h))])
        image = image.resize(shape[1::-1], Image.Resampling.BILINEAR)
        expected = np.asarray(ImageOps.mirror(image) if draws["flip"][i] else image)
        np.testing.assert_allclose(out[i].squeeze(), expected, atol=1)


def test_the_whole_area_without_a_flip_changes_nothing():
    images = np.random.default_rng(0).integers(256, size=(16, 8, 8, 3), dtype="u1")
    crop = randms.random_resized_crop(area=(1, 1), aspect=(1, 1), flip=False)
    np.testing.assert_allclose(crop(KEY, images, np.eye(16))[0], images / 255, atol=1e-6)


@pytest.mark.parametrize("options", [{"area": (0, 1)}, {"area": (0.5, 2)}, {"aspect": (2, 1)}])
def test_bad_ranges_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        randms.random_resized_crop(**options)
