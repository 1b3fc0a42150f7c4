"""Where in an image a model finds its evidence for a class.

It is HiResCAM (arXiv 2011.08891), over the last few grids of each member: how much a place's
difference from the grid's mean raises the class's logit over the others, to first order.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image

from randms.train_lib import data, outputs
from randms.train_lib.classifier import Classifier, Weights
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.model import Model
from randms.train_lib.summaries import GRIDS

SIDE = 56  # Of a heatmap.
WARM = np.array([255, 60, 0])


def heatmap(model: Model, image: np.ndarray, label: int) -> np.ndarray:
    """From 0 to 1, for one uint8 image that has the model's preprocessing."""
    if not model.classifier.takes("tap"):
        raise UsageError("A heatmap needs a network that takes `tap`, and this one does not.")
    heat = np.sum([_program(m.classifier)(m.on_devices, image, label) for m in model.members], 0)
    return heat.clip(0) / (heat.max() + 1e-30)


def drawn(model: Model, picture: data.Picture, label: int, side: int = 448) -> bytes:
    """A PNG of the picture, in which the evidence is bright and warm, and the rest is dim."""
    ((_, images),) = data.prepare_batches([picture], model.preprocessing, 1)
    photo = data.for_display(picture, side, model.preprocessing)
    heat = Image.fromarray(heatmap(model, images[0], label)).resize(
        photo.size, Image.Resampling.BICUBIC
    )
    share = np.asarray(heat).clip(0, 1)[..., None]
    pixels = np.asarray(photo) * (0.45 + 0.55 * share)
    pixels += 0.5 * share * (WARM - pixels)
    return outputs.marked_png(Image.fromarray(pixels.astype(np.uint8)))


@functools.lru_cache(maxsize=8)
def _program(classifier: Classifier) -> jax.stages.Wrapped:
    return jax.jit(functools.partial(_evidence, classifier))


def _evidence(classifier: Classifier, weights: Weights, image: Array, label: Array) -> Array:
    def lead(nudges: dict[str, Array]) -> tuple[Array, list[tuple[str, Array]]]:
        grids = []

        def tap(site: str, x: Array) -> Array:
            grids.extend([(site, x)] * (x.ndim == 4))
            return x + nudges[site] if site in nudges else x

        (logits,) = classifier.logits(weights, image[None], tap)
        return logits[label] - logits.mean(), grids[-GRIDS:]

    grids = dict(lead({})[1])
    gradients = jax.grad(lambda nudges: lead(nudges)[0])(jax.tree.map(jnp.zeros_like, grids))
    heat = jnp.zeros((SIDE, SIDE))
    for site, grid in grids.items():
        own = (gradients[site] * (grid - grid.mean((1, 2), keepdims=True)))[0].sum(-1)
        heat += own.size * jax.image.resize(own.astype(jnp.float32), heat.shape, "linear")
    return heat
