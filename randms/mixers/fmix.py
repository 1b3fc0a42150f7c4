"""FMix (arXiv 2002.12047)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from randms.core.augmentation import Mixer
from randms.core.examples import Draw
from randms.core.options import check_not_negative, check_positive
from randms.core.pickling import factory
from randms.core.pixels import Shape
from randms.core.sampling import symmetric_beta
from randms.mixers.blend import mask_mixer


@factory
def fmix(*, alpha: float = 1.0, decay: float = 3.0) -> Mixer:
    """Keeps the own image on the fraction λ of the pixels where smooth noise is highest.

    Args:
      alpha: λ is drawn from Beta(α, α).
      decay: The noise's amplitude falls with this power of frequency. More gives larger blobs.
    """
    check_positive(alpha=alpha)
    check_not_negative(decay=decay)

    def draw(key: Array, shape: Shape) -> Draw:
        lam_key, coin_key, noise_key = jax.random.split(key, 3)
        pixels = symmetric_beta(lam_key, alpha) * (shape[0] * shape[1])
        kept = jnp.where(jax.random.bernoulli(coin_key), jnp.ceil(pixels), jnp.floor(pixels))
        noise = jax.random.normal(noise_key, (2, shape[0], shape[1] // 2 + 1), jnp.float32)
        return {"kept": kept.astype(jnp.int32), "noise": noise}

    def mask(draw: Draw, shape: Shape) -> Array:
        height, width, _ = shape
        frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)[None, :])
        amplitude = np.maximum(frequency * max(height, width), 1) ** -decay
        real, imaginary = draw["noise"] * amplitude[None].astype(np.float32)
        field = jnp.fft.irfft2(real + 1j * imaginary, (height, width))
        depth, place = -field.ravel(), jnp.arange(field.size)
        # The partner has this pixel and all that sort after it.
        first = jnp.argsort(depth)[draw["kept"]]
        taken = (depth > depth[first]) | ((depth == depth[first]) & (place >= first))
        return taken.reshape(field.shape) & (draw["kept"] < field.size)

    return mask_mixer(draw, mask, name="fmix")
