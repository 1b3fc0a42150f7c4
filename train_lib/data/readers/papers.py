"""The papers' four data sets: where each is published, and how its archive is laid out."""

import dataclasses
import itertools
import logging
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from randms.train_lib.cache import file_sha256
from randms.train_lib.data import limits
from randms.train_lib.data.dataset import row_names
from randms.train_lib.data.readers.listing import Listing
from randms.train_lib.data.readers.tiny_imagenet import list_tiny_imagenet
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

MAX_UNPACKED = 4 * 10**9  # STL-10 has 3.1 GB.
MAX_TAR_MEMBERS = 1000

_BAD_ARCHIVE = (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error)

Arrays = dict[str, tuple[np.ndarray, np.ndarray]]  # Each split's images and labels.


def list_named(name: str, scratch: Path, *, labelled: bool = True) -> Listing:
    """One of `ARCHIVES`, which is downloaded and verified unless it is in the cache."""
    from randms.train_lib.data.readers.download import download  # Slow to import.

    archive = ARCHIVES[name]
    return _unpack(download(archive.url, archive.size, archive.sha256), name, scratch, labelled)


def list_archive(path: Path, scratch: Path, *, labelled: bool = True) -> Listing:
    """An archive that the user has, under any name."""
    name = _recognise(path)
    listing = _unpack(path, name, scratch, labelled)
    if file_sha256(path) != ARCHIVES[name].sha256:
        logger.warning("%s is laid out as %s, but is not the published file.", path, name)
    return listing


def _open_tar(path: Path) -> tarfile.TarFile:
    """Opens an archive whose every header is checked before what it promises is read."""
    packed, count = path.stat().st_size, itertools.count(1)

    class Checked(tarfile.TarInfo):
        def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:  # The hook for subclasses.
            if next(count) > MAX_TAR_MEMBERS:
                raise ValueError(f"it has more than the limit of {MAX_TAR_MEMBERS} files")
            limits.check_expansion(packed, tar.offset + self.size, MAX_UNPACKED)
            member = super()._proc_member(tar)  # type: ignore[misc]
            if member.issparse():
                raise ValueError(f"{member.name} is stored as a sparse file")
            limits.check_expansion(packed, member.offset_data + member.size, MAX_UNPACKED)
            return member

    return tarfile.open(path, tarinfo=Checked)


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """A tar's files, each with its bare name."""
    with _open_tar(path) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield PurePosixPath(member.name).name, file
        tar.fileobj.read(2**24)  # type: ignore[call-arg]  # Gzip checks its CRC at the end.


def _recognise(path: Path) -> str:
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                members = zipped.namelist()
        else:
            with _open_tar(path) as tar:
                members = [member.name for member in itertools.islice(tar, 4)]
    except _BAD_ARCHIVE as error:
        raise UsageError(f"{path} is damaged, too large or not an archive: {error}") from None
    folders = {part for member in members for part in PurePosixPath(member).parts[:1]}
    for name, archive in ARCHIVES.items():
        if archive.root in folders:
            return name
    known = ", ".join(PurePosixPath(archive.url).name for archive in ARCHIVES.values())
    raise UsageError(
        f"{path} is none of {known}. For CIFAR, take the binary version and not the Python one. "
        "For your own images, unpack the archive and give the folder."
    )


def _unpack(path: Path, name: str, scratch: Path, labelled: bool) -> Listing:
    """If labels are not wanted, STL-10 gives the images that have none."""
    logger.info("Unpacking %s.", path)
    try:
        if name == "tiny_imagenet":
            with zipfile.ZipFile(path) as zipped:
                limits.check_zip(zipped, path.stat().st_size, MAX_UNPACKED)
                zipped.extractall(scratch)
            return list_tiny_imagenet(scratch / ARCHIVES[name].root)
        if name == "stl10" and not labelled:
            return _stl10_unlabelled(path, scratch)
        files = {key: file.read() for key, file in _members(path) if "unlabeled" not in key}
        parse = {"cifar10": _cifar10, "cifar100": _cifar100, "stl10": _stl10}[name]
        names_file, arrays = parse(files)
        class_names = files[names_file].decode().split()
        if any(len(x) != len(y) or y.max() >= len(class_names) for x, y in arrays.values()):
            raise ValueError("its labels do not match its images and classes")
    except KeyError as error:
        raise UsageError(f"{path} lacks the file {error}.") from None
    except _BAD_ARCHIVE as error:
        raise UsageError(f"Cannot unpack {path}: {error}.") from None
    names = [name for split, (_, y) in arrays.items() for name in row_names(split, len(y))]
    return Listing.of_arrays(arrays, names, class_names)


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
    """Labels start at 1."""
    arrays = {}
    for split in ("train", "test"):
        x, y = (np.frombuffer(files[f"{split}_{part}.bin"], np.uint8) for part in "Xy")
        arrays[split] = _stl10_images(x), y - 1
    return "class_names.txt", arrays


def _stl10_unlabelled(path: Path, scratch: Path) -> Listing:
    """They take 2.8 GB, so they pass through the disk."""
    name = "unlabeled_X.bin"
    with (scratch / name).open("wb") as copy:
        for member, file in _members(path):
            if member == name:
                shutil.copyfileobj(file, copy)
        if not copy.tell():
            raise KeyError(name)
    images = _stl10_images(np.memmap(scratch / name, np.uint8, "r"))
    arrays = {"train": (images, np.zeros(len(images)))}
    return Listing.of_arrays(arrays, row_names("unlabeled", len(images)), [""])


def _stl10_images(values: np.ndarray) -> np.ndarray:
    """An image is three planes in columns."""
    return values.reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1)
