import numpy as np

from randms.train_lib.data import Split, copies


def test_the_quick_search_of_a_large_set_still_finds_close_copies(monkeypatch):
    monkeypatch.setattr(copies, "MAX_EXHAUSTIVE", 100)
    images = np.random.default_rng(0).integers(255, size=(1000, 16, 16, 3), dtype=np.uint8)
    splits = [Split.whole(x, np.zeros(1000)) for x in (images, images + 1)]
    originals, brighter = copies.group_copies(splits)
    np.testing.assert_array_equal(originals, brighter)
    assert len(set(originals)) == 1000
