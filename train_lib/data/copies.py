"""Finds the images that are copies of one another."""

import hashlib
from collections.abc import Sequence

import numpy as np

from randms.train_lib.data.dataset import Split


def group_copies(splits: Sequence[Split]) -> list[np.ndarray]:
    """For each split, a number an image, which an image shares with its copies alone."""
    seen: dict[bytes, int] = {}
    return [
        np.array(
            [
                seen.setdefault(hashlib.sha256(image.tobytes()).digest(), len(seen))
                for chunk in split.chunks()
                for image in chunk
            ]
        )
        for split in splits
    ]
