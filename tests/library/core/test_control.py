"""What only an accelerator runs gives what a CPU's way gives."""

import functools

import jax
import numpy as np
import pytest

import randms
from randms.core import control
from randms.methods import puzzlemix
from randms.ops import colour
from randms.transforms import op_tables
from tests.library.toy_network import observe, toy_batch

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def test_equalize_counts_darker_pixels_alike_both_ways():
    image = np.random.default_rng(0).integers(256, size=(19, 23, 3), dtype="u1")
    expected = [np.searchsorted(np.sort(x, None), np.arange(256)) for x in image.T]
    for count in (colour._below_by_tally, colour._below_by_comparison):
        np.testing.assert_array_equal(jax.jit(count)(image), expected)


def test_randmsaugment_takes_four_op_passes_an_example_when_every_branch_runs(monkeypatch):
    passes = []

    def counted(rows, index, value, image):
        jax.debug.callback(passes.append, image)  # Once for each image of a `vmap`.
        return image

    monkeypatch.setattr(op_tables, "apply_row", counted)
    augment, (images, labels) = randms.randmsaugment(), toy_batch(size=3)
    draws = jax.tree.map(
        lambda x: np.zeros(x.shape, x.dtype),
        jax.eval_shape(lambda: augment.draw_batch(KEY, images.shape)),
    )
    augment.apply_batch(draws, images, labels, vectorize=True)
    jax.effects_barrier()
    assert len(passes) == 4 * 3


def test_puzzlemix_solves_several_grids_at_once_as_it_does_each(monkeypatch):
    monkeypatch.setattr(puzzlemix, "rounds", lambda cells: cells)  # So that an extra one shows.
    found = []
    for vectorize in (False, True):
        forced = functools.partial(control.over_examples, vectorize=vectorize)
        monkeypatch.setattr(
            "randms.core.batches.over_examples", lambda *a, vectorize, f=forced: f(*a)
        )
        method = randms.puzzlemix(grids=(2, 4), beta=0.1, eta=0.01)
        prediction, shown, _ = observe(method)(KEY, randms.Variables(), *toy_batch(16, (4, 9, 3)))
        found.append((shown, prediction.targets))
    assert len(np.unique(prediction.draws.params["grid"])) == 2
    for looped, vectorized in zip(*found, strict=True):
        np.testing.assert_allclose(looped, vectorized, atol=1e-6)
