"""Through any chain of mixers, the label follows the pixels."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms
from randms import basic, chain, cutmix, mixup, resizemix
from tests.library.quickly import quickly

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def left_half_mirrored():
    """A user's mixer that moves its own image, and knows nothing of chains."""

    def apply(draw, pair):
        own = randms.Example(pair.own.image[:, ::-1], pair.own.label)
        return randms.blend(randms.Pair(own, pair.other), jnp.indices((12, 16))[1] < 8)

    return randms.Mixer(lambda key, shape: (), apply)


CHAINS = {
    "two": chain(resizemix(), cutmix()),
    "soft and shrunk": chain(randms.gmix(), randms.ip_rp(), cutmix()),
    "nested": chain(chain(cutmix(), resizemix()), randms.maybe(chain(cutmix(), cutmix()))),
    "moved between": chain(cutmix(), randms.one_of(basic(), randms.none()), cutmix()),
    "reads pixels": chain(cutmix(), randms.saliencymix(probability=1)),
    "a user's": chain(cutmix(), left_half_mirrored()),
}


@pytest.mark.parametrize("name", CHAINS)
def test_the_white_class_weighs_as_much_as_the_white_pixels(name):
    classes = np.arange(64) % 2
    images = np.uint8(255 * classes)[:, None, None, None] * np.ones((12, 16, 1), np.uint8)
    mixed, labels = CHAINS[name](KEY, images, classes, num_classes=2)
    np.testing.assert_allclose(labels[:, 1], mixed.mean((1, 2, 3)), atol=1e-5)
    np.testing.assert_allclose(labels.sum(1), 1, atol=1e-5)
    assert labels.min() >= 0


@pytest.mark.parametrize(
    "factory", [randms.preset_randaugment, partial(randms.augmix_view, width=2, depth=1)]
)
def test_the_label_follows_a_warp_between_two_mixers_and_ignores_its_fill(factory):
    warps = factory(exclude=[op for op in randms.ops.__all__ if op != "translate_x"])
    half = randms.mask_mixer(lambda key, shape: (), lambda draw, shape: jnp.indices((4, 24))[1] < 8)
    both = chain(half, warps, randms.mask_mixer(lambda key, shape: (), lambda draw, shape: 0.0))
    classes = np.arange(64) % 2
    red_or_green = np.eye(2)[classes][:, None, None] * np.ones((4, 24, 1))
    mixed, labels = quickly(both, KEY, red_or_green, classes, num_classes=2, value_range=(0, 1))
    seen = np.asarray(mixed).mean((1, 2))
    assert seen.sum(1).min() < 0.97  # Some was filled.
    np.testing.assert_allclose(labels, seen / seen.sum(1, keepdims=True), atol=1e-5)


def test_a_warp_before_the_mixers_leaves_their_labels_alone():
    warps = randms.preset_randaugment(exclude=[op for op in randms.ops.__all__ if op != "rotate"])
    both, images = chain(warps, resizemix(), cutmix()), np.zeros((8, 12, 16, 1), np.uint8)
    draws = both.draw_batch(KEY, images.shape)
    _, expected = CHAINS["two"].apply_batch(
        draws._replace(params=draws.params[1:]), images, np.eye(8)
    )
    np.testing.assert_allclose(both.apply_batch(draws, images, np.eye(8))[1], expected, atol=1e-6)


def test_the_label_does_not_depend_on_the_colours():
    both = chain(cutmix(), randms.contrast(), cutmix())
    noise = np.random.default_rng(0).integers(256, size=(8, 12, 16, 3), dtype="u1")
    labels = [both(KEY, images, np.eye(8))[1] for images in (noise, 0 * noise)]
    np.testing.assert_allclose(*labels, atol=1e-6)


def test_a_mixer_keeps_its_own_rule_for_labels():
    def keep_label(draw, pair):  # SamplePairing.
        return pair._replace(own=randms.blend(pair, 0.5).own._replace(label=pair.own.label))

    both = chain(mixup(), randms.Mixer(lambda key, shape: (), keep_label))
    images = np.zeros((8, 4, 4, 1), np.uint8)
    draws = both.draw_batch(KEY, images.shape)
    _, labels = both.apply_batch(draws, images, np.eye(8))
    np.testing.assert_allclose(labels.diagonal(), draws.params[0]["lam"], atol=1e-6)
