import colorsys

import jax
import numpy as np
import pytest
import scipy.ndimage
from PIL import Image

import randms
from tests.library.quickly import quickly
from tests.pillow_ops import pillow

KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(256, size=(8, 7, 9, 3), dtype="u1")


def turn_hue(image, turn):
    def pixel(rgb):
        hue, *rest = colorsys.rgb_to_hsv(*rgb)
        return colorsys.hsv_to_rgb((hue + turn) % 1, *rest)

    return np.uint8(np.round(255 * np.apply_along_axis(pixel, 2, image / 255)))


def test_jitter_is_pillows_three_enhancers_and_a_turn_of_the_hue_in_the_drawn_order():
    jitter = randms.color_jitter(probability=1)
    draws = jax.device_get(jitter.draw_batch(KEY, IMAGES.shape))
    found = 255 * quickly(jitter.apply_batch, draws, IMAGES)
    for image, ours, ops, values in zip(IMAGES, found, *draws.params.values(), strict=True):
        for op, value in zip(ops, values, strict=True):
            name = ("brightness", "contrast", "color", "hue")[op]
            image = turn_hue(image, value) if name == "hue" else pillow(name, image, value)
        np.testing.assert_allclose(ours, image, atol=2.01)


def test_jitter_draws_every_order_and_torchvisions_ranges():
    jitter = randms.color_jitter(brightness=1.5, contrast=0.4, hue=0.1, probability=1)
    op, value = jax.device_get(jitter.draw_batch(KEY, (2400, 4, 4, 3)).params).values()
    np.testing.assert_allclose(np.unique(op, axis=0, return_counts=True)[1], [100] * 24, rtol=0.35)
    ranges = [(value[op == i].min(), value[op == i].max()) for i in range(4)]
    np.testing.assert_allclose(ranges, [(0, 2.5), (0.6, 1.4), (0.2, 1.8), (-0.1, 0.1)], atol=0.01)


def test_other_channels_take_brightness_and_contrast_and_no_colour():
    images = np.full((2, 5, 5, 4), 0.25, np.float32)
    for augment in (randms.color_jitter, randms.random_grayscale):
        with pytest.raises(ValueError, match=f"{augment.__name__} needs grey or RGB"):
            augment()(KEY, images, value_range=(0, 1))
    jitter = randms.color_jitter(saturation=0, hue=0, probability=1)
    op, value = jitter.draw_batch(KEY, images.shape).params.values()
    found = quickly(jitter, KEY, images, value_range=(0, 1))
    np.testing.assert_allclose(found[:, 0, 0, 0], 0.25 * value[op == 0], atol=1e-6)


def test_grey_is_pillows():
    found = quickly(randms.random_grayscale(probability=1), KEY, IMAGES)
    expected = [Image.fromarray(x).convert("L").convert("RGB") for x in IMAGES]
    np.testing.assert_array_equal(np.round(255 * found), np.stack(expected))


@pytest.mark.parametrize("radius", [None, 3])
def test_blur_is_scipys_with_mirrored_borders(radius):
    blur, images = randms.gaussian_blur(radius=radius, probability=1), np.float32(IMAGES / 255)
    sigmas = np.asarray(blur.draw_batch(KEY, images.shape).params["sigma"])
    expected = [
        scipy.ndimage.gaussian_filter(x, float(s), mode="mirror", radius=radius or 1, axes=(0, 1))
        for x, s in zip(images, sigmas, strict=True)
    ]
    np.testing.assert_allclose(quickly(blur, KEY, images, value_range=(0, 1)), expected, atol=1e-5)
