import os
import shutil

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from randms.train_lib.data import fingerprint, load, pictures, sources
from randms.train_lib.data.readers.files import find_pictures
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
    with pytest.raises(UsageError, match="a folder for each class"):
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
        patch.delattr(pictures, "decode_with_thumbnail")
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


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("{}/train", "{}/test"),
        ("{}", "{}/test"),
        ("{}/2024/Training", "{}/2024/Testing/day 1"),
        ("{0}/{0}_train", "{0}/{0}_test"),
        ("train_dataset/{}", "test_dataset/{}"),
        ("Chest Train/{}", "Chest Test/{}"),
        ("train2017/{}", "test2017/{}"),
        ("TrainImages/{}", "hold-out/{}"),
        ("train/{}", "external_test/{}"),
        ("zip/train/images/{}", "zip/test/images/{}"),
        ("entraînement/{}", "test/{}"),
        ("{}_train", "{}_test"),
        ("train-{}", "test-{}"),
    ],
)
def test_a_split_is_honoured_however_it_is_spelt_or_nested(save, train, test):
    folders = {train: 3, test: 2}
    paths = [f"{f.format(c)}/{i}.png" for f, n in folders.items() for c in "ab" for i in range(n)]
    data = load(str(save(*paths)))
    assert data.class_names == ("a", "b")
    assert [sorted(split.names) for split in (data.train, data.test)] == [
        sorted(paths[:6]),
        sorted(paths[6:]),
    ]
    assert data.test.labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "layout",
    [
        "valid invalid unsure",
        "test control",
        "test_tube bullet_train beaker",
        "bullet_train freight_train",
        "cat/indoor cat/outdoor dog/indoor dog/outdoor",
        "vehicle/train vehicle/car animal/cat",
        "A a B b",
        "mask no_mask",
    ],
)
def test_classes_that_only_sound_like_something_else(save, layout):
    data = load(str(save(*grid(layout, 3), size=(32, 32))))
    assert set(data.class_names) == {folder.split("/")[0] for folder in layout.split()}
    assert sum(sizes(data).values()) == 3 * len(layout.split())


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("a b test", "test/ beside a/, so it could be a split or a class"),
        ("a/test a/x b/x", "a/test/, which could be a split or just a part of the class"),
        ("a/train a/test a b/train b/test", "could be a split or just a part"),
        ("train/a train/a/test train/b test/a", "could be for train or for test"),
        ("fold1/a fold1/b fold2/a fold2/b", "the classes fold1, fold2, or the classes a, b"),
        ("x/train/a x/train/b x/test/a y/train/a y/test/b", "classes x, y, or the classes a, b"),
        ("A a b", "'A' and 'a' in .* look like one class"),
        ("train/sea_lion train/cat test/Sea-Lion", "look like one class"),
        ("a caf\udce9", r"caf\\xe9 in .* is not UTF-8"),
    ],
)
def test_an_unclear_layout_is_refused(save, layout, message):
    with pytest.raises(UsageError, match=message):
        load(str(save(*grid(layout))))


@pytest.mark.parametrize("file", ["c/0.dcm", "c/scans/IM0001", "c/0.nii.gz", "c/0.NEF"])
def test_a_class_in_an_unread_format_is_refused(save, file):
    root = save(*grid("a b"))
    (root / file).parent.mkdir(parents=True)
    (root / file).write_bytes(bytes(128) + b"DICM" * ("IM" in file))
    with pytest.raises(UsageError, match=f"{root}/c would vanish"):
        load(str(root))


def test_unlabelled_and_empty_folders_are_left_out_and_named(save, caplog):
    root = save(*grid("a b Unlabeled_images a/unsorted"))
    (root / "c").mkdir()
    data = load(str(root))
    assert (data.class_names, sum(sizes(data).values())) == (("a", "b"), 4)
    assert "unlabelled images" in caplog.text
    assert f"no image: {root}/c" in caplog.text


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/scan ({}).png", "{}/scan ({})_mask_1.png"),
        ("{}/img_{}.png", "{}/mask_{}.png"),
        ("{}/images/{}.png", "{}/masks/{}.png"),
        ("images/{}/{}.png", "ground_truth/{}/{}.png"),
    ],
)
def test_masks_are_left_out_and_named(save, image, mask, caplog):
    cells = [(label, i) for label in "ab" for i in range(3)]
    root = save(*(image.format(*cell) for cell in cells))
    for cell in cells:
        (path := root / mask.format(*cell)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.tri(8, k=cell[1], dtype=np.uint8) * 255).save(path)
    names = {name for split in load(str(root)).splits.values() for name in split.names}
    assert names == {image.format(*cell) for cell in cells}
    assert "segmentation masks" in caplog.text


@pytest.mark.parametrize("marker", ["config.json", "sweep.json", "model.json"])
def test_our_own_output_is_never_data(save, marker, caplog):
    root = save(*grid("a b"))
    first = load(str(root))
    for folder in "runs/first", "a/run":
        save(f"{folder}/plots/0.png")
        (root / folder / marker).write_text('{"versions": {"randms": "0.2.0"}}')
    assert load(str(root)) is first
    signed = PngImagePlugin.PngInfo()
    signed.add_text("Software", "randms")
    Image.new("RGB", (8, 8)).save(root / "a/preview.png", pnginfo=signed)
    Image.new("RGB", (8, 8)).save(root / "a/preview.jpg", comment="randms")
    Image.effect_noise((99, 99), 99).save(root / "a/preview.webp", xmp=b"randms")
    (root / "b" / marker).write_text("{}")
    assert fingerprint(load(str(root))) == fingerprint(first)
    assert len(find_pictures(root)) == 4
    assert "runs" not in caplog.text


def test_a_picture_under_two_classes_is_named(save, caplog):
    root = save(*grid("a b", 3))
    shutil.copy(root / "a/0.png", root / "b/copy.png")
    load(str(root))
    assert "a/0.png (a) and b/copy.png (b)" in caplog.text


@pytest.mark.parametrize("layout", ["images", "skin_part_1 skin_part_2", "train test"])
def test_a_folder_whose_classes_are_in_a_table_points_to_it(save, layout):
    (save(*grid(layout)) / "train.csv").touch()
    with pytest.raises(UsageError, match=r"have no classes.*such as .*train.csv"):
        load(str(save()))
