"""Mixers that differ from CutMix in the pattern of their mask.

λ (`lam`) is drawn from Beta(α, α). A mask is the partner's weight, and the label follows its mean.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from randms.augmentation import Draw, Mixer, Pair, describe_fields
from randms.combinators import maybe
from randms.masks import blend, box, box_about, mask_mixer
from randms.mixers import cutmix, mixup
from randms.options import require
from randms.pixels import Shape, to_uint8
from randms.saliency import most_salient_pixel
from randms.sampling import below, check_alpha, symmetric_beta


def hmix(*, alpha: float = 1.0, ratio: float = 0.5) -> Mixer:
    """CutMix inside a box and Mixup outside it, so that the own label's weight is exactly λ.

    Args:
      alpha: λ is drawn from Beta(α, α).
      ratio: The box's share of the partner's weight, the paper's r. At 0 this is Mixup.
    """
    require(0 <= ratio <= 1, f"ratio must be from 0 to 1; got {ratio}")

    def mask(draw: Draw, shape: Shape) -> Array:
        inside = box_about(shape, draw["centre"], ratio * (1 - draw["lam"]))
        outside = jnp.maximum(1 - inside.mean(), 1e-9)
        return jnp.where(inside, 1, 1 - draw["lam"] / outside)

    return mask_mixer(cutmix(alpha=alpha).draw, mask, name="hmix")


def gmix(*, alpha: float = 0.5) -> Mixer:
    """Shows the image of lesser weight through a Gaussian spot about a random pixel."""

    def mask(draw: Draw, shape: Shape) -> Array:
        lam, (row, column) = draw["lam"], draw["centre"]
        rows, columns = jnp.arange(shape[0])[:, None], jnp.arange(shape[1])[None, :]
        area = jnp.maximum(jnp.minimum(lam, 1 - lam) * (shape[0] * shape[1]), 1e-9)
        spot = jnp.exp(-jnp.pi * ((rows - row) ** 2 + (columns - column) ** 2) / area)
        return jnp.where(lam < 0.5, 1 - spot, spot)

    return mask_mixer(cutmix(alpha=alpha).draw, mask, name="gmix")


def fmix(*, alpha: float = 1.0, decay: float = 3.0) -> Mixer:
    """Keeps the own image on the fraction λ of the pixels where smooth noise is highest.

    Args:
      alpha: λ is drawn from Beta(α, α).
      decay: The noise's amplitude falls with this power of frequency. More gives larger blobs.
    """
    check_alpha(alpha)
    require(decay >= 0, f"decay must not be negative; got {decay}")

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
        order = jnp.argsort(-field.ravel())
        taken = jnp.arange(order.size) >= draw["kept"]
        return jnp.zeros_like(taken).at[order].set(taken, unique_indices=True).reshape(field.shape)

    return mask_mixer(draw, mask, name="fmix")


def gridmix(*, alpha: float = 0.2, cells: tuple[int, int] = (2, 6)) -> Mixer:
    """Shows the partner through a grid of square holes, each 1 − λ of its cell.

    Args:
      alpha: λ is drawn from Beta(α, α).
      cells: The fewest and the most cells across the grid, which covers a random box of half of
        the image's area or more.
    """
    fewest, most = cells
    require(
        isinstance(fewest, int) and isinstance(most, int) and 1 <= fewest <= most,
        f"cells must be whole numbers (low, high) with 1 <= low <= high; got {cells}",
    )
    interp = mixup(alpha=alpha)

    def draw(key: Array, shape: Shape) -> Draw:
        lam_key, grid_key = jax.random.split(key)
        sides, u = jnp.array(shape[:2]), jax.random.uniform(grid_key, (5,), jnp.float32)
        area, aspect = 0.5 + 0.5 * u[0], 0.5 + 1.5 * u[1]
        size = (sides * jnp.sqrt(area * jnp.stack([aspect, 1 / aspect]))).astype(jnp.int32)
        across = fewest + below(u[2], most - fewest + 1)
        return interp.draw(lam_key, shape) | {
            "corner": ((sides - size) * u[3:]).astype(jnp.int32),
            "size": size,
            "cell": jnp.maximum(-(-size[1] // across), 2),
        }

    def mask(draw: Draw, shape: Shape) -> Array:
        corner, cell = draw["corner"], draw["cell"]
        hole = jnp.clip((cell * jnp.sqrt(1 - draw["lam"])).astype(jnp.int32), 1, cell - 1)
        rows, columns = ((jnp.arange(shape[axis]) - corner[axis]) % cell < hole for axis in (0, 1))
        return rows[:, None] & columns[None, :] & box(shape, corner, corner + draw["size"])

    return mask_mixer(draw, mask, name="gridmix")


def saliencymix(*, alpha: float = 1.0, probability: float = 0.5) -> Mixer:
    """CutMix with the box centred on the partner's most salient pixel."""

    def apply(draw: Draw, pair: Pair) -> Pair:
        centre = most_salient_pixel(to_uint8(pair.other.image))
        return blend(pair, box_about(pair.own.image.shape, centre, 1 - draw["lam"]))

    def describe(draw: Draw) -> str:
        return f"saliencymix {describe_fields(draw)}"

    return maybe(Mixer(mixup(alpha=alpha).draw, apply, describe), probability)
