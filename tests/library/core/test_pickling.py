"""What a factory returns can be sent to another process."""

import dataclasses
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest

import randms
from randms.catalogue import METHODS, OBJECTIVES
from tests.conftest import ROOT

KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(256, size=(4, 8, 8, 3), dtype="u1")
OTHERS = "augmix_view color_jitter gaussian_blur quarter_turn random_grayscale random_resized_crop"


def again(x):
    return pickle.loads(pickle.dumps(x))


def program(augment):
    return jax.jit(lambda *batch: augment(*batch)).lower(KEY, IMAGES, np.eye(4)).as_text()


@pytest.mark.parametrize("name", [*METHODS, *OTHERS.split()])
def test_every_factorys_result_comes_back_from_that_factory(name):
    copy = again(getattr(randms, name)())
    assert copy._rebuild.func is getattr(randms, name)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_comes_back_with_its_loss(name):
    logits, labels = np.float32([[1, 0, -2]]), np.float32([[0.3, 0.7, 0]])
    own, copy = (x[0].augmented.loss for x in (OBJECTIVES[name](), again(OBJECTIVES[name]())))
    assert copy(logits, labels) == own(logits, labels)


def test_combinators_keep_their_parts_and_options():
    mixers = randms.one_of(
        randms.mixup(alpha=0.3), randms.both_same(randms.basic()), weights=(1, 3)
    )
    augment = randms.per_step(randms.chain(randms.maybe(randms.cutout(size=0.3), 1), mixers))
    assert program(again(augment)) == program(augment)
    assert isinstance(again(randms.paced(augment)), randms.Method)


def test_a_changed_copy_is_not_pickled_as_the_original():
    with pytest.raises((AttributeError, pickle.PicklingError), match="local"):
        pickle.dumps(dataclasses.replace(randms.mixup(), scope=randms.Scope.STEP))


IN_WORKERS = """
import grain, jax, numpy as np, randms
from absl import flags

if __name__ == "__main__":
    flags.FLAGS.mark_as_parsed()
    mine = randms.Transform(lambda key, shape: (), lambda draw, image: 255 - image)
    augment = randms.chain(randms.maybe(mine, 1), randms.mixup(alpha=0.4))
    images = np.random.default_rng(0).integers(256, size=(2, 4, 8, 8, 3), dtype="u1")

    def step(index, batch):
        return jax.device_get(augment(jax.random.key(index), batch, np.eye(4)))

    batches = grain.MapDataset.source(images).map_with_index(step).to_iter_dataset()
    found = list(batches.mp_prefetch(grain.MultiprocessingOptions(num_workers=1)))
    assert len(found) == 2
    jax.tree.map(np.testing.assert_array_equal, found, [step(i, x) for i, x in enumerate(images)])
"""


@pytest.mark.slow
def test_grains_workers_give_the_batches_of_the_main_process():
    pytest.importorskip("grain", reason="Grain is a development dependency on Linux only")
    subprocess.run([sys.executable, "-c", IN_WORKERS], cwd=ROOT, check=True, timeout=300)
