"""What a head reads of a network's grids of activations, beside the network's own pooling.

The last layer keeps what an image shows, and drops how and where. Textures, gestures and letters
need those. Each summary is one block of columns, so that a head can weigh it by the labels.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, nn

GRIDS = 3  # The last so many.
FREQUENCIES = 3  # Along each side.
POWER = 8


def summarise(pooled: Array, grids: Sequence[Array]) -> list[Array]:
    """Blocks of the shape (batch, columns), of which the first together are `pooled`."""
    if not grids:
        return [pooled]
    # A ViT may join its class token to its patches' mean. Fine-grained classes want the first.
    parts = 2 if pooled.shape[1] == 2 * grids[-1].shape[-1] else 1
    grids = [nn.standardize(grid.astype(jnp.float32), epsilon=1e-6) for grid in grids[-GRIDS:]]
    waves = _cosine_transform(grids[len(grids) // 2])
    return [
        *jnp.split(pooled, parts, 1),
        jnp.hstack([grid.mean((1, 2)) for grid in grids]),
        jnp.hstack([grid.std((1, 2)) for grid in grids]),
        waves[:, 0, 2] + waves[:, 2, 0],  # The rim against the centre.
        waves.reshape(waves.shape[0], -1)[:, waves.shape[-1] :],  # The layout, less its mean.
    ]


def patches(grids: Sequence[Array]) -> Array:
    """Of the middle one of the last grids: (batch, patches, channels), each of unit length."""
    grid = grids[-GRIDS:][len(grids[-GRIDS:]) // 2].astype(jnp.float32)
    unit = nn.standardize(grid, epsilon=1e-6) / np.sqrt(grid.shape[-1]).astype("f4")
    return unit.reshape(grid.shape[0], -1, grid.shape[-1])


def oddness(patches: Any, memory: Any) -> Any:
    """For each image, a soft maximum of its patches' distances from their nearest in `memory`."""
    squares = (2 - 2 * (patches @ memory.T).max(-1)).clip(1e-3)
    return (squares**POWER).mean(1) ** (0.5 / POWER)


def _cosine_transform(grid: Array) -> Array:
    """Each channel's lowest spatial frequencies."""
    down, across = (
        np.cos(np.pi * np.outer(range(FREQUENCIES), np.arange(side) + 0.5) / side) / side
        for side in grid.shape[1:3]
    )
    return jnp.einsum("ay,bx,nyxc->nabc", down.astype("f4"), across.astype("f4"), grid)
