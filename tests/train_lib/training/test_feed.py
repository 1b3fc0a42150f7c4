import numpy as np
from hypothesis import given, strategies as st

from randms.train_lib.data import Split
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.training.feed import Feed


def feed(count, seed=0, **train):
    split = Split.whole(np.zeros((count, 1, 1, 1), np.uint8), np.zeros(count))
    return Feed(split, ask({"seed": seed, "train": train}))


@given(st.integers(1, 50), st.integers(1, 70))
def test_each_epoch_has_every_image_once_whatever_the_batch_size(count, batch_size):
    batches = feed(count, batch_size=batch_size)
    epochs = np.concatenate([batches.rows(step) for step in range(count)]).reshape(-1, count)
    np.testing.assert_array_equal(np.sort(epochs), np.tile(np.arange(count), (batch_size, 1)))


def test_the_order_changes_with_the_epoch_and_the_seed():
    orders = [feed(20, seed, batch_size=20).rows(step) for seed in (0, 1) for step in (0, 1)]
    assert len(np.unique(orders, axis=0)) == 4


def test_sampling_with_replacement_is_uniform_and_repeats():
    rows = np.stack([feed(10, sampling="replacement", batch_size=10).rows(s) for s in range(200)])
    np.testing.assert_allclose(np.bincount(rows.ravel()), 200, atol=45)
    assert 6.2 < np.mean([len(set(batch)) for batch in rows]) < 6.8  # 10 (1 − 0.9¹⁰) = 6.51


def test_balanced_batches_draw_each_class_equally_and_every_image():
    labels = np.random.default_rng(0).permutation([0] * 40 + [2] * 2)
    split = Split.whole(np.zeros((42, 1, 1, 1), np.uint8), labels)
    batches = Feed(split, ask({"train": {"balance": True}}))
    rows = np.concatenate([batches.rows(step) for step in range(50)])
    np.testing.assert_allclose(np.bincount(labels[rows]) / len(rows), [0.5, 0, 0.5], atol=0.03)
    assert len(set(rows)) == 42
