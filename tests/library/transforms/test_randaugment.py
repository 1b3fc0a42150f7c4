import jax
import numpy as np
import pytest

import randms
from randms.transforms.randaugment import STANDARD

SHAPE = (96, 331, 3)
ENHANCERS = ("brightness", "color", "contrast", "sharpness")


def torchvision_table(wide):
    """Each op's 31 magnitudes and whether it is signed, as torchvision defines its two spaces."""
    up_to, k = (lambda top: np.linspace(0, top, 31)), np.arange(31)
    return {
        **dict.fromkeys(["shear_x", "shear_y"], (up_to(0.99 if wide else 0.3), True)),
        "translate_x": (np.floor(up_to(32 if wide else 150 / 331 * SHAPE[1]) + 1e-9), True),
        "translate_y": (np.floor(up_to(32 if wide else 150 / 331 * SHAPE[0]) + 1e-9), True),
        "rotate": (up_to(135 if wide else 30), True),
        **dict.fromkeys(ENHANCERS, (up_to(0.99 if wide else 0.9), True)),
        "posterize": (8 - np.round(k / (30 / (6 if wide else 4))), False),
        "solarize": (np.linspace(255, 0, 31), False),
    }


def values_by_op(augment):
    draws = jax.device_get(augment.draw_batch(jax.random.key(0), (20_000, *SHAPE)).params)
    return {name: draws["value"][draws["op"] == i] for i, name in enumerate(STANDARD)}


def expected_values(name, levels, signed):
    return np.unique(np.concatenate([levels, -levels]) + (name in ENHANCERS) if signed else levels)


@pytest.mark.parametrize("wide", [True, False])
def test_trivialaugment_draws_one_op_at_every_magnitude_of_torchvisions_table(wide):
    drawn = values_by_op(randms.trivialaugment(wide=wide))
    assert sum(map(len, drawn.values())) == 20_000
    np.testing.assert_allclose([len(v) for v in drawn.values()], 20_000 / 14, rtol=0.1)
    for name, row in torchvision_table(wide).items():
        np.testing.assert_allclose(np.unique(drawn[name]), expected_values(name, *row), atol=2e-5)


def test_randaugment_draws_n_ops_at_one_magnitude_either_way():
    drawn = values_by_op(randms.randaugment(n=3, m=14))
    assert sum(map(len, drawn.values())) == 3 * 20_000
    for name, (levels, signed) in torchvision_table(wide=False).items():
        expected = expected_values(name, levels[14:15], signed)
        np.testing.assert_allclose(np.unique(drawn[name]), expected, atol=2e-5)
    assert np.mean(drawn["rotate"] > 0) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("m", [-1, 31, np.nan])
def test_a_magnitude_off_the_scale_is_refused(m):
    with pytest.raises(ValueError, match="m must be"):
        randms.randaugment(m=m)
