import jax
import numpy as np
import pytest

import randms
from tests.pillow_ops import OPS, pillow_policy

KEY = jax.random.key(0)
NAMES = list(OPS)


def draws_of(augment, count=4000, shape=(20, 40, 3)):
    return jax.device_get(augment.draw_batch(KEY, (count, *shape)).params)


@pytest.mark.parametrize("vectorize", [False, True])
def test_a_draw_replays_in_pillow(photos, vectorize):
    images, augment = np.tile(photos, (4, 1, 1, 1)), randms.preset_randaugment()
    draws = jax.device_get(augment.draw_batch(KEY, images.shape))
    out, _ = augment.apply_batch(draws, images, np.ones((256, 1)), vectorize=vectorize)
    theirs = [pillow_policy(x, randms.row(draws.params, i)) for i, x in enumerate(images)]
    # A second op can magnify the first one's one-level difference.
    assert (np.abs(np.round(np.asarray(out) * 255) - theirs) <= 1).mean() > 0.998


def test_one_compiled_function_draws_every_op_evenly():
    draw = jax.jit(lambda key: randms.preset_randaugment().draw(key, (32, 32, 3)))
    drawn = np.ravel(
        [draw(key)["op"] for key in np.asarray(jax.random.split(jax.random.PRNGKey(0), 1400))]
    )
    np.testing.assert_allclose(np.bincount(drawn, minlength=14), 200, atol=50)


def test_values_span_torchssls_ranges():
    draws = draws_of(randms.preset_randaugment())
    expected = {
        **dict.fromkeys(["brightness", "color", "contrast", "sharpness"], (0.05, 0.95)),
        **dict.fromkeys(["shear_x", "shear_y"], (-0.3, 0.3)),
        "posterize": (4, 7),
        "solarize": (0, 256),
        "rotate": (-30, 30),
        "translate_x": (-12, 12),
        "translate_y": (-6, 6),
    }
    for name, (low, high) in expected.items():
        values = draws["value"][draws["op"] == NAMES.index(name)]
        found = [values.min(), values.mean(), values.max()]
        np.testing.assert_allclose(found, [low, (low + high) / 2, high], atol=0.04 * (high - low))


def test_rotation_goes_both_ways():
    images = np.zeros((400, 33, 33, 1), np.uint8)
    images[:, 15:18, 28:31] = 255
    only_rotate = randms.preset_randaugment(n=1, exclude=[n for n in NAMES if n != "rotate"])
    out, _ = only_rotate(KEY, images, np.ones((400, 1)))
    up, down = np.sum(out[:, :16], (1, 2, 3)), np.sum(out[:, 17:], (1, 2, 3))
    assert 150 < (up > down).sum() < 230
    assert 150 < (down > up).sum() < 230


def test_cutout_is_a_grey_square_of_up_to_half_the_width():
    augment = randms.preset_randaugment(cutout=True, exclude=NAMES[1:])
    out, _ = augment(KEY, np.zeros((300, 32, 32, 3), np.uint8), np.ones((300, 1)))
    out = np.round(np.asarray(out) * 255)
    assert {*map(tuple, out.reshape(-1, 3))} == {(0, 0, 0), (125, 123, 114)}
    widths = out.any((1, 3)).sum(1)
    assert (widths.min(), widths.max()) == (1, 16)


def test_an_unknown_exclusion_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r"'rotat'.*rotate"):
        randms.preset_randaugment(exclude=["rotat"])
