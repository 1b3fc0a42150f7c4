"""Bicubic resizing as PyTorch has it, which pretrained positions expect."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def resize(x: Array, size: tuple[int, int], *, antialias: bool = False) -> Array:
    """Gives NHWC `x` this height and width."""
    if x.shape[1:3] == size:
        return x
    if antialias:  # Only then is PyTorch's kernel JAX's.
        return jax.image.resize(x, (x.shape[0], *size, x.shape[3]), "cubic")
    rows, columns = map(_weights, x.shape[1:3], size)
    x = jnp.einsum("nhwc,ih->niwc", x, rows, precision="highest")
    return jnp.einsum("niwc,jw->nijc", x, columns, precision="highest")


def _weights(old: int, new: int, a: float = -0.75) -> np.ndarray:
    """The (new, old) matrix of Keys' kernel, with the edge repeated."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    neighbours = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = abs(neighbours - centres)
    kernel = np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2)
    chosen = np.eye(old)[neighbours.clip(0, old - 1)]
    return np.einsum("nk,nko->no", kernel, chosen).astype(np.float32)
