from unittest.mock import Mock

import numpy as np
import pytest

from randms.train_lib import ask, resolve
from randms.train_lib.config import load_config
from randms.train_lib.features import cache
from randms.train_lib.fitting.initial_weights import initial_model
from tests.models import stored_vits


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("RANDMS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "embeddings.sqlite"


def rows(numbers):
    """The rows, and how many had to be computed."""
    compute = Mock(side_effect=lambda at: np.float32(numbers)[at, None].repeat(500, 1))
    found = cache.cached_rows([b"%d" % number for number in numbers], compute)
    return found[:, 0].tolist(), sum(len(call.args[0]) for call in compute.call_args_list)


def test_only_what_is_missing_is_computed():
    assert rows([1, 2, 1]) == ([1, 2, 1], 2)
    assert rows([3, 2, 1]) == ([3, 2, 1], 1)


def test_it_stays_within_its_size_by_dropping_the_oldest(file, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3_000_000)
    assert rows(range(3000))[0] == [*range(3000)]
    assert file.stat().st_size <= 3_000_000
    assert (rows([2999])[1], rows([0])[1]) == (0, 1)


def test_a_damaged_file_costs_only_time(file, caplog):
    rows([1])
    file.write_bytes(b"no database" * 100)
    assert rows([1]) == ([1], 1)
    assert "safe to delete" in caplog.text


@pytest.mark.slow
def test_a_cached_embedding_is_never_that_of_other_weights_or_pixels(vit, source, tmp_path):
    def check(**more):
        changes = {"model.weights": vit, "data.source": str(source), "data.image_size": 8}
        changes |= {name.replace("__", "."): value for name, value in more.items()}
        settings, dataset = resolve(ask(load_config("finetune:quick"), changes))
        model = initial_model(settings, dataset)
        cached, direct = model.embed(dataset.test), model.embed(dataset.test.images())
        np.testing.assert_allclose(cached.features, direct.features, atol=1e-4)
        return model.backbone.digest

    heads = stored_vits.write(tmp_path, "dinov2", config={"num_attention_heads": 1})
    others = [{"model__weights": heads}, {"data__mean": 0.1}, {"data__image_size": 12}]
    assert len({check(), *(check(**more) for more in others)}) == 4
    assert check(model__trained_blocks=0) == check()
