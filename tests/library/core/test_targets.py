"""Any tree of floats is mixed by the label's weights."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms
from tests.library.quickly import quickly

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(256, size=(6, 9, 8, 3), dtype="u1")
TARGETS = {
    "tags": np.float32(RANDOM.random((6, 4)) < 0.7),
    "age": np.float32(RANDOM.normal(40, 20, 6)),
    "teacher": [np.float32(RANDOM.normal(0, 9, (6, 2, 3)))],
}


@pytest.mark.parametrize("with_labels", [False, True])
def test_every_leaf_is_mixed_as_a_label_is(with_labels):
    augment = randms.chain(randms.resizemix(), randms.cutmix())
    _, weights = quickly(augment, KEY, IMAGES, np.eye(6))
    _, *labels, targets = augment(KEY, IMAGES, np.eye(6) if with_labels else None, targets=TARGETS)
    expected = jax.tree.map(lambda x: np.tensordot(weights, x, 1), TARGETS)
    jax.tree.map(lambda *x: np.testing.assert_allclose(*x, atol=1e-4), targets, expected)
    np.testing.assert_allclose(labels, [weights] * with_labels, atol=1e-6)


def test_a_transform_returns_them_as_they_are():
    _, targets = quickly(randms.basic(), KEY, IMAGES, targets=TARGETS)
    jax.tree.map(np.testing.assert_array_equal, targets, TARGETS)


def test_a_partner_with_no_weight_spreads_no_nan_and_low_precision_is_widened():
    given = jnp.array([1, np.nan, -np.inf, 2, 3, 4], jnp.bfloat16)
    _, targets = quickly(randms.cutmix(probability=0), KEY, IMAGES, targets=given)
    np.testing.assert_array_equal(targets, np.float32(given), strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": {"a": np.arange(6)}}, r"targets\['a'\] must be an array of floats, not int64"),
        ({"targets": [np.ones(5)]}, r"targets\[0\] must have a row for each of the 6 images"),
        ({"labels": TARGETS}, "as `targets=`"),
        ({"labels": TARGETS["tags"]}, "as `targets=`"),
        ({"labels": TARGETS["age"]}, "as `targets=`"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        randms.mixup()(KEY, IMAGES, **options)
