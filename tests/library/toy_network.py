"""A network with no Flax, small enough to restate in NumPy, for tests of methods."""

import jax
import jax.numpy as jnp
import numpy as np

from randms.core.method import Forward

SHAPES = {"stem": (3, 4), "stage1": (4, 6), "stage2": (6, 6), "head": (6, 4)}
CLASSES = 4


def toy_params(seed=0):
    random = np.random.default_rng(seed)
    return {site: np.float32(random.normal(size=shape)) for site, shape in SHAPES.items()}


class ToyNetwork:
    """1×1 convolutions with tanh. It keeps what its training pass saw."""

    axis_name = None

    def __init__(self, params=None):
        self.params = toy_params() if params is None else params

    def train(self, images, *, tap=None):
        self.trained_on = images
        self.forward = self._run(self.params, images, tap)
        return self.forward

    def probe(self, images, *, params=None, train=False, tap=None):
        params = jax.lax.stop_gradient(self.params) if params is None else params
        return self._run(params, images, tap)

    def _run(self, params, x, tap):
        activations, x = {}, 2 * x - 1
        for site in ("stem", "stage1", "stage2"):
            x = jnp.tanh(x @ params[site])
            x = activations[site] = tap(site, x) if tap else x
        activations["pooled"] = x.mean((1, 2))
        return Forward(activations["pooled"] @ params["head"], activations)


def toy_forward(params, images, *, tap):
    pooled = ToyNetwork(params).train(images, tap=tap).activations["pooled"]
    return tap("pooled", pooled) @ params["head"]


def toy_batch(size=8, shape=(6, 10, 3), seed=0):
    """Noise about a colour for each class, and one-hot labels."""
    random, classes = np.random.default_rng(seed), np.arange(size) % CLASSES
    colours = np.array([[150, 0, 0], [0, 150, 0], [0, 0, 150], [150, 150, 150]])[classes]
    images = colours[:, None, None] + random.integers(0, 100, (size, *shape))
    return images.astype(np.uint8), np.eye(CLASSES, dtype=np.float32)[classes]


def observe(method):
    """A jitted `(key, variables, images, labels) -> (prediction, images shown, forward pass)`."""

    @jax.jit
    def run(key, variables, images, labels):
        network = ToyNetwork()
        prediction = method.predict(key, network, variables, images, labels)
        return prediction, network.trained_on, network.forward

    return lambda *arguments: jax.device_get(run(*arguments))
