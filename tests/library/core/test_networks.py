"""A method runs on a plain function, as it does on the trainer's network."""

import jax
import numpy as np
import pytest

import randms
from tests.library.quickly import quickly
from tests.library.toy_network import observe, toy_batch, toy_forward, toy_params

KEY = jax.random.key(0)
IMAGES, LABELS = toy_batch()


def test_floats_and_class_numbers_give_what_uint8_and_one_hot_rows_give():
    method, variables = randms.manifold_mixup(), randms.Variables(state=7)

    def call(images, numbers):
        network = randms.FunctionNetwork(toy_forward, toy_params())
        return method(KEY, network, variables, images, numbers, num_classes=4, value_range=(-1, 1))

    found = quickly(call, IMAGES / 127.5 - 1, LABELS.argmax(1))
    expected, *_ = observe(method)(KEY, variables, IMAGES, LABELS)
    np.testing.assert_allclose(found.logits, expected.logits, atol=1e-5)
    np.testing.assert_allclose(found.targets, expected.targets, atol=1e-6)
    assert found.state == 7


def test_a_probe_leaves_no_trace_and_sends_no_gradient():
    def forward(scale, images, *, train):
        return scale * images, {"trained": train, "seen": images}

    def passes(scale):
        network = randms.FunctionNetwork(forward, scale, has_aux=True)
        total = network.train(2.0).logits + network.probe(5.0).logits
        return total, network.aux

    assert jax.grad(passes, has_aux=True)(1.0) == (2, {"trained": True, "seen": 2})


def test_a_forward_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="takes a `tap`"):
        network = randms.FunctionNetwork(lambda params, x: x.mean((1, 2)), None)
        randms.moex()(KEY, network, randms.Variables(), IMAGES, LABELS)
    with pytest.raises(TypeError, match="has_aux"):
        randms.FunctionNetwork(lambda params, x: (x, None), None).train(IMAGES)
