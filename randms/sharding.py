"""A batch that is split over a mapped axis, seen as one global batch.

An example's slot is its position in the global batch. Randomness is keyed by slot, so the number
of devices changes nothing. With `axis_name=None` the batch at hand is the whole batch.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax


def device_count(axis_name: str | None) -> int:
    return 1 if axis_name is None else lax.axis_size(axis_name)


def slots(size: int, axis_name: str | None) -> Array:
    """The slots of this device's `size` examples."""
    first = 0 if axis_name is None else lax.axis_index(axis_name) * size
    return first + jnp.arange(size)


def example_keys(key: Array, size: int, axis_name: str | None) -> Array:
    """A key for each of this device's examples."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, slots(size, axis_name))


def partners(key: Array, size: int, axis_name: str | None) -> Array:
    """For each of this device's examples, the slot of a uniformly random other example.

    The batch is put on one random cycle, so each example also serves as a partner exactly once.
    """
    cycle = jax.random.permutation(key, size * device_count(axis_name))
    following = jnp.zeros_like(cycle).at[cycle].set(jnp.roll(cycle, -1), unique_indices=True)
    return following[slots(size, axis_name)]


def take(batch: Any, wanted: Array, axis_name: str | None) -> Any:
    """The examples at the `wanted` slots, whichever devices hold them."""
    if device_count(axis_name) > 1:
        batch = lax.all_gather(batch, axis_name, tiled=True)
    return jax.tree.map(lambda x: jnp.asarray(x)[wanted], batch)


def mean(x: Any, axis_name: str | None) -> Any:
    """The mean over devices."""
    return lax.pmean(x, axis_name) if device_count(axis_name) > 1 else x
