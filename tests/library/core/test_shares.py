"""Through any chain of mixers, the label follows the pixels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms
from randms import basic, chain, cutmix, mixup, resizemix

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
