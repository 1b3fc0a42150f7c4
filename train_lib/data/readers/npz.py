"""Reads an .npz of images and labels, as this project, Keras and MedMNIST write one."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from randms.train_lib.cache import cached, stamp
from randms.train_lib.data.dataset import Source, Split
from randms.train_lib.errors import UsageError

IN_MEMORY_BYTES = 2**24  # A larger array is unpacked into the cache and memory-mapped.

_SPELLINGS = {"train": ["train"], "validation": ["val", "valid", "validation"], "test": ["test"]}
_KEYS = [  # The split, its images and its labels, without regard to case.
    (split, images.format(word), labels.format(word))
    for split, words in _SPELLINGS.items()
    for word in words
    for images, labels in [("x_{}", "y_{}"), ("{}_images", "{}_labels"), ("{}_x", "{}_y")]
] + [("train", "x", "y"), ("train", "images", "labels")]


def read_npz(path: Path) -> Source:
    """The file's splits, at the size that they were stored in."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"Cannot read {path} as an .npz: {error}") from None


def _read(archive: zipfile.ZipFile, path: Path) -> Source:
    members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

    def array(key: str) -> np.ndarray:
        if key not in members:
            raise ValueError(f"it has no {key}, only {', '.join(members)}.")
        name = members[key]
        if archive.getinfo(name).file_size <= IN_MEMORY_BYTES:
            with archive.open(name) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        entry = cached((str(path), name), stamp(path), lambda to: archive.extract(name, to))
        return np.load(next(entry.rglob("*.npy")), mmap_mode="r")

    images, labels, keys = {}, {}, {}
    for split, x, y in _KEYS:
        if x in members and split not in images:
            images[split], labels[split] = _images(array(x), x), _labels(array(y), y)
            keys[split] = members[x].removesuffix(".npy")
            if len(images[split]) != len(labels[split]):
                raise ValueError(f"{x} has {len(images[split])} rows and {y} {len(labels[split])}.")
    labels = {split: values for split, values in labels.items() if len(values)}
    if not labels:
        raise ValueError(
            "expected images and labels named x_train and y_train, train_images and train_labels, "
            f"or x and y. It holds: {', '.join(members) or 'nothing'}."
        )

    values = np.unique(np.concatenate(list(labels.values())))
    names = values
    if "class_names" in members and values.dtype.kind == "i":
        names = array("class_names").ravel()
        if values[-1] >= len(names):
            raise ValueError(f"it has the label {values[-1]} but {len(names)} class_names.")
        if len(set(names)) < len(names):
            raise ValueError("two of its class_names are the same.")
        values = np.arange(len(names))
    return Source(
        {s: Split.whole(images[s], np.searchsorted(values, labels[s]), keys[s]) for s in labels},
        tuple(names.astype(str).tolist()),
    )


def _images(array: np.ndarray, key: str) -> np.ndarray:
    if array.dtype != np.uint8:
        raise ValueError(
            f"{key} is {array.dtype}. Save images as uint8 from 0 to 255: for values from 0 to 1, "
            "(x * 255).round().astype('uint8')."
        )
    images = array[..., None] if array.ndim == 3 else array
    if images.ndim != 4 or images.shape[-1] not in (1, 3, 4) or 0 in images.shape[1:]:
        raise ValueError(
            f"{key} has the shape {array.shape}. Expected (images, height, width), or that with a "
            "last axis of 1, 3 or 4 channels."
        )
    return images


def _labels(array: np.ndarray, key: str) -> np.ndarray:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    if array.ndim != 1:
        raise ValueError(f"{key} has the shape {array.shape}, and each image needs just one class.")
    if array.dtype.kind in "US":
        return array.astype(str)
    if not np.isfinite(array).all() or (array < 0).any() or (array % 1).any():
        raise ValueError(f"{key} must hold class names or whole numbers from 0.")
    return array.astype(np.int64)
