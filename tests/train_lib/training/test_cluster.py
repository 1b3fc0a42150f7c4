import jax
import pytest

from randms.train_lib.errors import UsageError
from randms.train_lib.training import cluster


@pytest.fixture
def slurm(monkeypatch):
    def gpus(visible, tasks, local_id, **more):
        numbers = {"SLURM_NTASKS": tasks, "SLURM_STEP_NUM_NODES": 2, "SLURM_LOCALID": local_id}
        for name, value in {"CUDA_VISIBLE_DEVICES": visible, **numbers, **more}.items():
            monkeypatch.setenv(name, str(value))
        return cluster.slurm_gpus()

    return gpus


def test_a_nodes_tasks_share_all_of_its_gpus(slurm):
    assert slurm("0,1,2,3", tasks=2, local_id=0) == [0, 1, 2, 3]
    assert slurm("4,5,6,7", tasks=4, local_id=1) == [2, 3]
    assert slurm("0,1,2,3", tasks=8, local_id=3) == [3]
    assert slurm("3", tasks=8, local_id=3) == [0]
    with pytest.raises(UsageError, match="ntasks-per-node to 1 or 4"):
        slurm("0,1,2,3", tasks=6, local_id=0)
    assert slurm("2,3", tasks=4, local_id=1, SLURM_GPUS_PER_TASK=2) == [0, 1]


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        ("echo 'NVIDIA H100 80GB HBM3, 580.65.06, 9.0'", "'.[cuda]'"),
        ("echo 'NVIDIA A100-SXM4-40GB, 535.104.05, 8.0'", "'.[cuda12]'"),
        ("echo 'Tesla V100-SXM2-16GB, 580.65.06, 7.0'", "'.[cuda12]'"),
        ("echo 'Tesla T4, 515.65.01, 7.5'", "driver 525 or newer"),
        ("exit 9", "mend the driver"),
    ],
)
def test_an_idle_gpu_is_named_with_its_cure(answer, cure, tmp_path, monkeypatch, caplog):
    if jax.default_backend() != "cpu" or jax.config.values["jax_platforms"]:
        pytest.skip("JAX has an accelerator, or was told which platform to use")
    (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{answer}\n")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    cluster.warn_of_idle_gpu()
    assert cure in caplog.text
