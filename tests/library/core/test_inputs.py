"""What a call takes, and what it refuses to blend."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(256, size=(4, 6, 5, 3), dtype="u1")
NUMBERS = np.array([2, 0, 1, 2])
LABELS = np.eye(3, dtype=np.float32)[NUMBERS]
MIXUP, BASIC = randms.mixup(), randms.basic()


def jitted(augment, **options):
    return jax.jit(functools.partial(augment, **options))


@pytest.mark.parametrize(
    "numbers", [NUMBERS, NUMBERS[:, None], NUMBERS.astype("u1"), np.float32(NUMBERS)[:, None]]
)
def test_class_numbers_are_read_as_their_one_hot_rows(numbers):
    _, labels = jitted(MIXUP, num_classes=3)(KEY, IMAGES, numbers)
    np.testing.assert_allclose(labels, MIXUP(KEY, IMAGES, LABELS)[1], atol=1e-7)


def test_under_jit_a_number_that_names_no_class_gives_nan():
    _, labels = jitted(BASIC, num_classes=3)(KEY, IMAGES, np.array([2, 3, -1, 0.5]))
    assert np.isnan(labels).all(1).tolist() == [False, True, True, True]


@pytest.mark.parametrize("augment", [MIXUP, BASIC], ids=["mixer", "transform"])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255)])
def test_floats_come_back_in_their_own_range(augment, low, high):
    floats = np.float32(low + (high - low) * (IMAGES / 255))
    images, _ = jax.jit(augment)(KEY, floats, LABELS, value_range=(low, high))
    expected, _ = augment(KEY, IMAGES, LABELS)
    np.testing.assert_allclose((images - low) / (high - low), expected, atol=1e-6)


def test_a_mixer_does_not_round_floats():
    images, _ = MIXUP(KEY, np.full(IMAGES.shape, 0.001), LABELS, value_range=(0, 1))
    np.testing.assert_allclose(images, 0.001, rtol=1e-5)


def test_only_a_transform_goes_without_labels():
    np.testing.assert_array_equal(jax.jit(BASIC)(KEY, IMAGES), BASIC(KEY, IMAGES, LABELS)[0])
    with pytest.raises(TypeError, match="needs labels"):
        MIXUP(KEY, IMAGES)


def test_rows_may_sum_to_less_than_one():
    np.testing.assert_allclose(MIXUP(KEY, IMAGES, LABELS / 2)[1].sum(1), 0.5, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (NUMBERS[:, None], {}, "num_classes"),
        (np.float32(NUMBERS)[:, None], {}, "num_classes"),
        (NUMBERS[:3], {"num_classes": 3}, "each of the 4 images"),
        (LABELS, {"num_classes": 5}, "do not have num_classes=5"),
        (NUMBERS, {"num_classes": 0}, "1 or more"),
    ],
)
def test_labels_of_a_wrong_shape_are_refused_even_under_jit(labels, options, message):
    with pytest.raises(ValueError, match=message):
        jitted(MIXUP, **options)(KEY, IMAGES, labels)


@pytest.mark.parametrize(
    ("images", "labels", "options", "message"),
    [
        (IMAGES, NUMBERS + 1, {"num_classes": 3}, "from 0 to 2, but range from 1 to 3"),
        (IMAGES, NUMBERS / 2, {"num_classes": 3}, "whole"),
        (IMAGES, 100 * LABELS, {}, "probabilities"),
        (IMAGES, LABELS - 0.2, {}, "probabilities"),
        (IMAGES, LABELS * np.nan, {}, "probabilities"),
        (IMAGES, 1 - LABELS, {}, "sums"),
        (np.float32(IMAGES), LABELS, {"value_range": (0, 1)}, "value_range"),
        (IMAGES / 255, LABELS, {"value_range": (1, 0)}, "low < high"),
        (IMAGES, LABELS, {"value_range": (0, 1)}, "uint8"),
    ],
)
def test_wrong_values_are_refused(images, labels, options, message):
    with pytest.raises(ValueError, match=message):
        MIXUP(KEY, images, labels, **options)


def test_a_traced_count_of_classes_is_explained():
    with pytest.raises(ValueError, match="static_argnames"):
        jax.jit(MIXUP)(KEY, IMAGES, NUMBERS, num_classes=3)


@pytest.mark.parametrize(
    "place", [lambda x: x, randms.maybe, lambda x: randms.chain(x, BASIC), randms.both_same]
)
def test_a_transform_that_returns_floats_is_refused_wherever_it_stands(place):
    halve = randms.Transform(lambda key, shape: (), lambda draw, image: image / 2)
    with pytest.raises(TypeError, match="Transform's `apply`"):
        jax.jit(place(halve))(KEY, IMAGES, LABELS)


def test_a_mixer_that_returns_8_bit_images_is_refused():
    def apply(draw, pair):
        return pair._replace(own=pair.own._replace(image=jnp.uint8(255 * pair.own.image)))

    with pytest.raises(TypeError, match="floats in"):
        randms.Mixer(lambda key, shape: (), apply)(KEY, IMAGES, LABELS)


def coins(key, shape):
    return jax.random.bernoulli(key, shape=shape[:2])


@pytest.mark.parametrize("white", [np.uint8(255), -1.0])
def test_a_mask_outside_0_to_1_is_refused(white):
    with pytest.raises(ValueError, match="mask"):
        jax.jit(randms.mask_mixer(coins, lambda up, shape: up * white))(KEY, IMAGES, LABELS)

    by_hand = randms.Mixer(coins, lambda up, pair: randms.blend(pair, up * white))
    with pytest.raises(ValueError, match="mask"):
        by_hand(KEY, IMAGES, LABELS)
    assert np.isnan(jax.jit(by_hand)(KEY, IMAGES, LABELS)[1]).all()


def test_a_mask_of_zeros_and_ones_acts_as_bool_and_may_hold_a_traced_value():
    @jax.jit
    def mix(one):
        return randms.mask_mixer(coins, lambda up, shape: up * one)(KEY, IMAGES, LABELS)

    for found, expected in zip(mix(1), mix(True), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)
