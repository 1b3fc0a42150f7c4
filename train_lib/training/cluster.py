"""Joining other hosts, and making sure that no GPU is left idle in silence."""

import logging
import os
import shutil
import subprocess

import jax

from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

# Each extra's oldest driver and oldest compute capability. A V100 has 7.0.
EXTRAS = {"cuda": (580, 7.5), "cuda12": (525, 5.2)}


def join(coordinator: str | None, hosts: int | None, host_id: int | None) -> None:
    """Joins the given cluster; with no arguments, the one that JAX detects (SLURM, a TPU pod)."""
    given = [value is not None for value in (coordinator, hosts, host_id)]
    if any(given) and not all(given):
        raise UsageError("--coordinator, --hosts and --host-id go together.")
    if coordinator is not None and not coordinator.rpartition(":")[2].isdigit():
        raise UsageError(f"--coordinator must be ADDRESS:PORT, not {coordinator!r}.")
    # That service would take SIGTERM over, and swallow one that comes before the first step.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            hosts,
            host_id,
            local_device_ids=None if coordinator else slurm_gpus(),
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator,  # Otherwise it listens on every interface.
        )
    except ValueError as error:
        raise UsageError(
            f"Cannot join a cluster: {str(error).rstrip('.')}. Outside SLURM, Open MPI and TPU "
            "pods, give --coordinator, --hosts and --host-id (from 0)."
        ) from error


def slurm_gpus() -> list[int] | None:
    """This task's share of the GPUs that it sees. Left alone, JAX would give it just one."""
    needed = ("CUDA_VISIBLE_DEVICES", "SLURM_NTASKS", "SLURM_STEP_NUM_NODES", "SLURM_LOCALID")
    if not all(map(os.environ.get, needed)) or "JAX_LOCAL_DEVICE_IDS" in os.environ:
        return None
    visible, *numbers = (os.environ[name] for name in needed)
    seen, (tasks, nodes, local_id) = len(visible.split(",")), map(int, numbers)
    # With --gpus-per-task, SLURM shows a task its own GPUs alone.
    is_bound = "SLURM_GPUS_PER_TASK" in os.environ or seen == 1 < tasks / nodes
    if is_bound:
        return list(range(seen))
    share, spare = divmod(seen * nodes, tasks)
    if spare or tasks % nodes:
        raise UsageError(
            f"{tasks} tasks cannot share {nodes} nodes of {seen} GPUs evenly. "
            f"Set --ntasks-per-node to 1 or {seen}."
        )
    return list(range(local_id * share, (local_id + 1) * share))


def warn_of_idle_gpu() -> None:
    """Names the cure if the machine has an NVIDIA GPU and JAX is on the CPU unasked."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if jax.default_backend() != "cpu" or jax.config.values["jax_platforms"] or hidden:
        return
    if not (program := shutil.which("nvidia-smi")):
        return
    query = [program, "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        found = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True)
        name, driver, capability = found.stdout.splitlines()[0].rsplit(", ", 2)
        cure = _cure(int(driver.partition(".")[0]), float(capability))
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        name, cure = "NVIDIA's tools", "nvidia-smi fails, so install or mend the driver first."
    logger.warning("JAX is on the CPU, though this machine has %s. %s", name, cure)


def _cure(driver: int, capability: float) -> str:
    for extra, (oldest_driver, oldest_gpu) in EXTRAS.items():
        if driver >= oldest_driver and capability >= oldest_gpu:
            return (
                f"With its driver, {driver}, it needs the extra `{extra}` and no other: "
                f"in a checkout, pip install '.[{extra}]'."
            )
    return f"JAX needs driver {oldest_driver} or newer, and compute capability {oldest_gpu}."
