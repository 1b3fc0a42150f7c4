"""Where in an image a model finds its evidence for a class.

Each place of a grid is credited with how much its difference from the grid's mean raises the
class's logit over the others. A head that reads the last grids passes its gradient straight to
them, so one gradient serves, as in HiResCAM (arXiv 2011.08891). Otherwise a transformer's attention
saturates, and it takes integrated gradients (arXiv 1703.01365), from a first grid that is flat.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image

from randms.train_lib import data, outputs
from randms.train_lib.classifier import Classifier, Weights
from randms.train_lib.errors import UsageError
from randms.train_lib.features.backbone import Backbone
from randms.train_lib.inference.model import Model
from randms.train_lib.summaries import GRIDS

SIDE = 56  # Of a heatmap.
STEPS = 4
WARM = np.array([255, 60, 0])


def heatmap(model: Model, image: np.ndarray, label: int) -> np.ndarray:
    """From 0 to 1, for one uint8 image that has the model's preprocessing."""
    if not model.classifier.takes("tap"):
        raise UsageError("A heatmap needs a network that takes `tap`, and this one does not.")
    heat = np.sum([_heat(member, image, label) for member in model.members], 0)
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


def _heat(member: Backbone, image: np.ndarray, label: int) -> np.ndarray:
    credits = functools.partial(_program(member.classifier), member.on_devices, image, label)
    if member.has_readout:
        return np.sum(credits(1.0)[-GRIDS:], 0)
    return np.sum([credits((step + 0.5) / STEPS) for step in range(STEPS)], (0, 1))


@functools.lru_cache(maxsize=8)
def _program(classifier: Classifier) -> jax.stages.Wrapped:
    return jax.jit(functools.partial(_evidence, classifier))


def _evidence(
    classifier: Classifier, weights: Weights, image: Array, label: Array, share: Array
) -> Array:
    """A map for each grid, when the first has this share of its contrast."""

    def lead(gains: Sequence[Array]) -> tuple[Array, list[Array]]:
        ones: list[Array] = []

        def tap(site: str, x: Array) -> Array:
            if x.ndim != 4:
                return x
            ones.append(jnp.ones((1, *x.shape[1:3], 1)))
            gain = (gains or ones)[len(ones) - 1]
            mean = x.mean((1, 2), keepdims=True)
            return (mean + (x - mean) * gain).astype(x.dtype)

        (logits,) = classifier.logits(weights, image[None], tap)
        return logits[label] - logits.mean(), ones

    first, *others = lead([])[1]
    credits = jax.grad(lambda gains: lead(gains)[0])([share * first, *others])
    maps = [x.size * jax.image.resize(x[0, ..., 0], (SIDE, SIDE), "linear") for x in credits]
    return jnp.stack(maps)
