"""Grad-CAM (arXiv 1610.02391): which feature maps, and which places, a class's score rests on."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.method import Tap


class GradCam(NamedTuple):
    logits: Array
    weights: dict[str, Array]  # By site, (N, C): the gradient's mean over each feature map.
    heat: dict[str, Array]  # By site, (N, H, W): the weighted sum of the maps, where positive.


def gradcam(forward: Callable[[Array, Tap], Array], images: Array, classes: Array) -> GradCam:
    """Explains each image's logit for its class, at each site that has feature maps, in order.

    Args:
      forward: `(images, tap) -> logits`, in evaluation mode, so that images do not interact.
      images: Whatever `forward` takes.
      classes: A class number for each image.
    """

    def score(nudges: dict[str, Array]) -> tuple[Array, tuple[Array, dict[str, Array]]]:
        maps = OrderedDict()  # JAX would sort a plain dict.

        def tap(site: str, x: Array) -> Array:
            if x.ndim == 4:
                maps[site] = x.astype(jnp.float32)
            return x + nudges[site].astype(x.dtype) if site in nudges else x

        logits = forward(images, tap)
        return jnp.take_along_axis(logits, classes[:, None], 1).sum(), (logits, maps)

    nudges = jax.tree.map(jnp.zeros_like, jax.eval_shape(score, {})[1][1])
    gradients, (logits, maps) = jax.grad(score, has_aux=True)(nudges)
    weights = {site: gradient.mean((1, 2)) for site, gradient in gradients.items()}
    heat = {
        site: jax.nn.relu(jnp.einsum("nhwc,nc->nhw", maps[site], weights[site])) for site in maps
    }
    return GradCam(logits, weights, heat)
