"""The stored values are torchvision 0.29's: each op's mean count an image, and its magnitudes."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import randms
from randms.transforms.autoaugment import OPS
from tests.library.quickly import quickly
from tests.pillow_ops import pillow

KEY = jax.random.key(0)
STORED = json.loads(Path(__file__).with_name("torchvision_autoaugment.json").read_text())
ENHANCERS = ("brightness", "color", "contrast", "sharpness")


def values_by_op(augment, channels=3):
    draws = jax.device_get(augment.draw_batch(KEY, (40_000, 96, 331, channels)).params)
    found = {name: draws["value"][draws["op"] == i] for i, name in enumerate(OPS)}
    return {name: x for name, x in found.items() if len(x) and name != "identity"}


@pytest.mark.parametrize("policy", STORED)
def test_ops_come_at_torchvisions_rates_and_magnitudes(policy):
    drawn = values_by_op(randms.autoaugment(policy=policy))
    assert drawn.keys() == STORED[policy].keys()
    for name, (rate, magnitudes) in STORED[policy].items():
        assert len(drawn[name]) / 40_000 == pytest.approx(rate, abs=0.008)
        values = drawn[name] - (name in ENHANCERS)
        np.testing.assert_allclose(np.unique(abs(values).round(3)), magnitudes or [0], atol=2e-3)
        if magnitudes and name not in ("posterize", "solarize"):
            assert abs(np.sign(values).mean()) < 0.15


def test_pixels_are_pillows():
    images = np.random.default_rng(0).integers(40, 200, size=(32, 20, 24, 3), dtype="u1")
    augment = randms.autoaugment(policy="svhn")
    draws = jax.device_get(augment.draw_batch(KEY, images.shape))
    expected = []
    for image, ops, values in zip(images, *draws.params.values(), strict=True):
        for name, value in zip(np.array([*OPS])[ops], values, strict=True):
            image = 255 - image if name == "invert" else pillow(name, image, value)
        expected.append(image)
    assert (abs(255 * quickly(augment.apply_batch, draws, images) - expected) < 1.01).mean() > 0.999


def test_excluded_ops_and_those_that_the_images_cannot_take_are_skipped():
    drawn = values_by_op(randms.autoaugment(exclude=["solarize"]), channels=4)
    assert STORED["imagenet"].keys() - drawn.keys() == {"solarize", "invert", "color"}


def test_an_unknown_policy_is_refused():
    with pytest.raises(ValueError, match="one of imagenet, cifar10, svhn; got 'cifar100'"):
        randms.autoaugment(policy="cifar100")
