"""The papers' four data sets: where each is published, and how its archive is laid out."""

import dataclasses
import hashlib
import itertools
import logging
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np

from randms.train_lib.cache import stamp
from randms.train_lib.data.dataset import Source, row_names
from randms.train_lib.data.decoding import Wanted
from randms.train_lib.data.readers.listing import stream
from randms.train_lib.data.readers.tiny_imagenet import list_tiny_imagenet
from randms.train_lib.data.store import Stream, stored
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Archive:
    url: str
    size: int
    sha256: str
    root: str  # The one folder in it.


ARCHIVES = {
    "cifar10": Archive(
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        170_052_171,
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        "cifar-10-batches-bin",
    ),
    "cifar100": Archive(
        "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
        168_513_733,
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        "cifar-100-binary",
    ),
    "stl10": Archive(
        "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz",
        2_640_397_119,
        "f31fd99273a1acb8609c8db427cebb1de3f71de77758cdc0e22956e1289b9866",
        "stl10_binary",
    ),
    "tiny_imagenet": Archive(
        "https://cs231n.stanford.edu/tiny-imagenet-200.zip",
        248_100_043,
        "6198c8ae015e2b3e007c7841da39ec069199b9aa3bfa943a462022fe5e43c821",
        "tiny-imagenet-200",
    ),
}

_BAD_ARCHIVE = (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error)

Arrays = dict[str, tuple[np.ndarray, np.ndarray]]  # Each split's images and labels.


def read_named(name: str) -> Source:
    """One of `ARCHIVES`, which is downloaded and verified unless it is in the cache."""
    archive = ARCHIVES[name]

    def read(scratch: Path) -> Stream:
        from randms.train_lib.data.readers import tfds  # Slow to import.

        return _unpack(tfds.download(archive.url, archive.size, archive.sha256), name, scratch)

    return stored(name, archive.sha256, read)


def read_archive(path: Path) -> Source:
    """An archive that the user has, under any name."""

    def read(scratch: Path) -> Stream:
        name = _recognise(path)
        unpacked = _unpack(path, name, scratch)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != ARCHIVES[name].sha256:
                logger.warning("%s is laid out as %s, but is not the published file.", path, name)
        return unpacked

    return stored(str(path), stamp(path), read)


def _recognise(path: Path) -> str:
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                members = zipped.namelist()
        else:
            with tarfile.open(path) as tar:
                members = [member.name for member in itertools.islice(tar, 4)]
    except _BAD_ARCHIVE as error:
        raise UsageError(f"{path} is damaged or not an archive: {error}") from None
    folders = {part for member in members for part in PurePosixPath(member).parts[:1]}
    for name, archive in ARCHIVES.items():
        if archive.root in folders:
            return name
    known = ", ".join(PurePosixPath(archive.url).name for archive in ARCHIVES.values())
    raise UsageError(
        f"{path} is none of {known}. For CIFAR, take the binary version and not the Python one. "
        "For your own images, unpack the archive and give the folder."
    )


def _unpack(path: Path, name: str, scratch: Path) -> Stream:
    logger.info("Unpacking %s.", path)
    try:
        if name == "tiny_imagenet":
            with zipfile.ZipFile(path) as zipped:
                zipped.extractall(scratch)
            root = scratch / ARCHIVES[name].root
            return stream(root, list_tiny_imagenet(root), Wanted(channels=3))
        with tarfile.open(path) as tar:
            files = {
                PurePosixPath(member.name).name: file.read()
                for member in tar
                if "unlabeled" not in member.name and member.isfile()
                if (file := tar.extractfile(member))
            }
            tar.fileobj.read(2**24)  # type: ignore[call-arg]  # Gzip checks its CRC at the end.
        parse = {"cifar10": _cifar10, "cifar100": _cifar100, "stl10": _stl10}[name]
        names_file, arrays = parse(files)
        class_names = files[names_file].decode().split()
        if any(len(x) != len(y) or y.max() >= len(class_names) for x, y in arrays.values()):
            raise ValueError("its labels do not match its images and classes")
    except KeyError as error:
        raise UsageError(f"{path} lacks the file {error}.") from None
    except _BAD_ARCHIVE as error:
        raise UsageError(f"Cannot unpack {path}: {error}.") from None
    images = itertools.chain.from_iterable(x for x, _ in arrays.values())
    labels = {split: y for split, (_, y) in arrays.items()}
    names = [name for split, y in labels.items() for name in row_names(split, len(y))]
    return Stream(images, labels, class_names, arrays["train"][0].shape[1:], names)


def _cifar10(files: dict[str, bytes]) -> tuple[str, Arrays]:
    train = b"".join(files[f"data_batch_{i}.bin"] for i in range(1, 6))
    arrays = {"train": _cifar(train, 1), "test": _cifar(files["test_batch.bin"], 1)}
    return "batches.meta.txt", arrays


def _cifar100(files: dict[str, bytes]) -> tuple[str, Arrays]:
    return "fine_label_names.txt", {s: _cifar(files[f"{s}.bin"], 2) for s in ("train", "test")}


def _cifar(data: bytes, label_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    """A record is its labels, the finest last, and then three planes in rows."""
    records = np.frombuffer(data, np.uint8).reshape(-1, label_bytes + 3 * 32 * 32)
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return images, records[:, label_bytes - 1]


def _stl10(files: dict[str, bytes]) -> tuple[str, Arrays]:
    """An image is three planes in columns, and labels start at 1."""
    arrays = {}
    for split in ("train", "test"):
        x, y = (np.frombuffer(files[f"{split}_{part}.bin"], np.uint8) for part in "Xy")
        arrays[split] = x.reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1), y - 1
    return "class_names.txt", arrays
