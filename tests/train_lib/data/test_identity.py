import shutil

import numpy as np
import pytest
from PIL import Image

from randms.train_lib import data


def test_names_and_digests_stay_with_their_images(save):
    root = save(*(f"{label}/{i}.png" for label in "ab" for i in range(6)))
    split = data.load(str(root)).train.take(np.array([7, 0, 3]))
    for name, image in zip(split.names, split.images(), strict=True):
        with Image.open(root / name) as file:
            np.testing.assert_array_equal(image, file)
    assert len(set(split.digests)) == len(set(split.groups)) == 3
    test = data.load("fashion_mini", image_size=8).test
    assert test.names[12] == "x_test[12]"


def test_training_images_are_recognised_from_the_stored_arrays_alone(save, tmp_path):
    root = save(*(f"{label}/{i}.png" for label in "ab" for i in range(6)))
    dataset = data.load(str(root))
    np.savez(tmp_path / "trained.npz", **data.identify(dataset.train))
    moved = shutil.move(root, tmp_path / "moved")
    _, split = data.load_for_scoring(moved, dataset.preprocessing, dataset.class_names)
    with np.load(tmp_path / "trained.npz") as identity:
        known = data.recognise(split, identity)
    assert set(split.names[known]) == set(dataset.train.names)


def test_named_sets_are_told_from_a_users_own(save, shared_data):
    named = "fashion_mini", "cifar100", "beans", str(shared_data / "tiny-imagenet-sample")
    assert all(map(data.is_named, named))
    assert not data.is_named(str(save("a/0.png")))
    assert not data.is_named(str(shared_data / "cifar100_100.npz"))


def test_changed_copies_of_training_images_are_recognised(cifar, tmp_path):
    images, labels = cifar[0][:40], np.arange(40) % 2
    np.savez(tmp_path / "old.npz", x=images[:20], y=labels[:20])
    np.savez(tmp_path / "new.npz", x=np.rot90(images // 4 * 3, axes=(1, 2)), y=labels)
    dataset = data.load(str(tmp_path / "old.npz"), image_size=16)
    _, split = data.load_for_scoring(tmp_path / "new.npz", dataset.preprocessing, "01")
    known = data.recognise(split, data.identify(dataset.train))
    np.testing.assert_array_equal(np.flatnonzero(known), dataset.train.rows)


def test_a_subject_across_a_users_split_is_scored_after_an_earlier_run_too(save):
    rows = [(f"{i}.png", i % 2, f"p{i % 6}", "train" if i < 12 else "test") for i in range(18)]
    table = save(*(row[0] for row in rows)) / "labels.csv"
    table.write_text(
        "\n".join(["path,label,patient,split", *(",".join(map(str, x)) for x in rows)])
    )
    dataset = data.load(str(table))
    assert data.after(dataset, data.identify(dataset.train)).unseen["test"].all()


def test_a_published_split_is_scored_whole_whatever_the_duplicates(shared_data, tmp_path):
    root = shutil.copytree(shared_data / "tiny-imagenet-sample", tmp_path / "tiny")
    shutil.copy(min(root.rglob("train/*/images/*")), min(root.rglob("val/images/*")))
    assert data.load(str(root), near_duplicates=False).unseen["test"].all()


@pytest.mark.parametrize(
    ("options", "scored", "pooled"),
    [
        ({"folds": "auto", "score_on": "validation"}, 30, 0),
        ({"validation_per_class": 2}, 4, 0),
        ({"unlabelled": "spare"}, 6, 24),
    ],
)
def test_a_listed_image_is_always_trained_on(save, tmp_path, options, scored, pooled):
    names = [f"{label}/{i}.png" for i in range(20) for label in "ab"]
    (listed := tmp_path / "list.txt").write_text("\n".join(names[:10]))
    dataset = data.load(str(save(*names)), train_list=str(listed), **options)
    assert {*dataset.train.names} == {*names[:10]}
    assert (len(dataset.validation), len(dataset.unlabelled or ())) == (scored, pooled)
