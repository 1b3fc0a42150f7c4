import shutil

import numpy as np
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
