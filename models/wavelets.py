"""A fixed first layer: the strength of oriented edges, as in a scattering transform's first order.

A network would need many labels to learn these filters, and would learn them with noise.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

SIDE = 6

# The brightness, then two differences of colours, as columns of weights on the channels.
AXES = {1: np.ones((1, 1)), 3: np.array([[1, 1, 1], [1, 0, -2], [1, -1, 1]]) / np.sqrt([3, 2, 6])}


def wavelet_features(images: Array) -> Array:
    """At half the resolution: the root of each wavelet's modulus, then the blurred colours.

    Brightness has 8 orientations at 2 scales, and each colour difference 4 at one. That makes 17
    features for grey images and 27 for colour.
    """
    axes = AXES[images.shape[-1]]
    bright = np.concatenate([_morlet(1.0, 2.0, 8), _morlet(1.6, 1.0, 8)], -1)
    banks = [bright, *[_morlet(1.4, 1.2, 4)] * (len(axes) - 1)]
    waves = np.concatenate(
        [bank[:, :, None] * axis[:, None] for bank, axis in zip(banks, axes.T, strict=True)], -1
    )
    kernel = np.concatenate([waves.real, waves.imag, _gaussian(0.9)[..., None] * axes], -1)

    layout = ("NHWC", "HWIO", "NHWC")
    filtered = lax.conv_general_dilated(
        images, jnp.asarray(kernel, images.dtype), (2, 2), "SAME", dimension_numbers=layout
    )
    count = waves.shape[-1]
    real, imaginary, blurred = jnp.split(filtered, [count, 2 * count], -1)
    modulus = jnp.sqrt(real**2 + imaginary**2 + 1e-6)  # The constant keeps the gradient finite.
    return jnp.concatenate([jnp.sqrt(modulus), blurred], -1)


def _morlet(sigma: float, frequency: float, orientations: int) -> np.ndarray:
    """Complex waves under a Gaussian, each with a sum of 0. The frequency is in radians a pixel."""
    (y, x), window = _offsets(), _gaussian(sigma)
    angles = np.pi * np.arange(orientations) / orientations
    waves = np.exp(1j * frequency * (x * np.cos(angles) + y * np.sin(angles)))
    return window * (waves - (window * waves).sum((0, 1)))


def _gaussian(sigma: float) -> np.ndarray:
    window = np.exp(-(_offsets() ** 2).sum(0) / (2 * sigma**2))
    return window / window.sum()


def _offsets() -> np.ndarray:
    """Each tap's row and column from the filter's centre, with the shape (2, SIDE, SIDE, 1)."""
    return np.indices((SIDE, SIDE))[..., None] - (SIDE - 1) / 2
