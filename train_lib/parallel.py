"""Devices and hosts. Every host runs the same program on its own share of each batch."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from randms.train_lib.errors import RandmsError, UsageError

AXIS = "devices"


def join_cluster(coordinator: str | None, hosts: int | None, host_id: int | None) -> None:
    """Joins the given cluster; with no arguments, the one that JAX detects (SLURM, a TPU pod)."""
    given = [value is not None for value in (coordinator, hosts, host_id)]
    if any(given) and not all(given):
        raise UsageError("--coordinator, --hosts and --host-id go together.")
    if coordinator is not None and not coordinator.rpartition(":")[2].isdigit():
        raise UsageError(f"--coordinator must be ADDRESS:PORT, not {coordinator!r}.")
    try:
        jax.distributed.initialize(
            coordinator,
            hosts,
            host_id,
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator,  # Otherwise it listens on every interface.
        )
    except ValueError as error:
        raise UsageError(
            f"Cannot join a cluster: {str(error).rstrip('.')}. Outside SLURM, Open MPI and TPU "
            "pods, give --coordinator, --hosts and --host-id (from 0)."
        ) from error


def check_divides(name: str, size: int) -> None:
    devices = jax.device_count()
    if size % devices:
        below = size - size % devices
        choices = " or ".join(str(n) for n in (below, below + devices) if n)
        raise UsageError(f"{name}={size} does not divide among {devices} devices. Use {choices}.")


def over_devices(function: Callable[..., Any], in_axes: Any, *, donate: bool = False) -> Any:
    """`function` on every device. Its result must be the same on all, and has no device axis."""
    return jax.pmap(
        function, AXIS, in_axes=in_axes, out_axes=None, donate_argnums=(0,) if donate else ()
    )


def replicate(tree: Any) -> Any:
    """`tree` on each of this host's devices, with no device axis."""
    mesh = jax.sharding.Mesh(jax.local_devices(), (AXIS,))
    return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))


def local_share(batch: np.ndarray) -> np.ndarray:
    """This host's part of a global batch, with a leading axis for its devices."""
    shape = (jax.process_count(), jax.local_device_count(), -1, *batch.shape[1:])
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


def seed_key(seed: int) -> jax.Array:
    """A run's key, as raw words: unlike a typed key, those can pass between hosts."""
    return replicate(np.array([0, seed], np.uint32))
