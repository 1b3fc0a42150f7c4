import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import special

import randms
from randms.methods.augmix import OPS, jensen_shannon
from tests.library.toy_network import observe, toy_batch

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
VIEW = randms.augmix_view()


def affine(coefficients):
    return lambda x, v: x.transform(x.size, Image.AFFINE, coefficients(v), Image.BILINEAR)


PILLOW = {
    "autocontrast": lambda x, v: ImageOps.autocontrast(x),
    "equalize": lambda x, v: ImageOps.equalize(x),
    "posterize": lambda x, v: ImageOps.posterize(x, int(v)),
    "solarize": ImageOps.solarize,
    "rotate": lambda x, v: x.rotate(v, Image.BILINEAR),
    "shear_x": affine(lambda v: (1, v, 0, 0, 1, 0)),
    "shear_y": affine(lambda v: (1, 0, 0, v, 1, 0)),
    "translate_x": affine(lambda v: (1, 0, v, 0, 1, 0)),
    "translate_y": affine(lambda v: (1, 0, 0, 0, 1, v)),
}


def divergence(logits):
    p = special.softmax(np.float64(logits), -1)
    return special.rel_entr(p, p.mean(0)).sum(-1).mean(0)


def test_a_view_is_pillows_chains_blended(photos):
    images = photos[:, :, :26]
    draws = VIEW.draw_batch(KEY, images.shape)
    views, _ = VIEW.apply_batch(draws, images, np.ones((len(images), 1)))
    params, errors = jax.device_get(draws.params), []
    for i, image in enumerate(images):
        draw, mixed = randms.row(params, i), 0
        for chain, weight in enumerate(draw["weight"]):
            x = Image.fromarray(image)
            for link in range(draw["depth"][chain]):
                op, value = (draw["ops"][field][chain, link, 0] for field in ("op", "value"))
                x = PILLOW[list(OPS)[op]](x, float(value))
            mixed += weight * np.asarray(x, float)
        errors.append(abs(255 * views[i] - (1 - draw["share"]) * image - draw["share"] * mixed))
    # An op that is one level off can move a later threshold op by many.
    assert np.mean(np.array(errors) <= 1) > 0.995


def test_the_draws_have_the_published_ranges():
    draws = jax.device_get(VIEW.draw_batch(KEY, (4000, 32, 64, 3)).params)
    values = {name: draws["ops"]["value"][draws["ops"]["op"] == i] for i, name in enumerate(OPS)}
    assert set(values["posterize"]) == {3, 4}
    assert set(values["solarize"]) == set(range(180, 255))
    assert set(values["rotate"]) == set(range(-8, 9))
    assert set(values["translate_x"]) == set(range(-6, 7))
    assert set(values["translate_y"]) == set(range(-3, 4))
    np.testing.assert_allclose(np.quantile(abs(values["shear_x"]), [0, 1]), [0.003, 0.09], 0.05)
    np.testing.assert_allclose(np.bincount(draws["depth"].ravel()), [0, 4000, 4000, 4000], 0.05)
    np.testing.assert_allclose(draws["weight"].var(0), 1 / 18, rtol=0.1)  # Dirichlet(1, 1, 1).


def test_the_loss_is_the_clean_prediction_and_twelve_divergences():
    images, labels = toy_batch()
    method = randms.augmix(exclude=["rotate", "shear_x", "shear_y", "equalize", "autocontrast"])
    prediction, shown, forward = observe(method)(KEY, randms.Variables(), images, labels)
    clean, first, second = np.split(shown, 3)
    np.testing.assert_allclose(clean, images / 255, atol=1e-6)
    assert min(abs(a - b).max() for a, b in [(clean, first), (clean, second), (first, second)]) > 0
    logits = np.split(forward.logits, 3)
    np.testing.assert_array_equal(prediction.logits, logits[0])
    np.testing.assert_array_equal(prediction.targets, labels)
    assert prediction.loss == pytest.approx(12 * divergence(logits).mean(), rel=1e-3, abs=1e-6)


def test_the_divergence_and_its_gradient_are_finite_where_a_probability_is_zero():
    logits = jnp.float32([[120, -120, 0], [-120, 120, 0], [0, 0, 0]])
    value, gradient = jax.jit(jax.value_and_grad(jensen_shannon))(logits)
    assert value == pytest.approx(divergence(logits), rel=1e-5)
    assert np.isfinite(gradient).all()
