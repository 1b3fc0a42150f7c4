import logging

import numpy as np
import pytest
from PIL import Image

from randms.train_lib import data
from randms.train_lib.errors import UsageError
from tests import tiny


@pytest.fixture(scope="module")
def pictures(photos):
    return [Image.fromarray(photo).resize((64, 64)) for photo in photos]


@pytest.fixture
def labelled(pictures, tmp_path, monkeypatch):
    """Pictures 0 to 7 train, and 8 to 11 are the test split. Each name starts with a patient."""
    monkeypatch.chdir(tmp_path)
    for i in range(12):
        save(pictures[i], tmp_path / f"set/{'train' if i < 8 else 'test'}/{'ab'[i % 2]}/p{i}_0.png")
    return "set"


def save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def stems(split):
    return sorted(name.rpartition("/")[2].partition(".")[0] for name in split.names)


@pytest.mark.parametrize("score_on", ["test", "validation"])
def test_scored_images_and_their_copies_stay_out(labelled, pictures, tmp_path, caplog, score_on):
    pool = {
        "p20_new": pictures[20],
        "deep/er/p21_newer": pictures[21].convert("L").resize((90, 70)),
        "p22_same": pictures[8],
        "p23_mirrored": pictures[9].transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "p24_larger": pictures[10].resize((128, 128)),
        "p11_1": pictures[22],
    }
    for name, picture in pool.items():
        save(picture, tmp_path / f"pool/{name}.png")
    found = data.load(labelled, unlabelled="pool", score_on=score_on, group=r"^(p\d+)_").unlabelled
    assert stems(found) == ["p20_new", "p21_newer"]
    assert found.images().shape == (2, 64, 64, 3) and (found.labels == data.NO_LABEL).all()
    assert "Leaving out 4 of the 6 unlabelled images" in caplog.text


def test_folds_score_the_training_images_so_their_copies_stay_out(labelled, pictures, tmp_path):
    save(pictures[0].resize((100, 100)), tmp_path / "pool/copy.png")
    save(pictures[20], tmp_path / "pool/new.png")
    assert stems(data.load(labelled, unlabelled="pool").unlabelled) == ["copy", "new"]
    assert stems(data.load("set/train", unlabelled="pool", folds=2).unlabelled) == ["new"]


def test_a_pool_with_nothing_new_or_a_bad_file_is_refused(labelled, tmp_path):
    with pytest.raises(UsageError, match=r"All 12 images of data.unlabelled"):
        data.load(labelled, unlabelled=labelled)
    with pytest.raises(UsageError, match=r"data.per_class leaves out, and it leaves none"):
        data.load(labelled, unlabelled="spare")
    (tmp_path / "pool").mkdir()
    (tmp_path / "pool/torn.jpg").write_bytes(b"no picture")
    with pytest.raises(UsageError, match=r"Cannot use 1 image(.|\n)*torn.jpg"):
        data.load(labelled, unlabelled="pool")


@pytest.mark.parametrize(
    "header", ["path\n{}\n{}\n", "path,label\n{},cat\n{},\n", "Image;Note;Seen\n{};a;b\n{};c;d\n"]
)
def test_a_table_needs_no_labels(labelled, pictures, tmp_path, header):
    for i in (20, 21):
        save(pictures[i], tmp_path / f"more/{i}.png")
    (tmp_path / "pool.csv").write_text(header.format("more/20.png", "more/21.png"))
    assert stems(data.load(labelled, unlabelled="pool.csv").unlabelled) == ["20", "21"]


@pytest.mark.parametrize("keys", [["arr_0"], ["x", "y"], ["x_train", "anything"]])
def test_an_npz_needs_no_labels(labelled, pictures, keys):
    images = np.stack(pictures[20:23])
    np.savez("pool.npz", **dict(zip(keys, [images, [-1, -1, -1]], strict=False)))
    found = data.load(labelled, unlabelled="pool.npz").unlabelled
    np.testing.assert_array_equal(found.images(), images)


def test_spare_rows_are_the_pool_or_are_shared_with_validation(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    source = str(tiny.write_data(tmp_path / "data.npz", train=66))
    alone = data.load(source, per_class=2)
    tested = data.load(source, per_class=2, unlabelled="spare")
    assert sorted([*tested.train.rows, *tested.unlabelled.rows]) == [*range(66)]
    assert "Unlabelled: 60 images." in caplog.text

    shared = data.load(source, per_class=2, unlabelled="spare", score_on="validation")
    parts = shared.train, shared.validation, shared.unlabelled
    assert sorted(np.concatenate([part.rows for part in parts])) == [*range(66)]
    assert np.bincount(shared.validation.labels).tolist() == [4, 4, 4]
    assert shared.train.rows.tolist() == tested.train.rows.tolist() == alone.train.rows.tolist()
