"""Any number of channels, full precision, and gradients with respect to the pixels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms
from randms.catalogue import METHODS
from randms.transforms.preset_randaugment import PRESET
from tests.library.quickly import quickly

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
UNIT = {"value_range": (0, 1)}
FLOATS = np.random.default_rng(0).random((12, 20, 20, 3), np.float32)
LABELS = np.eye(12, dtype=np.float32)
NEGATIVE = randms.Transform(lambda key, shape: (), lambda draw, image: 255 - image)


@pytest.mark.parametrize(("channels", "value_range"), [(2, None), (13, (0, 65535))])
def test_flip_and_crop_keep_every_one_of_16_bits(channels, value_range):
    images = np.random.default_rng(0).integers(2**16, size=(4, 14, 9, channels), dtype="u2")
    draws = jax.device_get(randms.basic().draw_batch(KEY, images.shape))
    out = quickly(randms.basic().apply_batch, draws, images, value_range=value_range)
    out = np.round(out if value_range else 65535 * out)
    for image, ours, flip, (y, x) in zip(images, out, *draws.params.values(), strict=True):
        padded = np.pad(image[:, ::-1] if flip else image, [(4, 4), (4, 4), (0, 0)], "reflect")
        np.testing.assert_array_equal(ours, padded[y + 4 : y + 18, x + 4 : x + 13])


def test_ops_among_mixers_round_8_bit_images_and_no_others():
    augment = randms.both_apart(randms.preset_randaugment(exclude=["posterize"]))
    narrow = 0.5 + FLOATS / 255  # Two levels of 8 bits.
    fine, _ = quickly(augment, KEY, narrow, LABELS, **UNIT)
    assert min(len(np.unique(image)) for image in fine) > 200
    coarse, _ = quickly(randms.both_apart(randms.contrast()), KEY, np.uint8(255 * FLOATS), LABELS)
    np.testing.assert_allclose(255 * coarse, np.round(255 * coarse), atol=1e-4)


@pytest.mark.parametrize("name", METHODS)
def test_every_model_free_method_takes_four_float_channels(name):
    augment, images = METHODS[name](), np.zeros((2, 9, 8, 4), np.float32)
    if isinstance(augment, randms.Augmentation):
        out, _ = jax.eval_shape(lambda: augment(KEY, images, np.eye(2), **UNIT))
        assert (out.shape, out.dtype) == (images.shape, np.float32)


def test_a_table_leaves_out_the_op_that_needs_colour():
    drawn = randms.preset_randaugment().draw_batch(KEY, (6500, 9, 9, 4)).params["op"]
    rates = dict(zip(PRESET, np.bincount(np.ravel(drawn)) / drawn.size, strict=True))
    assert rates.pop("color") == 0
    np.testing.assert_allclose([*rates.values()], 1 / 13, rtol=0.12)


def test_a_fill_has_one_number_or_one_a_channel():
    white = np.ones((1, 4, 4, 2), np.float32)
    erased = quickly(randms.cutout(fill=(0.123, 0.5)), KEY, white, **UNIT)
    np.testing.assert_allclose(erased.min((0, 1, 2)), [0.123, 0.5], atol=1e-7)
    with pytest.raises(ValueError, match="fill has 3 numbers, and the images have 2 channels"):
        randms.cutout(fill=(0, 0, 0))(KEY, white, **UNIT)


def test_a_transform_of_8_bits_still_gets_those_and_refuses_a_gradient():
    out = quickly(randms.chain(NEGATIVE, randms.none()), KEY, FLOATS, **UNIT)
    np.testing.assert_allclose(out, 1 - np.round(255 * FLOATS) / 255, atol=1e-6)
    with pytest.raises(TypeError, match="floats=True"):
        jax.eval_shape(jax.grad(lambda x: NEGATIVE(KEY, x, **UNIT).sum()), FLOATS)


def test_black_and_white_pixels_get_their_whole_gradient():
    def total(images):
        return randms.chain(randms.basic(pad=0), randms.mixup())(KEY, images, LABELS, **UNIT)[
            0
        ].sum()

    np.testing.assert_allclose(quickly(jax.grad(total), FLOATS.round()).mean(0), 1, atol=1e-5)


SMOOTH = {
    "crops": randms.chain(randms.basic(), randms.random_resized_crop(), randms.cutout()),
    "ops": randms.preset_randaugment(exclude=["posterize", "solarize", "equalize"]),
    "simclr": randms.chain(randms.color_jitter(probability=1), randms.gaussian_blur()),
    "between mixers": randms.chain(randms.resizemix(), randms.contrast(), randms.mixup()),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_the_gradient_is_that_of_finite_differences(name):
    random, masks = np.random.default_rng(1), np.zeros(FLOATS.shape[:3], np.uint8)
    weights, direction = np.float32(random.normal(size=(2, *FLOATS.shape)))
    images = 0.2 + 0.6 * FLOATS

    def score(images):  # Masks go through `jvp` too, and must not disturb it.
        out, _ = SMOOTH[name](KEY, images, masks=masks, num_classes=2, **UNIT)
        return jnp.vdot(out, weights), out

    both = jax.jit(jax.grad(score, has_aux=True))
    gradient, _ = both(images)
    step = 1e-5 * (np.sign(gradient) + direction)
    (_, above), (_, below) = both(images + step), both(images - step)
    expected = np.vdot(np.float64(above) - np.float64(below), weights) / 2
    assert expected > 1e-3
    assert np.vdot(gradient, step) == pytest.approx(expected, rel=0.02)


def test_equalize_keeps_the_order_of_floats_and_its_slope_is_their_density():
    ramp = np.linspace(0.25, 0.75, 65_536, dtype=np.float32).reshape(256, 256, 1)
    out, slope = jax.jvp(jax.jit(randms.ops.equalize), (ramp,), (np.ones_like(ramp),))
    np.testing.assert_allclose(out, 2 * ramp - 0.5, atol=0.01)
    assert (np.diff(out.ravel()[:-1000]) > 0).all()
    np.testing.assert_allclose(slope.ravel()[1000:-1000], 2, rtol=0.02)
