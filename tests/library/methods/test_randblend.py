import jax
import numpy as np
import pytest

import randms
from tests.library.toy_network import ToyNetwork, observe, toy_batch

KEY = jax.random.key(0)
IMAGES, LABELS = toy_batch(size=512)
PACED = randms.paced(randms.mixup())
STEP = observe(PACED)


def knowing(accuracy):
    return randms.Variables(state=np.float32([2 * accuracy, 2]))


def test_it_starts_with_no_augmentation():
    prediction, shown, _ = STEP(KEY, PACED.init(KEY, ToyNetwork(), IMAGES, LABELS), IMAGES, LABELS)
    np.testing.assert_allclose(shown, IMAGES / 255, atol=1e-6)
    np.testing.assert_array_equal(prediction.targets, LABELS)


@pytest.mark.parametrize(("accuracy", "share"), [(0.3, 0.3), (0.6, 0.6), (1.0, 0.9)])
def test_the_share_that_is_augmented_is_the_accuracy_up_to_a_cap(accuracy, share):
    prediction, *_ = STEP(KEY, knowing(accuracy), IMAGES, LABELS)
    assert prediction.draws["used"].mean() == pytest.approx(share, abs=0.05)


def test_images_and_labels_change_together_and_only_clean_ones_are_counted():
    prediction, shown, forward = STEP(KEY, knowing(0.5), IMAGES, LABELS)
    used, draws = prediction.draws["used"], prediction.draws["augment"]
    lam = np.where(used, draws.params["lam"], 1)
    for found, clean in ((shown, IMAGES / 255), (prediction.targets, LABELS)):
        expected = (lam * clean.T + (1 - lam) * clean[draws.partner].T).T
        np.testing.assert_allclose(found, expected, atol=1e-5)
    right = forward.logits.argmax(1) == LABELS.argmax(1)
    counts = np.array([right[~used].sum(), (~used).sum()]) / len(used)
    np.testing.assert_allclose(prediction.state, 0.95 * np.array([1, 2]) + counts, rtol=1e-6)

    first_clean, first_used = (randms.row(prediction.draws, i) for i in used.argsort()[[0, -1]])
    assert PACED.describe(first_clean) == ""
    assert "mixup" in PACED.describe(first_used)


def test_the_number_of_devices_changes_nothing():
    def shard(images, labels):
        network = ToyNetwork()
        network.axis_name = "batch"
        prediction = PACED.predict(KEY, network, knowing(0.5), images, labels)
        return prediction.targets, prediction.state

    quarters = (x.reshape(4, -1, *x.shape[1:]) for x in (IMAGES, LABELS))
    targets, states = jax.jit(jax.vmap(shard, axis_name="batch"))(*quarters)
    whole, *_ = STEP(KEY, knowing(0.5), IMAGES, LABELS)
    np.testing.assert_allclose(targets.reshape(LABELS.shape), whole.targets, atol=1e-6)
    np.testing.assert_allclose(states, np.tile(whole.state, (4, 1)), rtol=1e-6)


def test_randblend_with_no_mixing_changes_images_and_keeps_labels():
    prediction, shown, _ = observe(randms.randblend(mix=0))(KEY, knowing(1), IMAGES, LABELS)
    np.testing.assert_array_equal(prediction.targets, LABELS)
    changed = (abs(shown - IMAGES / 255) > 1e-3).any((1, 2, 3))
    assert changed.mean() == pytest.approx(0.9 * 0.75, abs=0.06)


@pytest.mark.parametrize("option", ["ops", "mix"])
def test_a_chance_over_one_is_refused(option):
    with pytest.raises(ValueError, match=f"{option} must be"):
        randms.randblend(**{option: 2})
