"""Devices and hosts. Every host runs the same program on its own share of each batch."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from randms.train_lib.errors import RandmsError, UsageError

AXIS = "devices"


def describe_devices() -> dict[str, Any]:
    kind = jax.devices()[0].device_kind
    return {"kind": kind, "count": jax.device_count(), "hosts": jax.process_count()}


def dividing(*sizes: int) -> int:
    """The most devices of each host that can share every one of these numbers of examples."""
    shares = math.gcd(*sizes) / jax.process_count()
    counts = [n for n in range(1, jax.local_device_count() + 1) if shares % n == 0]
    return max(counts, default=0)


def over_devices(
    function: Callable[..., Any], in_axes: Any, used: int | None = None, *, donate: bool = False
) -> Any:
    """`function` on `used` devices of each host, or all. Its result must be the same on each."""
    options: dict[str, Any] = {"donate_argnums": (0,)} if donate else {}
    if used and used < jax.local_device_count():
        hosts = range(jax.process_count())
        options["devices"] = [x for host in hosts for x in jax.local_devices(host)[:used]]
    return jax.pmap(function, AXIS, in_axes=in_axes, out_axes=None, **options)


class InBatches:
    """Runs a function of weights and images over any number of images, on all devices."""

    def __init__(self, function: Callable[[Any, jax.Array], Any]) -> None:
        def gathered(weights: Any, images: jax.Array) -> Any:
            return jax.lax.all_gather(function(weights, images), AXIS, tiled=True)

        self._program = over_devices(gathered, (None, 0))

    def __call__(
        self, weights: Any, read: Callable[[np.ndarray], np.ndarray], count: int, batch_size: int
    ) -> Any:
        """`read` gives the images at some of `count` positions."""
        size = -(-batch_size // jax.device_count()) * jax.device_count()
        outputs: list[Any] = []
        for start in range(0, count, size):
            # The last image pads the last batch, so that one program serves them all.
            rows = local_share(np.arange(start, start + size).clip(max=count - 1))
            images = read(rows.ravel())
            outputs.append(self._program(weights, images.reshape(*rows.shape, *images.shape[1:])))
            outputs[-2:-1] = jax.device_get(outputs[-2:-1])  # At most two batches are in flight.
        return jax.tree.map(lambda *xs: np.concatenate(xs)[:count], *jax.device_get(outputs))


def replicate(tree: Any, used: int | None = None) -> Any:
    """`tree` on each of this host's devices, with no device axis."""
    mesh = jax.sharding.Mesh(jax.local_devices()[:used], (AXIS,))
    return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))


def local_share(batch: np.ndarray, used: int | None = None) -> np.ndarray:
    """This host's part of a global batch, with a leading axis for its devices."""
    shape = (jax.process_count(), used or jax.local_device_count(), -1, *batch.shape[1:])
    return batch.reshape(shape)[jax.process_index()]


def is_first_host() -> bool:
    return jax.process_index() == 0


def on_first_host(action: Callable[[], object]) -> None:
    """Runs `action` on the first host while the others wait. If it fails, they all do."""
    failure = None
    if is_first_host():
        try:
            action()
        except Exception as error:
            failure = error
    status = getattr(failure, "exit_status", 1) if failure else 0
    if jax.process_count() > 1:
        status = int(multihost_utils.broadcast_one_to_all(np.int32(status)))
    if failure:
        raise failure
    if status:
        kind = UsageError if status == UsageError.exit_status else RandmsError
        raise kind("Host 0 stopped the run; its output has the reason.")


def seed_key(seed: int, used: int | None = None) -> jax.Array:
    """A run's key, as raw words: unlike a typed key, those can pass between hosts."""
    return replicate(np.array([0, seed], np.uint32), used)
