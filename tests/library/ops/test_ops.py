import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from randms import ops
from tests.pillow_ops import OPS, pillow

pytestmark = pytest.mark.slow

RANGES = {
    **dict.fromkeys(["brightness", "color", "contrast", "sharpness"], (0, 2)),
    **dict.fromkeys(["shear_x", "shear_y"], (-1, 1)),
    **dict.fromkeys(["translate_x", "translate_y"], (-40, 40)),
    "posterize": (1, 8.99),
    "solarize": (0, 256),
    "rotate": (-180, 180),
}
WITHIN_A_LEVEL = {"autocontrast", "brightness", "color", "contrast", "sharpness"}
NEARLY_ALL_PIXELS = {"rotate", "shear_x", "shear_y"}


def run(name, images, values):
    op = getattr(ops, name)
    return np.asarray(jax.jit(jax.vmap(op))(*((images, values) if name in RANGES else (images,))))


def assert_like_pillow(name, images, values):
    values = np.float32(values)
    ours = run(name, images, values)
    theirs = np.stack([pillow(name, x, v) for x, v in zip(images, values, strict=True)])
    assert ours.dtype == np.uint8
    if name in NEARLY_ALL_PIXELS:
        assert (ours == theirs).all(-1).mean() >= 0.999
    else:
        assert np.abs(ours.astype(int) - theirs).max() <= (name in WITHIN_A_LEVEL)


def values_for(name, count):
    return np.random.default_rng(0).uniform(*RANGES.get(name, (0, 0)), count)


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("shape", [(32, 32, 3), (45, 27, 1), (150, 224, 3)], ids=str)
def test_agrees_with_pillow_on_photos(photos, name, shape):
    mode = "RGB" if shape[2] == 3 else "L"
    resized = [Image.fromarray(x).convert(mode).resize(shape[1::-1]) for x in photos]
    assert_like_pillow(name, np.stack(resized).reshape(-1, *shape), values_for(name, len(photos)))


@settings(max_examples=4)
@given(st.sampled_from([1, 2, 3, 19]), st.sampled_from([1, 2, 23]), st.sampled_from([1, 3]))
def test_agrees_with_pillow_on_noise_of_awkward_shapes(height, width, channels):
    images = np.random.default_rng(0).integers(256, size=(32, height, width, channels), dtype="u1")
    for name in ("equalize", "autocontrast", "sharpness", "rotate", "translate_y"):
        assert_like_pillow(name, images, values_for(name, 32))


@pytest.mark.parametrize("name", OPS)
def test_floats_agree_with_pillow_but_for_its_rounding(photos, name):
    values = np.float32(values_for(name, len(photos)))
    ours = 255 * run(name, np.float32(photos / 255), values)
    theirs = np.stack([pillow(name, x, v) for x, v in zip(photos, values, strict=True)])
    close = abs(ours - theirs) <= (1.51 if name in {*WITHIN_A_LEVEL, "equalize"} else 1e-3)
    assert close.mean() >= (0.999 if name in NEARLY_ALL_PIXELS else 1)


@pytest.mark.parametrize("channels", [2, 4, 13])
@pytest.mark.parametrize("name", ["equalize", "autocontrast", "sharpness", "translate_x"])
def test_other_channels_are_each_a_grey_image(name, channels):
    images = np.random.default_rng(0).integers(30, 256, size=(3, 19, 23, channels), dtype="u1")
    values = np.float32(values_for(name, 3) / 2)
    theirs = [
        np.dstack([pillow(name, x[..., c, None], v) for c in range(channels)])
        for x, v in zip(images, values, strict=True)
    ]
    np.testing.assert_allclose(run(name, images, values), np.int32(theirs), atol=1)


def test_contrast_of_other_channels_is_about_the_mean_of_all():
    image = np.random.default_rng(0).random((5, 6, 4), np.float32)
    np.testing.assert_allclose(ops.contrast(image, 0.5), (image + image.mean()) / 2, atol=1e-6)


@pytest.mark.parametrize("op", [ops.color, ops.hue])
def test_an_op_that_needs_colour_says_so(op):
    with pytest.raises(ValueError, match=f"{op.__name__} needs grey or RGB .* 4 channels"):
        op(np.zeros((5, 5, 4), np.uint8), 0.5)


def test_right_angles_and_half_pixels_are_exact():
    images = np.random.default_rng(0).integers(256, size=(5, 12, 17, 3), dtype="u1")
    for name, values in [
        ("rotate", [0, 90, 180, 270, -90]),
        ("translate_x", [0.5, -0.5, 0.49999997, 2.5, 1e9]),
    ]:
        values = np.float32(values)
        theirs = [pillow(name, x, v) for x, v in zip(images, values, strict=True)]
        np.testing.assert_array_equal(run(name, images, values), theirs)


def test_equalize_does_not_wrap_past_255():
    image = np.full((32, 32, 1), 10, np.uint8)
    image[3, 4] = 200
    assert ops.equalize(image)[3, 4, 0] == 255


@pytest.mark.parametrize(("threshold", "inverted"), [(0, 256), (1, 255), (255, 1), (256, 0)])
def test_solarize_at_the_ends_of_its_range(threshold, inverted):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    assert (ops.solarize(ramp, threshold) != ramp).sum() == inverted


@pytest.mark.parametrize("op", [ops.autocontrast, ops.equalize])
def test_a_flat_channel_is_left_alone(op):
    image = np.random.default_rng(0).integers(50, 100, (32, 32, 3), dtype="u1")
    image[..., 1] = 77
    out = np.asarray(jax.jit(op)(image))
    assert (out[..., 1] == 77).all()
    assert out[..., 0].max() >= 254


@pytest.mark.parametrize("side", [32, 64, 96, 3400])  # The last one's sum overflows int32.
def test_contrast_keeps_a_flat_image(side):
    assert (
        np.asarray(jax.jit(ops.contrast)(np.full((side, side, 1), 200, "u1"), 0.1)) == 200
    ).all()


def test_shear_is_about_the_corner():
    line = np.zeros((15, 23, 1), np.uint8)
    line[:, 11] = 255
    sheared = np.asarray(ops.shear_x(line, 0.3))
    np.testing.assert_array_equal(sheared, pillow("shear_x", line, 0.3))
    assert (sheared[0].argmax(), sheared[-1].argmax()) == (11, 7)


def test_refuses_other_ranges_and_batches():
    with pytest.raises(TypeError, match="equalize takes uint8 or floats"):
        ops.equalize(np.zeros((4, 4, 3), np.int32))
    with pytest.raises(ValueError, match="from 0 to 1"):
        ops.invert(np.full((4, 4, 3), 255.0))
    with pytest.raises(ValueError, match="HWC"):
        ops.rotate(np.zeros((2, 4, 4, 3), np.uint8), 10)
