"""The whole step lowers for accelerators that are not at hand."""

import re

import jax
import numpy as np
import pytest

from randms.catalogue import METHODS
from randms.train_lib import data
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.training.feed import Feed
from randms.train_lib.training.programs import SHARED
from tests import tiny

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("method", METHODS)
def test_lowers_for_cuda_and_tpu_with_no_host_callback(source, method):
    model = {"model__name": "small_cnn", "model__width": 2, "model__dtype": "bfloat16"}
    settings = ask(tiny.config(source, augment__name=method, objective__name="mixloss", **model))
    dataset = data.load(**settings.data)
    trainer, feed = (
        SHARED.trainer(settings, dataset),
        Feed(dataset.train, settings),
    )
    key, batch = np.zeros(2, np.uint32), feed.join([next(feed.batches(0))], 16)
    program = jax.jit(trainer.program(trainer.phase(0), True, True))
    arguments = (
        *jax.eval_shape(trainer.init, key).without_frozen(),
        key,
        batch,
        np.zeros(4, np.int32),
    )
    module = jax.export.export(program, platforms=["cuda", "tpu"])(*arguments).mlir_module()
    assert "stablehlo.convolution" in module
    assert "all_reduce" in module
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|outfeed)", module)
