import jax
import numpy as np
import pytest

import randms

KEY = jax.random.key(0)


def erase(eraser, size, shape):
    """White images after `eraser`, and its draws."""
    images, labels = np.full((size, *shape), 255, np.uint8), np.ones((size, 1), np.float32)
    draws = eraser.draw_batch(KEY, images.shape)
    return np.asarray(eraser.apply_batch(draws, images, labels)[0]), jax.device_get(draws.params)


def test_cutout_paints_a_clipped_box_about_any_pixel():
    images, draws = erase(randms.cutout(fill=(0.2, 0.4, 0.6)), 1500, (8, 12, 3))
    centres = draws["corner"] + [2, 3]
    assert {*map(tuple, centres)} == {*np.ndindex(8, 12)}
    for image, (row, column) in zip(images[:100], centres, strict=False):
        expected = np.ones((8, 12, 3))
        expected[max(row - 2, 0) : row + 2, max(column - 3, 0) : column + 3] = 0.2, 0.4, 0.6
        np.testing.assert_allclose(image, expected, atol=1e-6)


def test_random_erasing_has_the_distribution_of_the_rejection_sampler():
    height, width, random = 16, 40, np.random.default_rng(0)

    def rejection_sampler():
        while True:
            area, aspect = random.uniform(0.02, 0.4) * height * width, random.uniform(0.3, 1 / 0.3)
            size = round((area * aspect) ** 0.5), round((area / aspect) ** 0.5)
            if size[0] < height and size[1] < width:
                return size

    images, _ = erase(randms.random_erasing(fill=(0.0,)), 4000, (height, width, 1))
    erased = images[..., 0] == 0
    assert erased.any((1, 2)).mean() == pytest.approx(0.5, abs=0.03)
    erased = erased[erased.any((1, 2))]
    sizes = np.stack([erased.any(2).sum(1), erased.any(1).sum(1)], 1)
    np.testing.assert_array_equal(erased.sum((1, 2)), sizes.prod(1))
    expected = [rejection_sampler() for _ in range(4000)]
    np.testing.assert_allclose(sizes.mean(0), np.mean(expected, 0), rtol=0.04)
    np.testing.assert_allclose(sizes.std(0), np.std(expected, 0), rtol=0.08)
    np.testing.assert_allclose(erased.mean(0), erased.mean(0)[::-1, ::-1], atol=0.06)


def test_a_fill_that_cannot_be_meant_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        randms.cutout(fill=(125, 123, 114))


def test_a_grey_image_gets_the_luma_of_a_colour():
    images, _ = erase(randms.cutout(fill=(1.0, 0.0, 0.0)), 1, (4, 4, 1))
    assert images.min() == pytest.approx(0.299, abs=0.5 / 255)
