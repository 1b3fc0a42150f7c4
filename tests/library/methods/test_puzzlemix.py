import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import randms
from randms.core.method import Forward
from randms.methods.graph_cut import cheapest_labels
from randms.methods.puzzlemix import assign_patches, mask_costs, rounds


def objective(masks, lam, saliency, colours):
    """The paper's, for a batch of 3×3 masks of the partner's share, up to a constant."""
    own, other = saliency / saliency.sum((1, 2), keepdims=True)
    binomial = np.choose(np.int32(2 * masks), [lam**2, 2 * lam * (1 - lam), (1 - lam) ** 2])
    total = (masks * own + (1 - masks) * other - 0.2 / 9 * np.log(binomial)).sum((1, 2))
    for i, j in itertools.combinations(np.ndindex(3, 3), 2):
        if abs(np.subtract(i, j)).sum() == 1:
            a, b = masks[:, *i], masks[:, *j]
            (c00, c01), (c10, c11) = abs(colours[:, None, *i] - colours[None, :, *j]).mean(-1)
            clash = c00 * (1 - a) * (1 - b) + c01 * (1 - a) * b + c10 * a * (1 - b) + c11 * a * b
            clash -= (c01 + c10 - c00 - c11) / 2 * (a * (1 - a) + b * (1 - b))
            total += 1.2 / (16 * 3) * ((a - b) ** 2 + 0.5 * clash)
    return total


def test_the_mask_is_the_best_of_all_19683():
    @jax.jit
    def solve(*problem):
        costs = mask_costs(*problem, 3, beta=1.2, gamma=0.5, eta=0.2)
        return cheapest_labels(*costs, rounds=rounds(3)) / 2

    random, found = np.random.default_rng(0), set()
    masks = np.reshape(list(itertools.product([0, 0.5, 1], repeat=9)), (-1, 3, 3))
    for _ in range(20):
        problem = random.uniform(0.1, 0.9), random.random((2, 3, 3)), random.random((2, 3, 3, 3))
        mask = np.asarray(solve(*problem))
        np.testing.assert_array_equal(mask, masks[objective(masks, *problem).argmin()])
        found |= set(mask.ravel())
    assert found == {0, 0.5, 1}


def test_the_auction_is_as_numpy_states_it():
    random, n = np.random.default_rng(0), 6
    assign = jax.jit(functools.partial(assign_patches, cost=0.8))
    cells = np.array(list(np.ndindex(n, n)))
    travel = 0.8 * ((cells[:, None] - cells[None]) ** 2).sum(-1) / (n - 1) ** 2
    for _ in range(10):
        saliency, visible = random.dirichlet([0.3] * n * n), random.random(n * n) < 0.4
        prices = np.float32(travel) - np.float32(np.outer(saliency, visible))
        for _ in range(n):
            expected, wanted = np.arange(n * n), prices.argmin(1)
            for place in set(wanted):
                bidders = sorted(np.flatnonzero(wanted == place), key=lambda i: prices[i, place])
                expected[place] = bidders[0]
                prices[bidders[1:], place] += 1
        assert (expected != np.arange(n * n)).any()
        sources = assign(saliency.reshape(n, n), visible.reshape(n, n))
        np.testing.assert_array_equal(sources.ravel(), expected)


class Spotter:
    """Attends to the bright pixels alone."""

    axis_name = None

    def probe(self, images):
        evidence = jnp.where(images > 0.5, images, 0).mean((1, 2, 3))
        return Forward(jnp.stack([evidence, -evidence], 1), {})

    def train(self, images):
        self.trained_on = images
        return self.probe(images)


@pytest.mark.parametrize("transport", [0.8, None])
def test_two_objects_in_one_place_both_show_only_if_one_may_move(transport):
    # A high α keeps λ near ½, and no prior or border cost makes every cell one image's alone.
    method = randms.puzzlemix(alpha=1e3, grids=(8,), beta=0.0, eta=0.0, transport=transport)
    images = np.zeros((2, 19, 27, 1), np.uint8)  # Cells of 2 or 3 rows and 3 or 4 columns.
    images[0, 8:10, 4:7], images[0, 8:10, 11:14] = 255, 255
    images[1, 8:10, 11:14], images[1, 15:17, 21:24] = 204, 204
    images[1, 8:10, 11] = 0  # So that the other cell of this image's is the more salient one.

    @jax.jit
    def mix(images):
        network = Spotter()
        found = method.predict(jax.random.key(0), network, randms.Variables(), images, jnp.eye(2))
        return network.trained_on[0], found.targets[0]

    image, target = jax.device_get(mix(images))
    assert np.isclose(image, 1).sum() >= 12
    assert np.isclose(image, 0.8).sum() == (10 if transport else 6)
    assert target.sum() == pytest.approx(1)


def test_the_label_is_true_to_the_pixels_when_nothing_is_salient():
    images = np.uint8([0, 100] * 8)[:, None, None, None] * np.ones((9, 13, 1), np.uint8)
    method, labels = randms.puzzlemix(grids=(16,)), np.float32([[1, 0], [0, 1]] * 8)

    @jax.jit
    def mix(images):
        network = Spotter()
        found = method.predict(jax.random.key(0), network, randms.Variables(), images, labels)
        return network.trained_on, found.targets

    mixed, targets = jax.device_get(mix(images))
    np.testing.assert_allclose(mixed.mean((1, 2, 3)) * 2.55, targets[:, 1], atol=1e-5)
    assert set(targets[:, 1].round(3)) == {0, 0.5, 1}
