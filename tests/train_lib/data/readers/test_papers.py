"""Archives in each official format, built from real images, take the real download path."""

import dataclasses
import gzip
import hashlib
import importlib.util
import io
import shutil
import sys
import tarfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from randms.train_lib.data import fingerprint, load
from randms.train_lib.data.readers import papers
from randms.train_lib.errors import UsageError

with warnings.catch_warnings(action="ignore"):
    import tensorflow_datasets as tfds

NAMES = [f"class_{i}" for i in range(10)]


def pack(name, images, labels, folder):
    """The first 40 images become the training split, and the rest the test split."""

    def records(rows, *before):
        return b"".join(
            bytes([*before, y]) + b"".join(x[..., c].tobytes() for c in range(3))
            for x, y in zip(images[rows], labels[rows], strict=True)
        )

    train, test, names = slice(40), slice(40, None), "\n".join(NAMES).encode() + b"\n\n"
    if name == "cifar10":
        files = {
            f"data_batch_{i + 1}.bin": records(slice(8 * i, 8 * i + 8)) for i in (3, 0, 4, 2, 1)
        }
        files |= {"test_batch.bin": records(test), "batches.meta.txt": names}
    elif name == "cifar100":
        files = {"train.bin": records(train, 19), "test.bin": records(test, 19)}
        files |= {"fine_label_names.txt": names, "coarse_label_names.txt": b"coarse"}
    else:
        files = {"unlabeled_X.bin": (255 - images[0]).tobytes("F"), "class_names.txt": names}
        for split, rows in {"train": train, "test": test}.items():
            files[f"{split}_X.bin"] = b"".join(x.tobytes("F") for x in images[rows])
            files[f"{split}_y.bin"] = bytes((labels[rows] + 1).tolist())
    path = folder / Path(papers.ARCHIVES[name].url).name
    with tarfile.open(path, "w:gz", compresslevel=1) as tar:
        for file, data in files.items():
            member = tarfile.TarInfo(f"{papers.ARCHIVES[name].root}/{file}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


@pytest.fixture
def publish(monkeypatch, cache):
    def publish(name, path, address):
        data = path.read_bytes()
        changes = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        archive = dataclasses.replace(
            papers.ARCHIVES[name], url=f"{address}/{path.name}", **changes
        )
        monkeypatch.setitem(papers.ARCHIVES, name, archive)

    return publish


@pytest.fixture
def examples(cifar):
    return cifar[0][:50], np.arange(50) % 10


@pytest.mark.parametrize(
    ("name", "checksums", "code"),
    [
        ("cifar10", "url_checksums/cifar10.txt", "image_classification/cifar.py"),
        ("cifar100", "url_checksums/cifar100.txt", "image_classification/cifar.py"),
        ("stl10", "datasets/stl10/checksums.tsv", "datasets/stl10/stl10_dataset_builder.py"),
    ],
)
def test_addresses_and_checksums_are_those_of_tfds(name, checksums, code):
    archive, root = papers.ARCHIVES[name], Path(tfds.__file__).parent
    published = (root / checksums).read_text().split()[:3]
    assert [archive.url, str(archive.size), archive.sha256] == published
    assert f'"{archive.root}/"' in (root / code).read_text()


@pytest.mark.parametrize("name", ["cifar10", "cifar100", "stl10"])
def test_a_download_gives_back_every_pixel_and_label(name, examples, served, publish, capsys):
    images, labels = examples
    if name == "stl10":
        images = images.repeat(3, axis=1).repeat(3, axis=2)
    archive = pack(name, images, labels, served[0])
    publish(name, archive, served[1])
    data = load(name)
    np.testing.assert_array_equal(np.concatenate([data.train.images(), data.test.images()]), images)
    np.testing.assert_array_equal(np.concatenate([data.train.labels, data.test.labels]), labels)
    assert (len(data.train), data.class_names) == (40, tuple(NAMES))
    assert "tensorflow" not in sys.modules
    assert not capsys.readouterr().out

    renamed = archive.rename(archive.with_name("mine (1).tgz"))
    assert fingerprint(load(name)) == fingerprint(load(str(renamed))) == fingerprint(data)
    if name == "stl10":
        pool = load(name, unlabelled=name).unlabelled
        np.testing.assert_array_equal(pool.images(), 255 - images[:1])


def test_tiny_imagenet_as_a_download_and_as_a_folder(shared_data, served, publish, tmp_path):
    sample = shared_data / "tiny-imagenet-sample"
    shutil.copytree(sample, tmp_path / "tiny-imagenet-200")
    base = served[0] / "tiny-imagenet-200"
    publish("tiny_imagenet", Path(shutil.make_archive(base, "zip", tmp_path, base.name)), served[1])
    data = load("tiny_imagenet")
    assert fingerprint(data) == fingerprint(load(str(sample)))
    assert (len(data.train), len(data.test), data.validation) == (200, 60, None)

    words = dict(line.split("\t") for line in (sample / "words.txt").read_text().splitlines())
    lines = (sample / "val/val_annotations.txt").read_text().splitlines()
    files = {sample / "val/images" / line.split()[0]: line.split()[1] for line in lines}
    files |= {file: file.parents[1].name for file in sample.glob("train/*/images/*")}
    loaded = {
        image.tobytes(): data.class_names[label]
        for split in (data.train, data.test)
        for image, label in zip(split.images(), split.labels, strict=True)
    }
    for file, wnid in files.items():
        with Image.open(file) as image:
            assert loaded[image.convert("RGB").tobytes()] == words[wnid].split(",")[0]


def test_with_no_network_the_message_says_where_the_file_goes(
    examples, publish, unreachable, cache, tmp_path
):
    archive = pack("cifar10", *examples, tmp_path)
    publish("cifar10", archive, unreachable)
    place = cache / "downloads" / "cifar-10-binary.tar.gz"
    with pytest.raises(UsageError, match=f"{unreachable}/cifar-10-binary.tar.gz.*as {place}"):
        load("cifar10")
    place.write_bytes(archive.read_bytes()[:-1])
    with pytest.raises(UsageError, match=f"{place} is not the published file"):
        load("cifar10")
    shutil.copy(archive, place)
    np.testing.assert_array_equal(load("cifar10").test.images(), examples[0][40:])


def test_a_download_with_a_wrong_checksum_is_not_kept(examples, served, publish, cache):
    publish("cifar10", pack("cifar10", *examples, served[0]), served[1])
    pack("cifar10", examples[0][::-1], examples[1], served[0])
    with pytest.raises(UsageError, match="is not the published file"):
        load("cifar10")
    assert not list((cache / "downloads").iterdir())


def test_a_published_test_split_is_scored_whole(examples, tmp_path):
    data = load(str(pack("cifar10", examples[0][np.r_[:40, [0] * 10]], examples[1], tmp_path)))
    assert data.unseen["test"].all()
    assert len(set(data.test.groups)) == 10


def test_a_given_archive_is_checked(examples, tmp_path, caplog):
    archive = pack("cifar100", *examples, tmp_path)
    load(str(archive))
    assert "not the published file" in caplog.text
    whole = archive.read_bytes()
    for damaged in whole[:-5000], whole[:-8] + bytes(4) + whole[-4:]:
        archive.write_bytes(damaged)
        with pytest.raises(UsageError, match=r"damaged|Cannot unpack"):
            load(str(archive))
    (tmp_path / "cifar-10-batches-py").mkdir()
    pickled = shutil.make_archive(tmp_path / "python", "gztar", tmp_path, "cifar-10-batches-py")
    with pytest.raises(UsageError, match="take the binary version"):
        load(pickled)


class RandmsToy(tfds.core.GeneratorBasedBuilder):
    """Like many of TFDS's own: a download, a validation split, and withheld test labels."""

    VERSION = tfds.core.Version("1.0.0")
    url = None

    def _info(self):
        features = {"picture": tfds.features.Image(), "kind": tfds.features.ClassLabel(names=NAMES)}
        features = tfds.features.FeaturesDict(features)
        return tfds.core.DatasetInfo(
            builder=self, features=features, supervised_keys=("picture", "kind")
        )

    def _split_generators(self, dl_manager):
        images = np.load(dl_manager.download(self.url))
        return {
            "train": self._generate_examples(images[:40], np.arange(40) % 10),
            "validation": self._generate_examples(images[40:], np.arange(10)),
            "test": self._generate_examples(images[:2], [-1, -1]),
        }

    def _generate_examples(self, images, labels):
        for key, (image, label) in enumerate(zip(images, labels, strict=True)):
            Image.fromarray(image).save(file := io.BytesIO(), "PNG")
            yield key, {"picture": file.getvalue(), "kind": label}


def test_any_tfds_set_loads_by_name(examples, served, unreachable, cache, monkeypatch, capsys):
    images, labels = examples
    np.save(served[0] / "toy.npy", images)
    monkeypatch.setattr(RandmsToy, "url", f"{unreachable}/toy.npy")
    with pytest.raises(UsageError, match=f"(?s)toy.npy.*{cache}/tfds/downloads/manual"):
        load("randms_toy")
    monkeypatch.setattr(RandmsToy, "url", f"{served[1]}/toy.npy")
    data = load("randms_toy")
    assert (len(data.train), len(data.validation), data.test) == (40, 10, None)
    assert data.class_names == tuple(NAMES)
    pairs = {
        (image.tobytes(), label)
        for split in data.splits.values()
        for image, label in zip(split.images(), split.labels, strict=True)
    }
    assert pairs == {(image.tobytes(), y) for image, y in zip(images, labels, strict=True)}
    assert not capsys.readouterr().out


@pytest.mark.skipif(importlib.util.find_spec("tensorflow"), reason="TensorFlow is installed")
def test_a_set_that_needs_tensorflow_names_the_extra(served, cache, monkeypatch):
    for part in "train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1":
        (served[0] / f"{part}-ubyte.gz").write_bytes(gzip.compress(bytes(16)))
    monkeypatch.setattr(tfds.builder_cls("mnist"), "URL", f"{served[1]}/")
    with pytest.raises(UsageError, match=r"randms\[tensorflow\]"):
        load("mnist")


@pytest.mark.parametrize(
    ("name", "message"),
    [("cifar_100", "Did you mean 'cifar100'"), ("div2k", "no image-classification set")],
)
def test_other_names_are_refused(name, message, cache, monkeypatch):
    monkeypatch.setattr("tensorflow_datasets.core.download.downloader._open_url", None)
    with pytest.raises(UsageError, match=message):
        load(name)
