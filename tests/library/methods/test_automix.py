import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import special

import randms
from randms.methods.automix import Copy
from randms.objectives.phases import cross_entropy
from tests.library.toy_network import ToyNetwork, observe, toy_batch, toy_params

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
IMAGES, LABELS = toy_batch(64)
METHOD = randms.automix()


@pytest.fixture(scope="module")
def variables():
    """A block with large weights, and a copy that differs from the student."""
    params = jax.jit(lambda: METHOD.init(KEY, ToyNetwork(), IMAGES, LABELS))().params
    params = jax.tree.map(lambda x: 100 * np.asarray(x) + 0.1, params)
    return randms.Variables(params, Copy(toy_params(seed=1), np.int32(0)))


def test_a_step_is_as_numpy_states_it(variables):
    prediction, shown, forward = observe(METHOD)(KEY, variables, IMAGES, LABELS)
    block, copy, clean = variables.params["block"], variables.state.params, IMAGES / 255

    def linear(layer, x):
        return x @ layer["kernel"] + layer["bias"]

    def features(x):
        return np.tanh(np.tanh((2 * x - 1) @ copy["stem"]) @ copy["stage1"])

    def mask(partner):
        z = features(clean).reshape(64, -1, 6)
        q = linear(block["query"], z)
        attention = special.softmax(np.einsum("nic,njc->nij", q, q[partner]) / 3**0.5, -1)
        return special.expit(attention @ linear(block["value"], z[partner])).reshape(64, 6, 10, 1)

    def mix(draws, mask):
        lam = draws.params["lam"][:, None]
        images = (1 - mask) * clean + mask * clean[draws.partner]
        return images, lam * LABELS + (1 - lam) * LABELS[draws.partner]

    def loss(logits, labels):
        return -(labels * special.log_softmax(logits, -1)).sum(-1).mean()

    draws = prediction.draws
    lam = draws.params["lam"].reshape(-1, 1, 1, 1)
    lopsided = np.minimum(lam, 1 - lam) <= 0.08
    assert lopsided.any()
    mixed, targets = mix(draws, np.where(lopsided, 1 - lam, mask(draws.partner)))
    np.testing.assert_allclose(shown, np.concatenate([clean, mixed]), atol=1e-4)
    np.testing.assert_allclose(prediction.targets, targets, atol=1e-6)
    np.testing.assert_array_equal(prediction.logits, forward.logits[64:])

    second = randms.mixup(alpha=2.0).draw_batch(jax.random.split(KEY)[1], IMAGES.shape)
    second = jax.device_get(second)
    mixed, targets = mix(second, mask(second.partner))
    excess = mask(second.partner).mean((1, 2, 3)) - (1 - second.params["lam"])
    expected = (
        loss(linear(variables.params["head"], forward.activations["pooled"][:64]), LABELS)
        + loss(np.tanh(features(mixed) @ copy["stage2"]).mean((1, 2)) @ copy["head"], targets)
        + 0.1 * np.maximum(abs(excess) - 0.1, 0).mean()
    )
    assert prediction.loss == pytest.approx(expected, rel=1e-4)


def test_the_block_gets_no_gradient_from_the_students_loss(variables):
    def losses(params):
        prediction = METHOD.predict(KEY, ToyNetwork(), variables._replace(params=params), *batch)
        return cross_entropy(prediction.logits, prediction.targets).mean(), prediction.loss

    batch = IMAGES[:8], LABELS[:8]
    from_student, from_its_own = jax.jit(jax.jacrev(losses))(variables.params)
    assert not any(np.any(x) for x in jax.tree.leaves(from_student))
    assert all(np.any(x) for x in jax.tree.leaves(from_its_own))


def test_a_block_that_sees_lambda_learns_to_draw_masks_of_that_area():
    method, optimizer = randms.automix(lam_input=True, area_weight=10.0), optax.adam(0.1)
    images, labels = toy_batch(32, (2, 3, 3))
    variables = jax.jit(lambda: method.init(KEY, ToyNetwork(), images, labels))()

    def step(carry, key):
        def loss(params):
            network = ToyNetwork()
            found = method.predict(key, network, variables._replace(params=params), images, labels)
            lam, partner = found.draws.params["lam"], found.draws.partner
            clean, mixed = jnp.split(network.trained_on, 2)
            gap = clean[partner] - clean
            area = ((mixed - clean) * gap).sum((1, 2, 3)) / (gap**2).sum((1, 2, 3))
            return found.loss, abs(area - (1 - lam)).mean()

        gradient, error = jax.grad(loss, has_aux=True)(carry[0])
        updates, state = optimizer.update(gradient, carry[1])
        return (optax.apply_updates(carry[0], updates), state), error

    start = variables.params, optimizer.init(variables.params)
    _, errors = jax.lax.scan(step, start, jax.random.split(KEY, 150))
    assert errors[:3].mean() > 0.14
    assert errors[-10:].mean() < 0.07


@pytest.mark.parametrize(
    ("steps", "progress", "momentum"),
    [(0, 0, 0.1), (10**4, 0.05, 0.999), (10**5, 0.5, 0.9994995), (10**5, 1, 0.999999)],
)
def test_the_copy_follows_the_student_ever_more_slowly(steps, progress, momentum):
    variables = randms.Variables(state=Copy(np.float32(0), np.int32(steps)))
    copy = METHOD.update(variables, np.float32(1), np.float32(progress))
    assert copy.params == pytest.approx(1 - momentum, rel=1e-3)
    assert copy.steps == steps + 1
