"""What a pass over the pixels tells: their statistics and their digest."""

import contextlib
import functools
import hashlib

import numpy as np

from randms.train_lib.data import pictures
from randms.train_lib.data.dataset import Dataset, Split


def mean_and_std(split: Split) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's, for pixels in [0, 1]. A constant channel gets a deviation of 1."""
    counts = np.zeros((split.pixels.shape[-1], 256), np.int64)
    for chunk in split.chunks():
        for channel, histogram in enumerate(counts):
            histogram += np.bincount(chunk[..., channel].ravel(), minlength=256)
    shares = counts / counts.sum(axis=1, keepdims=True)
    levels = np.arange(256) / 255
    mean = (shares * levels).sum(axis=1)
    std = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1))
    # Rounded, so that a resumed run finds the same values on another machine.
    mean, std = mean.round(6), std.round(6)
    return tuple(mean.tolist()), tuple(np.where(std > 0, std, 1.0).tolist())


def shrinkage(split: Split) -> float:
    """How many times as wide a typical picture is as its pixels here, going by a few of them."""
    areas = []
    for position in range(0, len(split), -(-len(split) // 5)):
        with contextlib.suppress(OSError):  # It has gone since it was decoded.
            areas.append(np.prod(pictures.header(split.original(position))[0]))
    return round(float(np.sqrt(np.median(areas or 0) / np.prod(split.pixels.shape[1:3]))), 1)


def fingerprint(dataset: Dataset) -> dict[str, str]:
    """For each split, its size and a digest of its pixels and labels in order."""
    splits = dataset.splits | ({"unlabelled": dataset.unlabelled} if dataset.unlabelled else {})
    return {name: f"{len(split)} images, sha256 {digest(split)}" for name, split in splits.items()}


@functools.lru_cache(maxsize=64)
def digest(split: Split) -> str:
    """The SHA-256 of a split's image shape, pixels and labels."""
    sha = hashlib.sha256(repr(split.pixels.shape[1:]).encode())
    for chunk in split.chunks():
        sha.update(chunk.tobytes())
    sha.update(split.labels.astype("<i4").tobytes())
    return sha.hexdigest()
