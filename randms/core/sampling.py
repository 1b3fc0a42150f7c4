"""Samplers that several methods share."""

import jax
import jax.numpy as jnp
from jax import Array

from randms.core.pixels import Shape


def symmetric_beta(key: Array, alpha: float) -> Array:
    """A draw from Beta(α, α), in closed form.

    `jax.random.beta` runs a rejection loop. But if T is Student's t with ν = 2α degrees of
    freedom, then ½ + T / (2√(ν + T²)) is Beta(α, α), and Bailey's polar formula gives T from two
    uniform numbers.
    """
    u, v = jax.random.uniform(key, (2,), jnp.float32)
    w, cos = u ** (1 / alpha), jnp.cos(2 * jnp.pi * v)
    return jnp.clip(0.5 + 0.5 * cos * jnp.sqrt((1 - w) / (w + (1 - w) * cos**2)), 0, 1)


def uniform_pixel(key: Array, shape: Shape) -> Array:
    """A uniformly random (row, column)."""
    return below(jax.random.uniform(key, (2,), jnp.float32), jnp.array(shape[:2]))


def below(uniform: Array, count: Array | int) -> Array:
    """A whole number from 0 to `count - 1`, from a uniform one in [0, 1).

    `jax.random.randint` hashes its key three times, and each hash is slow to compile.
    """
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)
