"""Continuous options can be traced."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms
from randms.catalogue import METHODS
from tests.library.quickly import quickly
from tests.library.toy_network import ToyNetwork, toy_batch

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
IMAGES, LABELS = toy_batch(size=16)
MORE = ["color_jitter", "gaussian_blur", "random_grayscale", "random_resized_crop"]


def continuous(factory):
    parameters = inspect.signature(factory).parameters.values()
    return {p.name: p.default for p in parameters if "float" in str(p.annotation)}


@pytest.mark.parametrize("name", [n for n in [*METHODS, *MORE] if continuous(getattr(randms, n))])
def test_every_continuous_option_can_be_traced(name):
    def labels(options):
        made = getattr(randms, name)(**options)
        if isinstance(made, randms.Augmentation):
            return made(KEY, IMAGES, LABELS)[1]
        variables = made.init(KEY, ToyNetwork(), IMAGES, LABELS)
        made.update(variables, ToyNetwork().params, 0.5)
        return made(KEY, ToyNetwork(), variables, IMAGES, LABELS).targets

    options = jax.tree.map(jnp.float32, continuous(getattr(randms, name)))
    assert jax.eval_shape(labels, options).shape == LABELS.shape


def test_a_vmap_over_options_gives_what_each_gives():
    def augment(alpha, probability, size):
        mixer = randms.cutmix(alpha=alpha, probability=probability)
        return randms.chain(randms.cutout(size=size), mixer)(KEY, IMAGES, LABELS)

    options = np.array([[0.25, 4], [0.5, 0.75], [0.25, 1]])
    found = quickly(jax.vmap(augment), *options)
    for i, each in enumerate(options.T.tolist()):
        for ours, expected in zip(found, quickly(lambda x=each: augment(*x)), strict=True):
            np.testing.assert_allclose(ours[i], expected, atol=1e-6)


def test_a_magnitude_is_annealed_smoothly_with_one_compilation():
    @jax.jit
    def drawn(m):
        return randms.randaugment(m=m).draw_batch(KEY, (200, 40, 40, 3)).params

    whole = randms.randaugment(m=9).draw_batch(KEY, (200, 40, 40, 3)).params
    np.testing.assert_allclose(drawn(9.0)["value"], whole["value"], rtol=1e-6)
    rotations = drawn(4.5)["value"][whole["op"] == 9]
    assert set(rotations.tolist()) == {-4.5, 4.5}
    assert drawn._cache_size() == 1


def test_a_traced_option_outlives_no_trace():
    with jax.checking_leaks():
        labels = jax.jit(lambda alpha: randms.mixup(alpha=alpha)(KEY, IMAGES, LABELS)[1])(0.5)
    np.testing.assert_allclose(labels.sum(1), 1, atol=1e-6)


def test_an_array_is_checked_as_a_number_is_and_a_count_cannot_be_traced():
    alpha = jnp.float32(-1)
    with pytest.raises(ValueError, match="alpha must be positive"):
        jax.jit(lambda: randms.mixup(alpha=alpha))()
    with pytest.raises(ValueError, match=r"n sets the size .* cannot be traced"):
        jax.jit(lambda n: randms.randaugment(n=n))(2)
