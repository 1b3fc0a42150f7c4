"""Embeddings on disk, by content. Past `MAX_BYTES`, the oldest make room."""

import contextlib
import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from randms.train_lib.cache import cache_dir
from randms.train_lib.errors import RandmsError

logger = logging.getLogger(__name__)

MAX_BYTES = 2 * 10**9
ROWS_AT_ONCE = 256  # They are stored as they come, so that a stopped command loses few.


def cached_rows(keys: Sequence[bytes], compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A float32 row for each key. `compute` gets the positions of those that are not stored."""
    found: dict[bytes, bytes] = {}
    with _database() as database:
        for key in keys:
            found.update(database.execute("SELECT * FROM embeddings WHERE key = ?", [key]))
    missing = [*{key: row for row, key in enumerate(keys) if key not in found}.values()]
    for start in range(0, len(missing), ROWS_AT_ONCE):
        rows = missing[start : start + ROWS_AT_ONCE]
        new = {keys[row]: x.tobytes() for row, x in zip(rows, compute(np.array(rows)), strict=True)}
        found |= new
        with _database() as database:
            _make_room(database, sum(map(len, new.values())))
            database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", new.items())
    return np.stack([np.frombuffer(found[key], np.float32) for key in keys])


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """One transaction. If the file is damaged or the disk is full, the work goes on without it."""
    path = cache_dir() / "embeddings.sqlite"
    try:
        database = sqlite3.connect(path, timeout=60)
    except sqlite3.Error as error:
        raise RandmsError(
            f"Cannot open the cache {path}, which is safe to delete: {error}."
        ) from None
    try:
        with contextlib.closing(database), database:
            with contextlib.suppress(sqlite3.Error):  # What follows fails too, and says why.
                database.execute("CREATE TABLE IF NOT EXISTS embeddings (key PRIMARY KEY, row)")
            yield database
    except sqlite3.Error as error:
        logger.warning("Cannot use the cache %s, which is safe to delete: %s.", path, error)


def _make_room(database: sqlite3.Connection, wanted: int) -> None:
    used = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    oldest = f"SELECT rowid FROM embeddings ORDER BY rowid LIMIT {ROWS_AT_ONCE}"
    while database.execute(used).fetchone()[0] + 2 * wanted > MAX_BYTES:
        if not database.execute(f"DELETE FROM embeddings WHERE rowid IN ({oldest})").rowcount:
            break
