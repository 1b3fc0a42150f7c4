import concurrent.futures
import stat
import time

import pytest

from randms.train_lib.cache import cache_dir, cached
from randms.train_lib.errors import RandmsError, UsageError


def test_the_cache_is_private_even_inside_a_shared_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RANDMS_CACHE", str(tmp_path / "new"))
    assert cache_dir() == tmp_path / "new"
    (tmp_path / "new").chmod(0o777)
    assert cache_dir().parent == tmp_path / "new"
    assert stat.S_IMODE(cache_dir().stat().st_mode) == 0o700
    cache_dir().chmod(0o777)
    with pytest.raises(UsageError, match="Other users"):
        cache_dir()


def test_racing_writers_fill_an_entry_once():
    calls = []

    def fill(folder):
        calls.append(folder)
        time.sleep(0.05)
        (folder / "file").write_text("whole")

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        texts = pool.map(lambda _: (cached("race", 1, fill) / "file").read_text(), range(3))
    assert (list(texts), len(calls)) == (["whole"] * 3, 1)


def test_a_failed_fill_leaves_nothing():
    def fill(folder):
        (folder / "half").touch()
        raise OSError(28, "No space left on device")

    with pytest.raises(RandmsError, match="No space left"):
        cached("full", 1, fill)
    entry = cached("full", 1, lambda folder: None)
    assert list(entry.parent.rglob("*")) == [entry]
