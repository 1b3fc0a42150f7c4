"""Masks go where the pixels go."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageOps

import randms
from randms import basic, chain, cutmix, mixup
from randms.transforms.preset_randaugment import PRESET
from tests.library.quickly import quickly
from tests.pillow_ops import pillow

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(256, size=(16, 18, 18, 3), dtype="u1")
MASKS = np.random.default_rng(1).integers(5, size=(16, 18, 18), dtype="u1")
WARPS = ("rotate", "shear_x", "shear_y", "translate_x", "translate_y")
TONAL = [name for name in PRESET if name not in WARPS]


def test_only_the_warps_of_a_table_move_a_mask_and_they_fill_it_with_the_ignored_index():
    augment = randms.preset_randaugment()
    draws = jax.device_get(augment.draw_batch(KEY, IMAGES.shape))
    images, masks = quickly(augment.apply_batch, draws, IMAGES, masks=MASKS)
    expected = []
    for mask, ops, values in zip(MASKS[..., None] + 1, *draws.params.values(), strict=True):
        for name, value in zip(np.array([*PRESET])[ops], values, strict=True):
            mask = pillow(name, mask, value) if name in WARPS else mask
        expected.append(mask[..., 0] - 1)  # Pillow's black becomes 255.
    assert masks.dtype == np.uint8
    assert set(np.unique(masks)) == {0, 1, 2, 3, 4, 255}
    assert (masks == expected).mean() >= 0.999
    np.testing.assert_array_equal(images, quickly(augment.apply_batch, draws, IMAGES))


def test_a_resized_crop_takes_pillows_nearest_pixel_and_makes_up_no_class():
    crop, two = randms.random_resized_crop(), 7 * (MASKS[:, :17, :17] % 2)
    draws = jax.device_get(crop.draw_batch(KEY, (16, 17, 17, 3)))
    _, masks = quickly(crop.apply_batch, draws, IMAGES[:, :17, :17], masks=two)
    for i, mask in enumerate(masks):
        (y, x), flip, (h, w) = randms.row(draws.params, i).values()
        cut = Image.fromarray(two[i]).crop([*map(int, (x, y, x + w, y + h))])
        cut = cut.resize((17, 17), Image.Resampling.NEAREST)
        # The middle row and column may lie on the border of two pixels.
        same = mask == np.asarray(ImageOps.mirror(cut) if flip else cut)
        assert np.delete(np.delete(same, 8, 0), 8, 1).all()
    assert set(np.unique(masks)) == {0, 7}


@pytest.mark.parametrize("vectorize", [False, True])
def test_a_mask_moves_as_an_image_of_itself_does(vectorize):
    augment = chain(basic(), randms.quarter_turn(), randms.trivialaugment(exclude=TONAL))
    draws = augment.draw_batch(KEY, (*MASKS.shape, 1))
    options = {"masks": 1000 * np.int32(MASKS), "ignore_index": -1, "vectorize": vectorize}
    images, masks = quickly(augment.apply_batch, draws, MASKS[..., None] + 1, **options)
    shown = np.round(255 * images[..., 0]) - 1
    assert (masks == -1).any()
    np.testing.assert_array_equal(masks, np.where(shown < 0, -1, 1000 * shown))


def test_a_transform_moves_soft_masks_by_nearest_pixel():
    crop = randms.random_resized_crop()
    _, soft = quickly(crop, KEY, IMAGES, masks=np.eye(5)[MASKS])
    np.testing.assert_array_equal(soft, np.eye(5)[quickly(crop, KEY, IMAGES, masks=MASKS)[1]])


def test_erasing_and_colour_leave_a_mask_alone():
    augment = chain(randms.cutout(), randms.contrast(), randms.augmix_view(exclude=WARPS, width=1))
    np.testing.assert_array_equal(quickly(augment, KEY, IMAGES, masks=MASKS)[1], MASKS)


def mirrored_half():
    """A user's mixer that moves its own image, and knows nothing of masks."""

    def apply(draw, pair):
        own = randms.Example(pair.own.image[:, ::-1], pair.own.label)
        return randms.blend(randms.Pair(own, pair.other), jnp.indices((18, 18))[1] < 8)

    return randms.Mixer(lambda key, shape: (), apply)


def by_brightness():
    """A user's mixer whose weights are a smooth function of the pixels."""
    return randms.Mixer(
        lambda key, shape: (), lambda draw, pair: randms.blend(pair, pair.other.image[..., 0] / 2)
    )


MIXERS = {
    "soft": randms.gmix(),
    "reads pixels": randms.saliencymix(),
    "randmsaugment": randms.randmsaugment(exclude=TONAL),
    "nested": chain(chain(cutmix(), basic(), randms.resizemix()), mixup()),
    "a user's": mirrored_half(),
    "smooth in the pixels": by_brightness(),
}


@pytest.mark.parametrize("name", MIXERS)
def test_a_mixer_mixes_masks_as_it_mixes_images_of_them(name):
    masks = np.where(MASKS == 4, 255, MASKS)
    images = np.float32(masks[..., None] == np.arange(4)[None, None, None])
    mixed, soft = quickly(MIXERS[name], KEY, images, masks=masks, num_classes=4, value_range=(0, 1))
    assert abs(mixed - images).mean() > 0.02
    np.testing.assert_allclose(soft, mixed, atol=1e-6)


def test_more_classes_than_channels_after_ops_that_change_values():
    augment = chain(randms.contrast(), mixup())
    draws = jax.device_get(augment.draw_batch(KEY, IMAGES.shape))
    images, labels, soft = quickly(
        augment.apply_batch, draws, IMAGES, np.arange(16) % 5, masks=MASKS, num_classes=5
    )
    lam, hot = draws.params[1]["lam"][:, None, None, None], np.eye(5)[MASKS]
    np.testing.assert_allclose(soft, lam * hot + (1 - lam) * hot[draws.partner], atol=1e-6)
    alone = quickly(augment.apply_batch, draws, IMAGES, np.arange(16) % 5, num_classes=5)
    for found, expected in zip((images, labels), alone, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_under_jit_a_number_that_names_no_class_gives_nan():
    mix = jax.jit(lambda masks: mixup()(KEY, IMAGES, masks=masks, num_classes=4)[1])
    assert np.isnan(mix(MASKS))[MASKS == 4].all()


UPSIDE_DOWN = randms.Transform(lambda key, shape: (), lambda draw, image: image[::-1])


@pytest.mark.parametrize(
    ("augment", "options", "message"),
    [
        (chain(basic(), UPSIDE_DOWN), {}, "needs a `move`"),
        (chain(UPSIDE_DOWN, mixup()), {"num_classes": 5}, "needs a `move`"),
        (randms.augmix_view(), {}, "augmix_view blends copies"),
        (mixup(), {}, "needs `num_classes`"),
        (mixup(), {"num_classes": 4}, "from 0 to 3, but range from 0 to 4"),
        (mixup(), {"num_classes": 300}, "ignore_index=255 is one of the 300 classes"),
        (basic(), {"ignore_index": -1}, "does not fit masks of uint8"),
        (basic(), {"masks": MASKS[:, 1:]}, r"of shape \(16, 18, 18\)"),
        (basic(), {"masks": np.float32(MASKS)}, "whole class numbers"),
    ],
)
def test_masks_that_would_come_out_wrong_are_refused(augment, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jax.eval_shape(lambda: augment(KEY, IMAGES, **{"masks": MASKS} | options))
