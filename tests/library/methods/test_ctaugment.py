import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import randms
from randms.core.method import Forward
from randms.methods.ctaugment import OPS
from randms.transforms.op_tables import apply_row

KEY = jax.random.key(0)
FILTERS = [Image.LANCZOS, Image.BICUBIC, Image.BILINEAR, Image.BOX, Image.HAMMING, Image.NEAREST]


def towards(op):
    return lambda x, u: Image.blend(x, op(x), u[0])


def affine(coefficients):
    return lambda x, u: x.transform(x.size, Image.AFFINE, coefficients(0.6 * u[0] - 0.3, *x.size))


def rescale(x, u):
    (width, height), m = x.size, u[0] / 4
    crop = x.crop((m * width, m * height, (1 - m) * width, (1 - m) * height))
    return crop.resize(x.size, FILTERS[int(6 * u[1])])


def cutout(x, u):
    half, x = (1 + int(0.499 * u[0] * min(x.size))) // 2, np.array(x)
    row, column = int(u[2] * x.shape[0]), int(u[3] * x.shape[1])
    x[max(row - half, 0) : row + half, max(column - half, 0) : column + half] = 127
    return x


PILLOW = {
    "identity": lambda x, u: x,
    "autocontrast": towards(ImageOps.autocontrast),
    "equalize": towards(ImageOps.equalize),
    "invert": towards(ImageOps.invert),
    "blur": towards(lambda x: x.filter(ImageFilter.BLUR)),
    "smooth": towards(lambda x: x.filter(ImageFilter.SMOOTH)),
    "brightness": lambda x, u: ImageEnhance.Brightness(x).enhance(0.1 + 1.9 * u[0]),
    "color": lambda x, u: ImageEnhance.Color(x).enhance(0.1 + 1.9 * u[0]),
    "contrast": lambda x, u: ImageEnhance.Contrast(x).enhance(0.1 + 1.9 * u[0]),
    "sharpness": lambda x, u: ImageEnhance.Sharpness(x).enhance(0.1 + 1.9 * u[0]),
    "posterize": lambda x, u: ImageOps.posterize(x, 1 + int(7.999 * u[0])),
    "solarize": lambda x, u: ImageOps.solarize(x, int(255.999 * u[0])),
    "rotate": lambda x, u: x.rotate(round(90 * u[0] - 45)),
    "shear_x": affine(lambda v, width, height: (1, v, 0, 0, 1, 0)),
    "shear_y": affine(lambda v, width, height: (1, 0, 0, v, 1, 0)),
    "translate_x": affine(lambda v, width, height: (1, 0, v * width, 0, 1, 0)),
    "translate_y": affine(lambda v, width, height: (1, 0, 0, 0, 1, v * height)),
    "rescale": rescale,
    "cutout": cutout,
}


@jax.jit
def apply(index, levels, image):
    return apply_row(list(OPS.values()), index, levels, image)


@pytest.mark.parametrize("name", PILLOW)
def test_each_op_is_within_a_level_of_pillows(name, photos):
    images = photos[:36, :, :25]
    levels = np.random.default_rng(0).random((36, 4), np.float32)
    levels[:, 1] = np.arange(0.5, 36) / 36
    errors = [
        np.int32(apply(list(OPS).index(name), u, x)) - PILLOW[name](Image.fromarray(x), u.tolist())
        for x, u in zip(images, levels, strict=True)
    ]
    assert np.mean(np.abs(errors) <= 1) >= 0.999


class Brightness:
    """Knows an image of class 0 only while its mean is above 0.2."""

    axis_name = None

    def probe(self, images):
        self.seen = images.mean((1, 2, 3))
        return Forward(jnp.where(self.seen[:, None] > 0.2, 20.0, -20.0) * jnp.array([[1, 0]]), {})

    train = probe


def test_a_magnitude_that_destroys_the_label_loses_its_weight_and_is_drawn_no_more():
    method = randms.ctaugment(n=1, exclude=[op for op in OPS if op not in ("brightness", "color")])
    images, labels = np.full((64, 2, 2, 1), 100, np.uint8), np.float32([[1, 0]] * 64)

    def step(state, key):
        network = Brightness()
        prediction = method.predict(key, network, randms.Variables(state=state), images, labels)
        return prediction.state, (prediction.state, network.seen)

    first = method.init(KEY, Brightness(), images, labels).state
    last, (states, shown) = jax.device_get(jax.lax.scan(step, first, jax.random.split(KEY, 100)))

    # The factor 0.1 + 1.9u leaves a mean above 0.2 from u = 0.22, which is inside bin 3 of 17.
    assert (last["brightness"][0, :3] < 0.3).all()
    np.testing.assert_allclose(last["brightness"][0, 4:], 1, atol=1e-5)
    np.testing.assert_allclose(last["color"][0], 1, atol=1e-5)
    assert (shown[:5] < 0.2).any()
    assert (shown[-20:] > 0.2).all()
    assert shown[-20:].max() > 0.75  # The harmless magnitudes are all still drawn.

    # Each failed probe, and nothing else, multiplies a bin's weight by 0.99.
    probes = np.log(states["brightness"][:, 0, 0]) / np.log(0.99)
    np.testing.assert_allclose(probes, probes.round(), atol=0.01)
    assert probes[-1] == pytest.approx(100 * 64 / 2 / 17, rel=0.25)


def test_excluding_solarize_excludes_invert():
    weights = randms.ctaugment(exclude=["solarize"]).init(KEY, None, None, None).state
    assert set(OPS) - set(weights) == {"solarize", "invert"}
