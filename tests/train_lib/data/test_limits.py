import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest

from randms.train_lib.data import limits, load
from randms.train_lib.errors import UsageError


def npy(shape, data):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + data


def test_thousands_of_huge_images_are_refused_before_any_is_decoded(cache):
    with pytest.raises(
        UsageError, match=r"3,000 images of 2048×2048×1 take 12.6 GB.*limit is 4 GB"
    ):
        load("fashion_mini", image_size=2048)
    assert not list(cache.rglob("pixels"))


@pytest.mark.parametrize(
    ("shape", "size", "compression", "message"),
    [
        ((1000, 64, 64), 1000 * 64 * 64, zipfile.ZIP_DEFLATED, "500 times its size"),
        ((1000, 10**4, 10**4), 10, zipfile.ZIP_STORED, "header of x.npy is false"),
        ((10**12, 0, 8), 0, zipfile.ZIP_STORED, "the limit is 2,000,000"),
        ((2, 2, 2), 8, zipfile.ZIP_BZIP2, "not compressed by deflate"),
    ],
)
def test_an_npz_that_would_swell_is_refused(
    tmp_path, monkeypatch, shape, size, compression, message
):
    monkeypatch.setattr(limits, "SMALL_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "x.npz", "w", compression) as archive:
        archive.writestr("x.npy", npy(shape, bytes(size)))
    with pytest.raises(UsageError, match=message):
        load(str(tmp_path / "x.npz"))


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
def test_a_tar_is_refused_from_a_header_that_promises_too_much(tmp_path, kind):
    member = tarfile.TarInfo("cifar-100-binary/train.bin")
    member.size, member.type = 5 * 10**9, kind
    (tmp_path / "x.tgz").write_bytes(gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(9999)))
    with pytest.raises(UsageError, match="would expand"):
        load(str(tmp_path / "x.tgz"))


def test_a_zip_that_would_swell_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("tiny-imagenet-200/words.txt", bytes(4 * 10**6))
    with pytest.raises(UsageError, match="would expand"):
        load(str(tmp_path / "x.zip"))
