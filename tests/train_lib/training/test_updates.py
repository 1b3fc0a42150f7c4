from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from randms.train_lib.classifier import build_classifier
from randms.train_lib.data import Preprocessing
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.training import updates as under_test


def train(**fields):
    return ask({"train": {"warmup": 0.0, **fields}}).train


def optimizer_of(settings, model="small_cnn"):
    """For a network's parameters alone."""
    pixels = Preprocessing((8, 8, 3), (0.5,) * 3, (0.5,) * 3)
    classifier = build_classifier(ask({"model": {"name": model}}).model, pixels.shape, 2)
    whole = under_test.build_optimizer(settings, classifier)

    def update(grads, state, params):
        updates, state = whole.update({"network": grads}, state, {"network": params})
        return updates["network"], state

    return SimpleNamespace(
        init=lambda p: whole.init({"network": p}), update=update, classifier=classifier
    )


def rates(settings):
    return np.array([under_test.schedule(settings)(step) for step in range(settings.steps)])


def test_cosine_after_a_linear_warm_up():
    found = rates(train(steps=100, warmup=0.1, learning_rate=2.0))
    np.testing.assert_allclose(found[:10], 2 * np.arange(1, 11) / 11, rtol=1e-5)
    np.testing.assert_allclose(found[10:], 1 + np.cos(np.pi * np.arange(90) / 90), atol=1e-6)


def test_linear_fall():
    found = rates(train(steps=8, schedule="linear", learning_rate=2.0))
    np.testing.assert_allclose(found, [2, 1.75, 1.5, 1.25, 1, 0.75, 0.5, 0.25])


def test_randmsaugments_staircase():
    found = rates(train(steps=55, schedule="randmsaugment", learning_rate=0.03))
    np.testing.assert_allclose(found, 0.03 * 0.3 ** (10 * np.arange(55) // 55), rtol=1e-5)


def test_fixmatchs_cosine_ends_at_a_fifth_of_its_peak():
    found = rates(train(steps=64, schedule="fixmatch", learning_rate=0.03))
    np.testing.assert_allclose(found, 0.03 * np.cos(7 * np.pi * np.arange(64) / 1024), rtol=1e-5)


def test_wemixs_staircase():
    found = rates(train(steps=200, schedule="wemix", learning_rate=0.1))
    np.testing.assert_allclose(found, np.repeat([0.1, 0.01, 1e-3, 1e-4], [60, 60, 60, 20]), 1e-5)


def test_sgd_is_pytorchs_and_decays_kernels_only():
    optimizer = optimizer_of(train(schedule="wemix", learning_rate=0.1, weight_decay=0.5))
    params = {"kernel": jnp.ones((1, 1)), "bias": jnp.ones(1)}
    state, expected = optimizer.init(params), {name: [1.0, 0.0] for name in params}
    for gradient in (0.3, -0.2, 0.7):
        grads = {name: jnp.full_like(x, gradient) for name, x in params.items()}
        updates, state = optimizer.update(grads, state, params)
        params = optax.apply_updates(params, updates)
        for name, (weight, velocity) in expected.items():
            g = gradient + 0.5 * weight * (name == "kernel")
            velocity = 0.9 * velocity + g
            expected[name] = [weight - 0.1 * (g + 0.9 * velocity), velocity]
            np.testing.assert_allclose(params[name], expected[name][0], rtol=1e-6)


def first_muon_update(params, grads):
    settings = train(optimizer="muon", schedule="wemix", learning_rate=0.1, weight_decay=0.5)
    optimizer = optimizer_of(settings)
    return optimizer.update(grads, optimizer.init(params), params)[0]


@pytest.mark.parametrize("shape", [(3, 3, 2, 5), (1, 1, 3, 7)])
def test_muon_moves_a_kernels_singular_values_towards_one_and_keeps_its_vectors(shape):
    kernel, gradient = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    u, s, v = np.linalg.svd(gradient.reshape(-1, shape[-1]), full_matrices=False)
    s /= np.linalg.norm(s)
    for _ in range(3):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    expected = -0.1 * (((u * s) @ v).reshape(shape) + 0.5 * kernel)
    update = first_muon_update({"kernel": kernel}, {"kernel": gradient})
    np.testing.assert_allclose(update["kernel"], expected, atol=1e-5)


def test_beside_muon_the_step_ignores_the_gradients_size_and_only_the_head_decays():
    params = {"head": jnp.ones((1, 2)), "bias": jnp.ones(2)}
    gradient = jnp.array([1e-3, -40.0])
    update = first_muon_update(params, {"head": gradient[None], "bias": gradient})
    nesterov = 0.9 * 0.1 / (1 - 0.9**2) + 1
    np.testing.assert_allclose(update["bias"], [-0.1 * nesterov, 0.1 * nesterov], rtol=1e-4)
    np.testing.assert_allclose(update["head"][0], update["bias"] - 0.1 * 0.5, rtol=1e-5)


@pytest.mark.parametrize("steps", [1, 50])
def test_the_average_forgets_the_initial_weights(steps):
    average = jnp.zeros(())
    for step in range(steps):
        average = under_test.update_average(average, jnp.ones(()), jnp.int32(step), 0.999)
    np.testing.assert_allclose(average, 1, atol=1e-6)


def test_late_in_a_long_run_the_average_has_the_given_decay():
    average = under_test.update_average(jnp.zeros(()), jnp.ones(()), jnp.int32(100_000), 0.999)
    np.testing.assert_allclose(average, 0.001, rtol=1e-4)


def test_adamw_follows_its_definition_after_clipping():
    fields = {"learning_rate": 0.1, "weight_decay": 0.5, "clip": 1.0, "b2": 0.99}
    optimizer = optimizer_of(train(optimizer="adamw", schedule="wemix", **fields))
    params = {"kernel": jnp.ones((1, 1)), "bias": jnp.ones(1)}
    state, expected, m, v = optimizer.init(params), np.ones(2), 0, 0
    for t, gradient in enumerate(np.array([[3.0, 4.0], [0.3, -0.2], [-12.0, 5.0]]), 1):
        grads = {"kernel": jnp.full((1, 1), gradient[0]), "bias": jnp.full(1, gradient[1])}
        updates, state = optimizer.update(grads, state, params)
        params = optax.apply_updates(params, updates)
        g = gradient / max(1, np.linalg.norm(gradient))
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g**2
        step = m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.99**t))
        expected = expected - 0.1 * (step + np.array([0.5, 0]) * expected)
        np.testing.assert_allclose([params["kernel"][0, 0], params["bias"][0]], expected, rtol=1e-4)


def first_updates(model, gradient, **fields):
    """With every weight at 1, and a rate of 1."""
    plain = {"schedule": "wemix", "learning_rate": 1.0, "momentum": 0.0, "clip": None}
    optimizer = optimizer_of(train(**plain | fields), model)
    params = jax.tree.map(
        lambda x: np.ones((1,) * x.ndim), optimizer.classifier.layout.shapes["params"]
    )
    grads = jax.tree.map(lambda x: gradient * x, params)
    updates = jax.jit(optimizer.update)(grads, optimizer.init(params), params)[0]
    return jax.tree.map(lambda x: -x.item(), updates)


def test_each_block_has_a_share_of_the_next_ones_rate():
    cnn = first_updates("small_cnn", 1, weight_decay=0, layer_decay=0.5)
    rates = [cnn[name]["kernel"] for name in ("head", "Conv_5", "Conv_4", "Conv_3", "Conv_0")]
    assert rates == [1, 0.5, 0.5, 0.25, 0.0625]
    vit = first_updates("vit_tiny", 1, weight_decay=0, layer_decay=0.5)
    for name, depth in [("head", 0), ("block11", 1), ("block0", 12), ("tokens", 13)]:
        assert set(jax.tree.leaves(vit[name])) == {0.5**depth}


def test_a_vits_tokens_and_positions_do_not_decay():
    vit = first_updates("vit_tiny", 0, optimizer="adamw", weight_decay=0.25)
    assert (vit["tokens"], vit["head"]) == (
        {"leading": 0, "positions": 0},
        {"bias": 0, "kernel": 0.25},
    )


def test_a_users_own_optimiser_gets_the_schedule_and_its_options():
    found = first_updates("small_cnn", 7, optimizer="optax:lion", weight_decay=0.25, b1=0.5)
    assert found["head"] == {"bias": 1, "kernel": 1.25}
