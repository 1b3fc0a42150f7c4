import jax
import numpy as np

from randms.train_lib.config import files, override
from randms.train_lib.data import Preprocessing
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.reports.published import published
from randms.train_lib.sweeps.points import Sweep
from randms.train_lib.training.build import build_recipe
from randms.train_lib.training.step import Batch
from randms.train_lib.training.trainer import Trainer


def test_the_sweep_has_openmixups_figures_and_needs_no_data_to_be_listed(tmp_path):
    config, get_sweep, _ = files.read("deit")
    points, _ = Sweep(config, get_sweep).points(tmp_path)
    figures = [published(point.run(tmp_path)).get("deit") for point in points[::3]]
    assert len({point.name for point in points}) == 27
    assert figures == ["65.81", "69.98", "74.12", "75.92", "68.45", "73.60", None, None, None]


def test_it_lowers_for_a_gpu_at_full_size():
    settings = ask(override(files.load_config("deit"), {"train.steps": 100_000}))
    trainer = Trainer(
        build_recipe(settings, Preprocessing((224, 224, 3), (0.5,) * 3, (0.2,) * 3), 100)
    )
    state, frozen = jax.eval_shape(trainer.init, key := np.zeros(2, np.uint32)).without_frozen()
    # DeiT-S has 22,050,664 with ImageNet's thousand classes, and a position for its class token.
    assert sum(x.size for x in jax.tree.leaves(state.weights)) == 22_050_664 - 900 * 385 - 384
    images = jax.ShapeDtypeStruct((1000, 224, 224, 3), np.uint8)
    batch = Batch(images, np.zeros(1000, np.int32), np.zeros((4, 16, 25), np.int32))
    program = jax.jit(trainer.program(trainer.phase(0), True, True))
    exported = jax.export.export(program, platforms=["cuda"])(
        state, frozen, key, batch, np.zeros(4, np.int32)
    )
    assert "25x6x197x197" in exported.mlir_module()  # A device's attention.
