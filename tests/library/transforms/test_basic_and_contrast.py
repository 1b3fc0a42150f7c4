import jax
import numpy as np
import pytest

import randms
from tests.pillow_ops import pillow

KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(256, size=(200, 9, 13, 3), dtype="u1")
LABELS = np.ones((200, 1))


def drawn_and_applied(augment):
    draws = jax.device_get(augment.draw_batch(KEY, IMAGES.shape))
    return draws.params, np.round(np.asarray(augment.apply_batch(draws, IMAGES, LABELS)[0]) * 255)


def test_basic_flips_then_crops_a_reflected_image():
    draws, out = drawn_and_applied(randms.basic(pad=2))
    for image, flip, (y, x), ours in zip(
        IMAGES, draws["flip"], draws["shift"] + 2, out, strict=True
    ):
        padded = np.pad(image[:, ::-1] if flip else image, [(2, 2), (2, 2), (0, 0)], "reflect")
        np.testing.assert_array_equal(ours, padded[y : y + 9, x : x + 13])
    assert 0.4 < draws["flip"].mean() < 0.6
    assert len({*map(tuple, draws["shift"])}) == 25


def test_basic_can_be_turned_off():
    np.testing.assert_array_equal(drawn_and_applied(randms.basic(flip=False, pad=0))[1], IMAGES)


def test_contrast_is_pillows_over_the_whole_range():
    draws, out = drawn_and_applied(randms.contrast())
    theirs = [pillow("contrast", x, v) for x, v in zip(IMAGES, draws["factor"], strict=True)]
    np.testing.assert_allclose(out, theirs, atol=1)
    np.testing.assert_allclose(
        [draws["factor"].min(), draws["factor"].max()], [0.1, 1.9], atol=0.05
    )


def test_quarter_turns_are_numpy_s_and_need_a_square():
    images, turn = (
        np.random.default_rng(0).integers(256, size=(32, 5, 5, 3), dtype=np.uint8),
        randms.quarter_turn(),
    )
    turns = np.asarray(turn.draw_batch(jax.random.key(0), images.shape).params["turns"])
    expected = [np.rot90(image, count) / 255 for image, count in zip(images, turns, strict=True)]
    np.testing.assert_allclose(turn(jax.random.key(0), images), expected, atol=1e-6)
    assert set(turns) == {0, 1, 2, 3}
    with pytest.raises(ValueError, match="square"):
        turn(jax.random.key(0), images[:, :4])
