import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from randms.models.wavelet_cnn import WaveletFan
from randms.models.wavelets import wavelet_features

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def layer(x, kernel):
    """A convolution, a new BatchNorm and SiLU, on one image."""
    size = len(kernel)
    x = np.pad(x, [(size // 2,) * 2] * 2 + [(0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(x, (size, size), (0, 1))
    x = np.einsum("hwcij,ijcf->hwf", patches, kernel) / np.sqrt(1 + 1e-5)
    return x * expit(x)


def halve(x):
    rows, columns = (range(0, side, 2) for side in x.shape[:2])
    squares = [[(x[i : i + 2, j : j + 2] ** 2).mean((0, 1)) for j in columns] for i in rows]
    return np.sqrt(np.array(squares) + 1e-4)


@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 18, 1)])
def test_the_logits_are_those_of_a_restatement_in_numpy(shape):
    network, image = WaveletFan(5, width=4), jax.random.normal(KEY, (1, *shape))
    logits, weights = jax.jit(lambda: network.init_with_output(KEY, image, train=False))()
    params = jax.device_get(weights["params"])
    stem, second, third, fan = (params[f"Conv_{i}"]["kernel"] for i in range(4))
    assert [kernel.shape[-1] for kernel in (stem, second, third, fan)] == [4, 6, 8, 64]

    x = layer(np.asarray(wavelet_features(image))[0] / np.sqrt(1 + 1e-5), stem)
    x = layer(layer(halve(layer(halve(x), second)), third), fan)
    y, z = (np.linspace(-1, 1, 2 * side + 1)[1::2] for side in x.shape[:2])
    window = np.exp(-np.add.outer(y**2, z**2))
    pooled = np.sqrt(np.einsum("hwc,hw->c", x**2, window / window.sum()) + 1e-4)
    np.testing.assert_allclose(logits[0], pooled @ params["Dense_0"]["kernel"], atol=1e-5)


def test_members_train_apart_and_give_float32_logits_from_bfloat16():
    network = WaveletFan(5, width=1, depth=1, members=3, dtype=jnp.bfloat16)
    logits, _ = jax.eval_shape(
        lambda: network.init_with_output(KEY, jnp.zeros((2, 8, 8, 3)), train=True)
    )
    assert (logits.shape, logits.dtype) == ((2, 3, 5), jnp.float32)
