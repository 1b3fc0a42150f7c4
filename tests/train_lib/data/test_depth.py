import numpy as np
import pytest
import tifffile
from PIL import Image

from randms.train_lib.data import Preprocessing, load, load_for_scoring, prepare_batches, steps
from randms.train_lib.errors import UsageError

STEPS = np.arange(4).repeat(2)[None].repeat(8, axis=0)  # Stripes that should be 0, 85, 170, 255.
PLANES = np.random.default_rng(0).permutation(np.r_[:143, 255]).reshape(3, 8, 6).astype(np.uint8)


@pytest.fixture
def write(tmp_path):
    """A set whose training images are all these values, and whose test images are `test`."""

    def write(values, test=None, **options):
        for split, image in {"train": values, "test": values if test is None else test}.items():
            for label in "ab":
                (folder := tmp_path / "set" / split / label).mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(folder / "0.tif", image, **options)
        return str(tmp_path / "set")

    return write


def prepared(picture, preprocessing):
    return next(prepare_batches([picture], preprocessing, 1))[1][0]


@pytest.mark.parametrize(
    ("dtype", "low", "step"),
    [
        ("u2", 97, 2),
        (">u2", 0, 341),
        ("i2", -1000, 700),
        ("i1", -90, 60),
        ("i4", 10**6, 9),
        ("f4", -2.5, 100),
        ("f8", 0.125, 0.125),
    ],
)
def test_a_sets_own_range_fills_0_to_255_and_serves_prediction(write, dtype, low, step):
    source = write(
        (low + step * STEPS).astype(dtype), (low + step * STEPS.clip(1, 2)).astype(dtype)
    )
    data = load(source)
    assert data.preprocessing.value_range == (low, low + 3 * step)
    np.testing.assert_array_equal(data.train.images()[0, ..., 0], 85 * STEPS)
    for image in (
        data.test.images()[0],
        prepared(f"{source}/test/a/0.tif", data.preprocessing),
        prepared(tifffile.imread(f"{source}/test/a/0.tif"), data.preprocessing),
        load_for_scoring(f"{source}/test", data.preprocessing, "ab")[1].images()[0],
    ):
        np.testing.assert_array_equal(image[..., 0], 85 * STEPS.clip(1, 2))
    assert f"{float(low)} to" in " ".join(steps(data.preprocessing))


def test_the_range_is_the_training_splits_and_the_rest_is_clipped(write):
    data = load(write((100 + STEPS).astype("u2"), (1000 * STEPS).astype("u2")))
    np.testing.assert_array_equal(data.test.images()[0, ..., 0], 255 * (STEPS > 0))


def test_a_hot_pixel_does_not_darken_the_set(write):
    values = (100 + 10 * STEPS).astype("u2")
    values[3, 3] = 65535
    assert load(write(values)).preprocessing.value_range == (100, 130)


def test_a_set_that_fills_its_type_needs_no_range(write):
    assert load(write((20 + 21800 * STEPS).astype("u2"))).preprocessing.value_range is None


def test_fractions_beside_whole_numbers_are_refused(write):
    source = write((1000 * STEPS).astype("u2"))
    tifffile.imwrite(f"{source}/train/a/1.tif", (STEPS / 3).astype("f4"))
    with pytest.raises(UsageError, match=r"train/a/1.tif holds fractions and train/a/0.tif whole"):
        load(source)


@pytest.mark.parametrize("dtype", ["u2", "f4", "i8"])
def test_deep_arrays_are_ranged_too(tmp_path, dtype):
    x = np.stack([7 + 3 * STEPS] * 2).astype(dtype)
    np.savez(tmp_path / "x.npz", x_train=x, y_train=[0, 1], x_test=x, y_test=[0, 1])
    np.testing.assert_array_equal(
        load(str(tmp_path / "x.npz")).test.images()[0, ..., 0], 85 * STEPS
    )


@pytest.mark.parametrize("fit", ["whole", "crop"])
@pytest.mark.parametrize("bits", [8, 16])
def test_white_is_zero(write, bits, fit):
    values = ((2**bits - 1) // 3 * (3 - STEPS)).astype(f"u{bits // 8}")
    data = load(write(values, photometric="miniswhite"), fit=fit)
    np.testing.assert_array_equal(data.train.images()[0, ..., 0], 85 * STEPS)


@pytest.mark.parametrize("fit", ["whole", "crop"])
@pytest.mark.parametrize(
    ("values", "options"),
    [
        (PLANES, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (PLANES, {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}}),
        (PLANES, {"photometric": "minisblack", "planarconfig": "separate"}),
        (PLANES.astype("u2"), {"photometric": "rgb", "planarconfig": "separate"}),
        (np.dstack(PLANES).astype("u2") + 9, {"photometric": "rgb", "compression": "zlib"}),
        (np.dstack([*PLANES, np.full((8, 6), 255, "u1")]), {"photometric": "rgb"}),
    ],
)
def test_every_channel_of_a_tiff_is_read(write, values, options, fit):
    np.testing.assert_array_equal(
        load(write(values, **options), fit=fit).train.images()[0], np.dstack(PLANES)
    )


def test_two_channels_are_red_and_green(write):
    image = load(write(PLANES[:2], imagej=True, metadata={"axes": "CYX"})).train.images()[0]
    np.testing.assert_array_equal(
        image, np.dstack([*PLANES[:2], np.full((8, 6), PLANES[:2].min())])
    )


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_tiff_is_turned_as_an_8_bit_one_is(tmp_path, orientation, compression):
    for name, values in {"8": PLANES[0], "16": PLANES[0] * np.uint16(257)}.items():
        image = Image.fromarray(values)
        image.save(tmp_path / f"{name}.tif", compression=compression, tiffinfo={274: orientation})
    whole = Preprocessing((8, 8, 1), (0,), (1,), "whole")
    np.testing.assert_array_equal(*(prepared(tmp_path / f"{n}.tif", whole) for n in (8, 16)))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.zeros((40, 8, 8), "u1"), {}, "40 channels or planes"),
        (np.zeros((40, 8, 8), "u2"), {"metadata": None}, "stack of 40"),
        (PLANES, {"imagej": True, "metadata": {"axes": "ZYX"}}, "stack of 3"),
        (np.dstack([*PLANES, PLANES[0]]), {"photometric": "rgb"}, "transparency or a measurement"),
    ],
)
def test_what_cannot_be_a_picture_is_refused_by_name(write, values, options, message):
    with pytest.raises(UsageError, match=f"train/a/0.tif: .*{message}"):
        load(write(values, **options))


def test_a_model_without_a_range_or_fit_gets_what_pillow_shows(write):
    stored = Preprocessing((8, 6, 1), (0,), (1,))
    source = write(PLANES * np.uint16(257), imagej=True, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(prepared(f"{source}/test/a/0.tif", stored)[..., 0], PLANES[0])
    np.testing.assert_array_equal(
        load_for_scoring(source, stored, "ab")[1].images()[0, ..., 0], PLANES[0]
    )


@pytest.mark.parametrize(("kind", "stored"), [("unassalpha", 100), ("assocalpha", 20)])
def test_a_tiffs_transparency_lies_on_white(write, kind, stored):
    values = np.full((8, 8, 4), 255, np.uint8)
    values[0, 0] = stored, stored, stored, 51
    image = load(write(values, photometric="rgb", extrasamples=[kind])).train.images()[0]
    assert image[0, 0].tolist() == [0.2 * 100 + 0.8 * 255] * 3
