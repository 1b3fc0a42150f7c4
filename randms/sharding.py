"""A batch that is split over a mapped axis, seen as one global batch.

An example's slot is its position in the global batch. Randomness is keyed by slot, so the number
of devices changes nothing. With `axis_name=None` the batch at hand is the whole batch.
"""

from collections.abc import Callable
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

    def gather(batch: Any, wanted: Array, axis_name: str | None) -> Any:
        if device_count(axis_name) > 1:
            batch = lax.all_gather(batch, axis_name, tiled=True)
        return jax.tree.map(lambda x: jnp.asarray(x)[wanted], batch)

    return over_shards(gather, batch, wanted, axis_name=axis_name)


def over_shards(function: Callable[..., Any], *batch: Any, axis_name: str | None) -> Any:
    """`function(*batch, axis_name)`, where every array, given or returned, has a row an example.

    Arrays whose types say that they are sharded, as on a `jax.make_mesh`, go through `shard_map`.
    Each device then works on its own examples, and the results are split as the batch was.
    """
    layouts = (jax.typeof(x).sharding for x in jax.tree.leaves(batch))
    layout = next((layout for layout in layouts if any(layout.spec)), None)
    if layout is None:
        return function(*batch, axis_name)
    axes = layout.spec[0]
    batch = jax.reshard(batch, jax.NamedSharding(layout.mesh, jax.P(axes)))
    sharded = jax.shard_map(mesh=layout.mesh, out_specs=jax.P(axes), check_vma=False)
    return sharded(lambda *shard: function(*shard, axes))(*batch)


def unconcatenate(x: Array, count: int) -> Array:
    """Stacks the `count` batches that `x` holds end to end. Each is split as `x` was."""
    layout = jax.typeof(x).sharding
    layout = layout.update(spec=jax.P(None, *layout.spec)) if any(layout.spec) else None
    return lax.reshape(x, (count, len(x) // count, *x.shape[1:]), out_sharding=layout)


def vary_alike(tree: Any) -> Any:
    """Marks all arrays as varying over the devices if one is, as loops in `shard_map` require."""

    def axes(x: Array) -> frozenset[str]:
        return jax.typeof(x).manual_axis_type.varying

    every = frozenset().union(*map(axes, jax.tree.leaves(tree)))
    return jax.tree.map(lambda x: lax.pcast(x, tuple(every - axes(x)), to="varying"), tree)


def mean(x: Any, axis_name: str | None) -> Any:
    """The mean over devices."""
    return lax.pmean(x, axis_name) if device_count(axis_name) > 1 else x
