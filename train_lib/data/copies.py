"""Finds the images that are copies of one another: identical, or saved again or resized."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, spatial

from randms.train_lib.data.dataset import CHUNK_BYTES, Split

# Two images are near copies if their 16×16 grey thumbnails differ, in levels of 255, by no more
# than this at any point, and in root mean square by no more than this share of their contrast.
MAX_DIFFERENCE = 16
MAX_RELATIVE_DIFFERENCE = 0.12
# More different images than this are look-alikes, as from a fixed camera, and not copies.
MAX_VERSIONS = 8
# Among look-alikes an exhaustive search is nearly quadratic, so past this many it is cut short.
MAX_EXHAUSTIVE = 100_000


def group_copies(splits: Sequence[Split]) -> list[np.ndarray]:
    """For each split, a number an image, which an image shares with its copies alone."""
    sketches = [_sketch(chunk) for split in splits for chunk in split.chunks()]
    digests = np.concatenate([split.digests for split in splits])
    _, distinct, versions = np.unique(digests, return_index=True, return_inverse=True)

    # Coarse sketches propose the pairs, so that few thumbnails need to be compared.
    pairs = _neighbours(np.concatenate(sketches)[distinct])
    size = max(1, CHUNK_BYTES // splits[0].pixels[0].size)
    alike = np.zeros(len(pairs), bool)
    for start in range(0, len(pairs), size):
        left, right = distinct[pairs[start : start + size]].T
        alike[start : start + size] = _alike(_read(splits, left), _read(splits, right))

    links = sparse.coo_array((alike[alike], tuple(pairs[alike].T)), shape=(len(distinct),) * 2)
    count, groups = sparse.csgraph.connected_components(links, directed=False)
    crowded = np.bincount(groups)[groups] > MAX_VERSIONS
    groups = np.where(crowded, count + np.arange(len(groups)), groups)
    return np.split(groups[versions], np.cumsum([len(split) for split in splits])[:-1])


def _shrink(images: np.ndarray, side: int) -> np.ndarray:
    """The means of at most side × side blocks."""
    areas = np.ones(())
    for axis in (1, 2):
        edges = np.unique(np.linspace(0, images.shape[axis], side + 1).astype(int))
        images = np.add.reduceat(images, edges[:-1], axis, np.float32)
        areas = np.multiply.outer(areas, np.diff(edges))
    return images / areas[..., None].astype(np.float32)


def _grey(images: np.ndarray) -> np.ndarray:
    """Flat luma, which is the part of a picture that JPEG keeps best."""
    weights = [0.299, 0.587, 0.114] if images.shape[-1] == 3 else [1.0]
    return (images @ np.array(weights, np.float32)).reshape(len(images), -1)


def _sketch(images: np.ndarray) -> np.ndarray:
    blocks = _shrink(images, 4)
    return np.hstack([_grey(blocks), blocks.mean(axis=(1, 2))]).round().astype(np.uint8)


def _neighbours(sketches: np.ndarray) -> np.ndarray:
    """Pairs each sketch with the nearest few that are within 4 levels of it everywhere."""
    slack = 0 if len(sketches) <= MAX_EXHAUSTIVE else 3  # Still finds those within 1 level.
    tree = spatial.KDTree(sketches)
    _, nearest = tree.query(sketches, 4, eps=slack, p=np.inf, distance_upper_bound=4.5)
    rows, ranks = np.nonzero(nearest < len(sketches))
    pairs = np.sort(np.stack([rows, nearest[rows, ranks]], axis=1), axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def _alike(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    left, right = _grey(_shrink(left, 16)), _grey(_shrink(right, 16))
    difference = np.abs(left - right)
    close = np.sqrt((difference**2).mean(axis=1)) < MAX_RELATIVE_DIFFERENCE * left.std(axis=1)
    return close & (difference.max(axis=1) <= MAX_DIFFERENCE)


def _read(splits: Sequence[Split], positions: np.ndarray) -> np.ndarray:
    """The images at these positions, counting through all the splits."""
    images = np.empty((len(positions), *splits[0].pixels.shape[1:]), np.uint8)
    for split in splits:
        inside = (positions >= 0) & (positions < len(split))
        images[inside] = split.images(positions[inside])
        positions = positions - len(split)
    return images
