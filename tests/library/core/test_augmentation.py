"""What holds for any augmentation: batches, devices, replay and composition."""

import functools
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest

import randms
from tests.conftest import ROOT

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype="u1")


def adding(amount):
    return randms.Transform(lambda key, shape: (), lambda draw, image: image + amount)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *[(name, 5) for name in ("none", "basic", "preset_randaugment", "contrast", "cutmix")],
        *[("mixup", 1), ("resizemix", 1), ("randmsaugment", 3)],  # The last holds all pairings.
    ],
)
def test_grey_oblong_images_in_odd_batches(name, size):
    images, labels = jax.jit(getattr(randms, name)())(KEY, noise(size, 9, 13, 1), np.eye(size, 7))
    assert (images.shape, images.dtype) == ((size, 9, 13, 1), np.float32)
    assert 0 <= images.min() < 0.5 < images.max() <= 1
    np.testing.assert_allclose(labels[:, :size].sum(1), 1, atol=1e-6)


def test_the_device_count_changes_nothing_and_every_slot_has_its_own_draw():
    augment = randms.chain(randms.contrast(), randms.resizemix())
    images, labels = np.repeat(noise(1, 16, 16, 3), 64, axis=0), np.eye(64, dtype=np.float32)
    alone = jax.device_get(augment(KEY, images, labels))
    assert len(np.unique(alone[0], axis=0)) == 64

    split = jax.pmap(functools.partial(augment, axis_name="x"), "x", in_axes=(None, 0, 0))
    shards = split(KEY, images.reshape(4, 16, 16, 16, 3), labels.reshape(4, 16, 64))
    for whole, sharded in zip(alone, shards, strict=True):
        np.testing.assert_array_equal(np.reshape(sharded, whole.shape), whole)
    assert alone[1][:16, 16:].any()  # Partners cross device borders.


def test_a_partner_is_any_other_example_with_equal_chance():
    partners = jax.vmap(lambda key: randms.sharding.partners(key, 5, None))(
        jax.random.split(KEY, 4000)
    )
    rates = np.eye(5)[np.asarray(partners)].mean(0)
    np.testing.assert_allclose(rates, (1 - np.eye(5)) / 4, atol=0.025)
    assert not rates.diagonal().any()


def test_a_stored_draw_gives_the_same_batch_again():
    augment, images, labels = randms.cutmix(), noise(6, 8, 8, 3), np.eye(6)
    stored = pickle.dumps(jax.device_get(augment.draw_batch(KEY, images.shape)))
    again = augment.apply_batch(pickle.loads(stored), images, labels)
    jax.tree.map(np.testing.assert_array_equal, again, augment(KEY, images, labels))


def test_chain_goes_in_order_and_maybe_at_its_rate():
    double = randms.Transform(lambda key, shape: (), lambda draw, image: image * 2)
    augment = randms.chain(randms.maybe(adding(1), 0.25), double)
    out, _ = augment(KEY, np.zeros((4000, 1, 1, 1), np.uint8), np.ones((4000, 1)))
    values, counts = np.unique(np.round(np.asarray(out) * 255), return_counts=True)
    assert values.tolist() == [0, 2]
    np.testing.assert_allclose(counts / 4000, [0.75, 0.25], atol=0.025)


def test_a_transform_before_a_mixer_reaches_both_images():
    augment = randms.chain(adding(51), randms.mixup(), adding(51))
    out, _ = augment(KEY, np.zeros((8, 2, 2, 1), np.uint8), np.eye(8))
    np.testing.assert_allclose(out, 0.4, atol=1e-6)


@pytest.mark.parametrize(
    ("images", "labels", "error", "message"),
    [
        (np.zeros((2, 4, 4, 3), np.float32), np.eye(2), TypeError, r"images \* 255"),
        (noise(2, 3, 8, 9), np.eye(2), ValueError, "channels first"),
        (noise(2, 13, 16, 16), np.eye(2), ValueError, "channels first"),
        (noise(4, 4, 3), np.eye(4), ValueError, "NHWC"),
        (noise(2, 4, 4, 3), np.arange(2), ValueError, "one_hot"),
        (noise(1, 1, 20_000, 1), np.eye(1), ValueError, "at most 16384"),
    ],
)
def test_bad_batches_are_refused(images, labels, error, message):
    with pytest.raises(error, match=message):
        jax.jit(randms.mixup())(KEY, images, labels)


def test_the_import_is_light():
    heavy = "{'flax', 'orbax', 'tensorflow_datasets', 'matplotlib', 'sklearn', 'PIL'}"
    code = f"import sys, randms; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "[]\n"


def test_draws_are_bit_equal_in_shards_of_an_awkward_size():
    """A compiler may round the vector part of a loop and its remainder differently."""
    augment = randms.one_of(
        randms.preset_randaugment(), randms.mixup(alpha=0.3), randms.resizemix()
    )
    shard = jax.pmap(lambda _: augment.draw_batch(KEY, (25, 9, 13, 1), axis_name="x"), "x")

    def assert_same(whole, sharded):
        np.testing.assert_array_equal(np.reshape(sharded, whole.shape), whole)

    jax.tree.map(assert_same, augment.draw_batch(KEY, (100, 9, 13, 1)), shard(np.zeros(4)))
