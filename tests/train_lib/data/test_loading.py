import logging
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from randms.train_lib.data import fingerprint, load, load_for_scoring
from randms.train_lib.data.readers import npz
from randms.train_lib.errors import UsageError

pytestmark = pytest.mark.slow


def noise(count, seed=0, shape=(6, 6, 3)):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), np.uint8)


def pictures(split):
    return {image.tobytes() for image in split.images()}


def counts(split):
    return np.bincount(split.labels).tolist()


@pytest.fixture
def write(tmp_path):
    def write(**arrays):
        np.savez_compressed(tmp_path / "data.npz", **arrays)
        return str(tmp_path / "data.npz")

    return write


def test_fashion_mini_brings_its_own_cap():
    data = load("fashion_mini")
    assert counts(data.train) == [25] * 10
    assert counts(data.test) == [200] * 10
    assert data.validation is None
    assert data.preprocessing.shape == (28, 28, 1)
    assert data.class_names[9] == "Ankle boot"
    assert len(load("fashion_mini", per_class=0).train) == 1000


def test_a_source_is_loaded_and_reported_once_until_it_changes(save, caplog):
    caplog.set_level(logging.INFO)
    root = save("a/0.png", "a/1.png", "b/0.png", "b/1.png", "cover.png")
    first = load(str(root), image_size=[4, 6])
    assert first.preprocessing.shape == (4, 6, 3)
    caplog.clear()
    assert load(str(root), image_size=(4, 6)) is first
    assert not caplog.text
    assert fingerprint(load(str(save("a/0.png", "a/1.png")), image_size=(4, 6))) != fingerprint(
        first
    )


def test_subsets_nest_and_follow_their_seed():
    small, large = (load("fashion_mini", per_class=k).train for k in (4, 25))
    assert set(small.rows) < set(large.rows)
    assert set(small.rows) != set(load("fashion_mini", per_class=4, subset_seed=1).train.rows)
    everything = load("fashion_mini", per_class=0).train
    first = np.random.RandomState(0).permutation(np.flatnonzero(everything.labels == 0))[:4]
    assert set(small.rows[small.labels == 0]) == set(first)


def test_tuning_scores_the_spare_rows_and_trains_on_the_same_subset():
    data = load("fashion_mini", score_on="validation")
    assert data.test is None
    assert counts(data.validation) == [75] * 10
    assert fingerprint(data)["train"] == fingerprint(load("fashion_mini"))["train"]
    assert not pictures(data.train) & pictures(data.validation)


def test_a_hold_out_does_not_move_with_the_subset():
    few, many = (load("fashion_mini", per_class=k, validation_per_class=10) for k in (4, 90))
    assert fingerprint(few)["validation"] == fingerprint(many)["validation"]
    assert (counts(many.train), counts(many.validation)) == ([90] * 10, [10] * 10)
    assert len(many.test) == 2000
    assert not set(many.train.rows) & set(many.validation.rows)


def test_a_forced_hold_out_keeps_the_given_validation_split_for_the_final_score(write):
    source = write(x_train=noise(20), y_train=np.arange(20) % 2, x_val=noise(2, 1), y_val=[0, 1])
    data = load(source, validation_per_class=3)
    assert (len(data.train), len(data.validation)) == (14, 6)
    np.testing.assert_array_equal(data.test.images(), noise(2, 1))
    assert load(source, validation_per_class=3, score_on="validation").test is None


def test_an_unsplit_source_gives_up_a_fifth_of_each_class(write):
    data = load(write(x=noise(62), y=[0] * 50 + [1] * 10 + [2] * 2))
    assert (counts(data.train), counts(data.validation)) == ([40, 8, 1], [10, 2, 1])


@pytest.mark.parametrize("options", [{}, {"per_class": 3}, {"validation_per_class": 3}])
@pytest.mark.parametrize("seed", range(5))
def test_copies_never_fall_on_both_sides(write, seed, options):
    source = write(x=np.tile(noise(10), (2, 1, 1, 1)), y=np.arange(20) % 2)
    data = load(source, subset_seed=seed, **options)
    assert min(counts(data.validation)) > 0
    assert not pictures(data.train) & pictures(data.validation)


def test_a_picture_filed_under_two_classes_stays_in_training(write):
    for seed in range(8):
        data = load(write(x=noise(5)[[0, 1, 2, 0, 3, 4]], y=[0, 0, 0, 1, 1, 1]), subset_seed=seed)
        assert {0, 3} <= set(data.train.rows)


def test_given_splits_that_share_images_are_reported(write, caplog):
    caplog.set_level(logging.INFO)
    load(write(x_train=noise(5), y_train=[0, 1, 0, 1, 1], x_test=noise(7)[3:], y_test=[1] * 4))
    assert "test split shares 2 of its 4 images with the train split" in caplog.text
    assert "Train: 5 images (0 2, 1 3)" in caplog.text


def test_statistics_are_those_of_the_subset(write):
    images = noise(20)
    images[..., 2] = 51
    data = load(write(x=images, y=np.arange(20) % 2), per_class=3)
    pixels = data.train.images() / 255
    np.testing.assert_allclose(data.preprocessing.mean, pixels.mean((0, 1, 2)), atol=1e-6)
    np.testing.assert_allclose(data.preprocessing.std, [*pixels.std((0, 1, 2))[:2], 1], atol=1e-6)
    given = load("fashion_mini", mean=0.5, std=[0.1, 0.2, 0.3], channels=3).preprocessing
    assert (given.mean, given.std) == ((0.5,) * 3, (0.1, 0.2, 0.3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per_class": 101}, "only 100 training images"),
        ({"per_class": 91, "validation_per_class": 10}, "only 90 training images beside"),
        ({"validation_per_class": 100}, "nothing to train on"),
        ({"per_class": -1}, "data.per_class"),
        ({"per_class": 2.5}, "data.per_class"),
        ({"image_size": 0}, "data.image_size"),
        ({"image_size": 10**5}, "to 2048"),
        ({"image_size": (8, 8, 3)}, "a height and a width"),
        ({"fit": "pad"}, "Choices: whole, crop"),
        ({"subset_seed": -1}, "data.subset_seed"),
        ({"score_on": "val"}, "Choices: test, validation"),
        ({"channels": 2}, "Choices: 1, 3"),
        ({"mean": 125.3}, "data.mean"),
        ({"std": (0.1, 0.2, 0.3)}, "data.std"),
        ({"std": 0}, "data.std"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        load("fashion_mini", **options)


def test_the_fingerprint_notices_one_pixel_and_one_label(write):
    x, y = noise(4), np.array([0, 1, 0, 1])

    def of(x_test, y_test):
        return fingerprint(load(write(x_train=x, y_train=y, x_test=x_test, y_test=y_test)))

    changed = x.copy()
    changed[3, 5, 5, 2] ^= 1
    assert of(x, y) == of(x.copy(), y.astype(np.uint8))
    assert len({of(x, y)["test"], of(changed, y)["test"], of(x, 1 - y)["test"]}) == 3


def test_keras_and_medmnist_files(write):
    x, y = noise(6, shape=(5, 7)), np.array([[0], [1], [2]] * 2, np.uint8)
    keras = load(write(x_train=x, y_train=y[:, 0], x_test=x[:2], y_test=y[:2, 0]))
    parts = {"train": 6, "val": 3, "test": 2}
    med = load(
        write(
            **{
                f"{s}_{k}": v[:n]
                for s, n in parts.items()
                for k, v in [("images", x), ("labels", y)]
            }
        )
    )
    for data in keras, med:
        np.testing.assert_array_equal(data.train.images(), x[..., None])
        assert data.test.labels.tolist() == [0, 1]
        assert data.class_names == ("0", "1", "2")
    assert len(med.validation) == 3


@pytest.mark.parametrize(
    ("labels", "names"),
    [([10, 2], ("2", "10")), (["b", "a"], ("a", "b")), ([[0.0, 1], [1, 0]], ("0", "1"))],
)
def test_labels_as_numbers_names_or_one_hot(write, labels, names):
    data = load(write(X_train=noise(2), y_train=labels, X_test=noise(2, 1), y_test=labels))
    assert (data.class_names, data.train.labels.tolist()) == (names, [1, 0])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": noise(2) * 1j, "y": [0, 1]}, "x is complex128"),
        ({"x": noise(2, shape=(8, 8, 4)), "y": [0, 1]}, r"transparency.*infrared.*\[..., :3\]"),
        ({"x": noise(2, shape=(3, 8, 8)), "y": [0, 1]}, r"shape \(2, 3, 8, 8\)"),
        ({"x": noise(2), "y": [0, 1, 1]}, "2 rows and y 3"),
        ({"x": noise(2), "y": [[1, 1], [0, 1]]}, "just one class"),
        ({"x": noise(2), "y": [0.5, 1]}, "whole numbers"),
        ({"x": noise(2), "y": np.array([0, None])}, "allow_pickle"),
        ({"x": noise(2), "y": [0, 2], "class_names": ["a", "b"]}, "label 2 but 2 class_names"),
        ({"x": noise(2), "y": [1, 1]}, "one class"),
        ({"x": noise(2), "y": [0, 1]}, "No class has two"),
        ({"x": noise(2)}, "has no y"),
        ({"arr_0": noise(2)}, "It holds: arr_0"),
        ({"x_test": noise(2), "y_test": [0, 1]}, "no training images"),
    ],
)
def test_bad_files_are_refused(write, arrays, message):
    with pytest.raises(UsageError, match=message):
        load(write(**arrays))


def test_arrays_are_resized_as_pillow_does():
    native, large = load("fashion_mini"), load("fashion_mini", image_size=32, channels=3)
    expected = Image.fromarray(native.test.images()[7, ..., 0]).resize((32, 32)).convert("RGB")
    np.testing.assert_array_equal(large.test.images()[7], expected)


def test_the_whole_of_a_wide_array_is_kept_unless_it_is_cropped(write):
    x = np.zeros((4, 8, 32, 1), np.uint8)
    x[:, :, :4], x[:, 0, 16, 0] = 255, np.arange(4) * 60
    source = write(x_train=x, y_train=[0, 1] * 2, x_test=x, y_test=[0, 1] * 2)
    whole, cropped = (load(source, image_size=8, fit=fit) for fit in (None, "crop"))
    assert (whole.preprocessing.fit, cropped.preprocessing.fit) == ("whole", "crop")
    np.testing.assert_array_equal(
        whole.train.images()[0, ..., 0], Image.fromarray(x[0, ..., 0]).resize((8, 8))
    )
    np.testing.assert_array_equal(cropped.train.images(), x[:, :, 12:20])


def test_a_fourth_channel_that_is_all_or_nothing_is_transparency(write):
    x = noise(4, shape=(6, 6, 4))
    x[:, :3, :, 3], x[:, 3:, :, 3] = 0, 255
    images = load(write(x_train=x, y_train=[0, 1] * 2, x_test=x, y_test=[0, 1] * 2)).test.images()
    np.testing.assert_array_equal(images, np.where(x[..., 3:], x[..., :3], 255))


def test_a_large_file_is_never_held_in_memory(write, monkeypatch):
    monkeypatch.setattr(npz, "IN_MEMORY_BYTES", 2**16)
    monkeypatch.setattr("randms.train_lib.data.dataset.CHUNK_BYTES", 2**17)
    monkeypatch.setattr("randms.train_lib.data.decoding._IN_FLIGHT_BYTES", 2**18)
    images = noise(200, shape=(640, 640, 3))
    source = write(x=images, y=np.arange(200) % 2)
    tracemalloc.start()
    data = load(source)
    fingerprint(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 4
    np.testing.assert_array_equal(data.train.images(), images[data.train.rows])


def test_scoring_matches_classes_by_name(write):
    preprocessing = load("fashion_mini").preprocessing
    source = write(x=noise(3), y=["cat", "ant", "cat"])
    _, split = load_for_scoring(source, preprocessing, ["cat", "bee", "ant"])
    assert split.labels.tolist() == [0, 2, 0]
    assert split.images().shape == (3, 28, 28, 1)
    with pytest.raises(UsageError, match="the model lacks: 'ant'"):
        load_for_scoring(source, preprocessing, ["cat", "bee"])
