import os
import shutil

import numpy as np
import pytest
from PIL import Image

from randms.train_lib.data import fingerprint, load, pictures, sources
from randms.train_lib.errors import UsageError


def sizes(data):
    return {name: len(split) for name, split in data.splits.items()}


def grid(folders, count=2):
    return [f"{folder}/{i}.png" for folder in folders.split() for i in range(count)]


def test_a_folder_as_a_user_keeps_it(shared_data):
    data = load(str(shared_data / "ants_and_bees"))
    assert data.class_names == ("ants", "bees")
    assert np.bincount(data.train.labels).tolist() == [28, 25]
    assert np.bincount(data.validation.labels).tolist() == [25, 25]
    assert data.preprocessing.shape == (64, 64, 3)


def test_pixels_stay_with_their_labels(save):
    root = save(*grid("train/a train/b test/a test/b"))
    data = load(str(root))
    for name, split in data.splits.items():
        for i, file in enumerate(sorted((root / name).glob("*/*"))):
            with Image.open(file) as image:
                np.testing.assert_array_equal(split.images()[i], image)
            assert data.class_names[split.labels[i]] == file.parent.name


@pytest.mark.parametrize(
    "layout",
    [
        "train val test",
        "Training Validation Testing",
        "training_set valid test_set",
        "unzipped/TRAIN unzipped/dev unzipped/test",
        "seg_train/seg_train seg_val/seg_val seg_test/seg_test",
    ],
)
def test_splits_in_their_usual_spellings(save, layout):
    for count, split in enumerate(layout.split(), 1):
        root = save(*grid(f"{split}/a {split}/b", count))
    data = load(str(root))
    assert sizes(data) == {"train": 2, "validation": 4, "test": 6}
    assert data.class_names == ("a", "b")


def test_train_can_be_a_class(save):
    assert load(str(save(*grid("car train")))).class_names == ("car", "train")
    with pytest.raises(UsageError, match="a split or a class"):
        load(str(save("train/steam/0.png")))


def test_classes_are_matched_by_name(save):
    root = save(*grid("train/ant train/be\u0301e train/cat val/ant val/cat test/b\xe9e", 1))
    data = load(str(root))
    assert (data.validation.labels.tolist(), data.test.labels.tolist()) == ([0, 2], [1])
    with pytest.raises(UsageError, match=r"validation split .* lacks: 'dog'"):
        load(str(save("val/dog/0.png")))


def test_only_visible_pictures_count_whatever_their_names(save):
    root = save("a/1.JPG", "a/no suffix", "a/deep/er/3.dat", *grid("b", 3))
    save(".trash/0.png", "a/._1.JPG", "__MACOSX/a/0.png", "a/@eaDir/0.png", "cover.png")
    (root / "a/notes.txt").write_text("BMW or P1?")
    (root / "a/Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
    (root / "a/loop").symlink_to(root)
    data = load(str(root))
    assert (data.class_names, sizes(data)) == (("a", "b"), {"train": 4, "validation": 2})


def test_unlabelled_test_images_are_passed_over(save, caplog):
    assert sizes(load(str(save(*grid("train/a train/b test"))))) == {"train": 2, "validation": 2}
    assert "test/0.png and 1 more" in caplog.text


@pytest.mark.parametrize("files", [["0.png"], grid("train test")])
def test_images_without_classes_are_refused(save, files):
    with pytest.raises(UsageError, match="have no classes"):
        load(str(save(*files)))


def test_all_bad_files_are_named_at_once(save):
    root = save(*grid("a b"), size=(32, 32))
    (root / "a/cut.png").write_bytes((root / "a/0.png").read_bytes()[:900])
    (root / "a/empty.heic").touch()
    (root / "b/page.jpg").write_text("<html>")
    (root / "b/gone.jpg").symlink_to("nowhere")
    with pytest.raises(UsageError, match=r"(?s)4 images.*cut.png.*empty.heic.*gone.jpg.*page.jpg"):
        load(str(root))


def test_files_are_decoded_once_until_one_changes(save, cache, monkeypatch):
    root = save(*grid("a b", 3))
    before = sorted(root.rglob("*"))
    first = fingerprint(load(str(root)))
    with monkeypatch.context() as patch:
        patch.delattr(pictures, "decode")
        sources._read.cache_clear()
        assert fingerprint(load(str(root))) == first

    file, was = root / "a/0.png", (root / "a/0.png").stat()
    save("a/0.png")
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert file.stat().st_size == was.st_size
    assert fingerprint(load(str(root))) != first
    assert len(list(cache.rglob("pixels"))) == 1
    assert sorted(root.rglob("*")) == before


def test_a_moved_folder_is_the_same_data(save, tmp_path):
    root = save(*grid("a b", 5))
    assert fingerprint(load(str(root))) == fingerprint(load(shutil.copytree(root, tmp_path / "x")))


def test_a_misspelt_source_is_refused_with_a_hint(save):
    root = save("a/0.png")
    with pytest.raises(UsageError, match=f"Did you mean '{root}'"):
        load(f"{root}s")
