"""Reads an .npz of images and labels, as this project, Keras and MedMNIST write one."""

import math
import zipfile
import zlib
from pathlib import Path

import numpy as np

from randms.train_lib.data import depth, limits
from randms.train_lib.data.dataset import row_names
from randms.train_lib.data.readers.listing import Listing
from randms.train_lib.errors import UsageError

IN_MEMORY_BYTES = 2**24  # A larger array is unpacked to disk and memory-mapped.

_SPELLINGS = {"train": ["train"], "validation": ["val", "valid", "validation"], "test": ["test"]}
_KEYS = [  # The split, its images and its labels, without regard to case.
    (split, images.format(word), labels.format(word))
    for split, words in _SPELLINGS.items()
    for word in words
    for images, labels in [("x_{}", "y_{}"), ("{}_images", "{}_labels"), ("{}_x", "{}_y")]
] + [("train", "x", "y"), ("train", "images", "labels")]


def list_npz(path: Path, scratch: Path, *, labelled: bool = True) -> Listing:
    """The file's splits, at the size that they were stored in."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_zip(archive, path.stat().st_size)
            return (_list if labelled else _list_images)(archive, scratch)
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"Cannot read {path} as an .npz: {str(error).rstrip('.')}.") from None


def _read_array(archive: zipfile.ZipFile, name: str, scratch: Path) -> np.ndarray:
    size = archive.getinfo(name).file_size
    with archive.open(name) as file:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
        if not dtype.hasobject and math.prod(shape) * dtype.itemsize != size - file.tell():
            raise ValueError(f"the header of {name} is false: {size} bytes are not {dtype} {shape}")
        limits.check_count(shape[0] if shape else 1)
        if size <= IN_MEMORY_BYTES or dtype.hasobject:
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)
    return np.load(archive.extract(name, scratch), mmap_mode="r")


def _list(archive: zipfile.ZipFile, scratch: Path) -> Listing:
    members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

    def array(key: str) -> np.ndarray:
        if key not in members:
            raise ValueError(f"it has no {key}, only {', '.join(members)}.")
        return _read_array(archive, members[key], scratch)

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
    return Listing.of_arrays(
        {split: (images[split], np.searchsorted(values, labels[split])) for split in labels},
        [name for split in labels for name in row_names(keys[split], len(labels[split]))],
        names.astype(str).tolist(),
    )


def _list_images(archive: zipfile.ZipFile, scratch: Path) -> Listing:
    """The images of every split, or else the file's only array."""
    members = {name.removesuffix(".npy"): name for name in archive.namelist()}
    keys = [key for key in members if len(members) == 1 or key.lower() in {k[1] for k in _KEYS}]
    arrays = {key: _images(_read_array(archive, members[key], scratch), key) for key in keys}
    if not any(map(len, arrays.values())):
        raise ValueError(
            "expected images named x, images or x_train, or one array alone. "
            f"It holds: {', '.join(members) or 'nothing'}."
        )
    return Listing.of_arrays(
        {key: (images, np.zeros(len(images))) for key, images in arrays.items()},
        [name for key, images in arrays.items() for name in row_names(key, len(images))],
        [""],
    )


def _images(array: np.ndarray, key: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{key} is {array.dtype}, and images are numbers.")
    images = array[..., None] if array.ndim == 3 else array
    if images.ndim != 4 or images.shape[-1] not in (1, 3, 4) or 0 in images.shape[1:]:
        raise ValueError(
            f"{key} has the shape {array.shape}. Expected (images, height, width), or that with a "
            "last axis of 1, 3 or 4 channels."
        )
    if math.prod(images.shape[1:3]) > limits.MAX_PIXELS:
        raise ValueError(f"the images of {key} are {limits.TooLargeError()}")
    if images.shape[-1] == 4 and len(images):
        band = images[:: -(-len(images) // 256), ..., 3]
        if images.dtype != np.uint8 or not depth.is_opacity(band, 255):
            raise ValueError(
                f"the fourth channel of {key} could be transparency (alpha), or a band such as "
                f"infrared. Save three channels, as in {key}[..., :3]; for transparency, save the "
                "images as PNG files."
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
