import jax
import jax.numpy as jnp
import numpy as np
import pytest

from randms.models.wavelets import wavelet_features

FINE, COARSE, COLOUR = slice(0, 8), slice(8, 16), slice(16, 24)
FLOOR = 1e-6**0.25


def stripes(degrees, frequency, phase=0.0):
    (y, x), angle = np.indices((16, 16)), np.radians(degrees)
    wave = np.cos(frequency * (x * np.cos(angle) + y * np.sin(angle)) + phase)
    return wave[None, :, :, None].astype(np.float32)


def inside(images):
    """The features that no padding reaches."""
    return np.asarray(wavelet_features(jnp.asarray(images)))[0, 1:-1, 1:-1]


@pytest.mark.parametrize("orientation", range(8))
@pytest.mark.parametrize(("bank", "frequency"), [(FINE, 2.0), (COARSE, 1.0)])
def test_stripes_excite_the_wavelet_of_their_angle_most(bank, frequency, orientation):
    features = inside(stripes(22.5 * orientation, frequency))[..., bank]
    assert features.mean((0, 1)).argmax() == orientation


@pytest.mark.parametrize("phase", [0.0, 0.7, 1.9])
def test_the_modulus_is_about_half_the_stripes_amplitude_wherever_they_lie(phase):
    # A cosine is two complex waves of half its amplitude, and the wavelet passes one of them.
    modulus = inside(3 * stripes(0, 2.0, phase))[..., 0] ** 2
    np.testing.assert_allclose(modulus, 1.5, rtol=0.15)


def test_a_flat_image_has_no_edges_and_keeps_its_colour():
    red, green, blue = colour = np.float32([0.9, -0.4, 0.2])
    features = inside(np.broadcast_to(colour, (1, 16, 16, 3)))
    np.testing.assert_allclose(features[..., :24], FLOOR, rtol=1e-3)
    axes = [(red + green + blue) / 3**0.5, (red - 2 * green + blue) / 6**0.5, (red - blue) / 2**0.5]
    np.testing.assert_allclose(np.sort(features[3, 3, 24:]), np.sort(axes), rtol=1e-5)


def test_grey_stripes_excite_no_colour_wavelet_and_coloured_ones_do():
    grey, coloured = (stripes(0, 1.2) * np.float32([[[c]]]) for c in ([1, 1, 1], [1, 0, -1]))
    np.testing.assert_allclose(inside(grey)[..., COLOUR], FLOOR, rtol=1e-3)
    np.testing.assert_allclose(inside(coloured)[..., :16], FLOOR, rtol=1e-3)
    assert inside(coloured)[..., 16].min() > 0.5


def test_the_gradient_is_finite_on_a_blank_image():
    gradient = jax.grad(lambda x: wavelet_features(x).sum())(jnp.zeros((1, 8, 8, 3)))
    assert np.isfinite(gradient).all()
