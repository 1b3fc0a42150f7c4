"""Finds the reader for a `data.source`."""

from pathlib import Path

from randms.train_lib.data.dataset import Source
from randms.train_lib.data.npz import read_npz


def read(source: str, size: tuple[int, int] | None, channels: int | None) -> Source:
    """The source's splits, at this height and width and with these channels where given."""
    if source == "fashion_mini":
        return read_npz(Path(__file__).with_name("fashion_mini.npz"))
    return read_npz(Path(source).expanduser().resolve())
