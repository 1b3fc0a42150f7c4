import csv
import io
import shutil

import numpy as np
import pytest
import scipy.special
from PIL import Image

from randms.train_lib import data
from randms.train_lib.errors import UsageError
from randms.train_lib.inference import Predictor
from randms.train_lib.outputs import as_file_name
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax
from randms.train_lib.spreadsheet import csv_line
from tests.train_lib.inference.conftest import CLASSES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def predictor(photo_run):
    return Predictor(photo_run[1])


def test_files_get_the_logits_that_the_run_gave_them(photo_run, predictor):
    photos, run, _ = photo_run
    held_out = data.load(str(photos), image_size=8).validation
    files = [sorted(photos.glob("*/*"))[row] for row in held_out.rows]
    with np.load(run / "logits.npz") as stored:
        expected = scipy.special.softmax(stored["logits"], axis=1)
    predictions = list(predictor.each(files))
    np.testing.assert_allclose([p.probabilities for p in predictions], expected, atol=1e-5)
    assert [p.label for p in predictions] == [file.parent.name for file in files]


def test_a_picture_in_any_form_or_orientation(photo_run, predictor, tmp_path):
    with Image.open(photo_run[0] / "-5/0.jpg") as image:
        image.save(tmp_path / "upright.png")
        (exif := Image.Exif())[274] = 6
        image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
        expected = predictor(str(tmp_path / "upright.png")).probabilities
        for form in image, np.asarray(image), tmp_path / "turned.png":
            np.testing.assert_array_equal(predictor(form).probabilities, expected)
    with pytest.raises(UsageError, match="must be uint8"):
        predictor(np.zeros((8, 8, 3)))


def test_the_command_prints_csv_for_folders_and_files(photo_run, command, tmp_path, monkeypatch):
    photos, run, _ = photo_run
    monkeypatch.chdir(tmp_path)
    shutil.copy(photos / "-5/0.jpg", "@cmd.jpg")
    status, out, _ = command("predict", f"--workdir={run}", photos, "@cmd.jpg")
    header, *rows = csv.reader(io.StringIO(out))
    assert (status, header) == (0, ["path", "label", "probability", "familiar"])
    assert [row[0] for row in rows] == [*map(str, sorted(photos.glob("*/*"))), "'@cmd.jpg"]
    assert [rows[i][1] for i in (0, 10, 20, 30)] == ["-5", "'=1+1", "bée, big", "-5"]
    assert float(rows[30][2]) == pytest.approx(float(rows[0][2]), abs=1e-5)


def test_a_bad_file_is_named_and_the_others_are_still_labelled(photo_run, command, tmp_path):
    photos, run, _ = photo_run
    (tmp_path / "a.jpg").write_text("no")
    shutil.copy(photos / "-5/0.jpg", tmp_path / "b.jpg")
    status, out, err = command("predict", f"--workdir={run}", tmp_path)
    assert (status, [line.split(",")[0] for line in out.splitlines()[1:]]) == (
        2,
        [f"{tmp_path}/b.jpg"],
    )
    assert "a.jpg: not an image" in err
    assert command("predict", f"--workdir={run}", tmp_path / "c.jpg")[:2] == (2, "")
    assert command("predict", f"--workdir={tmp_path}", tmp_path / "b.jpg")[:2] == (2, "")


@pytest.mark.parametrize("cell", ["=A1", "+A1", "-2+3", "@SUM(A1)", "\t=A1", "\r=A1", " =A1"])
def test_a_formula_is_escaped(cell):
    assert next(csv.reader(io.StringIO(csv_line([cell]), newline=""))) == [f"'{cell}"]


@pytest.mark.parametrize("cell", ["-5", "+0.5", "-", "a=b", "'a", 'a,"b"', "a\r=A1", "a\n=A1"])
def test_other_text_is_left_as_it_is(cell):
    assert list(csv.reader(io.StringIO(csv_line([cell, 1]), newline=""))) == [[cell, "1"]]


def test_top_and_details_follow_the_three_usual_columns(photo_run, command, tmp_path):
    photos, run, _ = photo_run
    stranger = np.indices((8, 8)).sum(0) % 2 * 255
    Image.fromarray(stranger.astype(np.uint8)).save(tmp_path / "board.png")
    paths = photos / "-5" / "0.jpg", tmp_path / "board.png"
    _, out, _ = command("predict", f"--workdir={run}", "--top=9", "--details", *paths)
    own, other = rows = list(csv.DictReader(io.StringIO(out)))
    ranks = [f"{name}{rank}" for rank in ("", "_2", "_3") for name in ("label", "probability")]
    assert [*own] == ["path", *ranks, "margin", "familiar"]
    assert (own["label"], own["familiar"], other["familiar"]) == ("-5", "yes", "no")
    for row in rows:
        p = [float(row[name]) for name in ranks[1::2]]
        assert p == sorted(p, reverse=True)
        assert (sum(p), float(row["margin"])) == pytest.approx((1, p[0] - p[1]), abs=1e-5)


def test_an_unfamiliar_picture_is_pointed_out(photo_run, command, tmp_path):
    Image.fromarray((np.indices((8, 8)).sum(0) % 2 * 255).astype("u1")).save(tmp_path / "board.png")
    _, out, err = command("predict", f"--workdir={photo_run[1]}", tmp_path)
    assert out.endswith(",no\n") and "1 of 1 images are unlike" in err and "board.png" in err


def test_sorting_copies_and_overwrites_nothing(photo_run, command, tmp_path):
    photos, run, _ = photo_run
    (theirs := tmp_path / "-5/0.jpg").parent.mkdir()
    theirs.write_text("mine")
    for _ in "ab":
        arguments = f"--workdir={run}", f"--sort-into={tmp_path}", *photos.glob("*/0.jpg")
        assert command("predict", *arguments)[0] == 0
    found = {str(file.relative_to(tmp_path)): file.read_bytes() for file in tmp_path.glob("*/*")}
    expected = {f"{name}/0.jpg": (photos / name / "0.jpg").read_bytes() for name in CLASSES}
    assert found == expected | {"-5/0.jpg": b"mine", "-5/0 (2).jpg": expected["-5/0.jpg"]}


@pytest.mark.parametrize("name", ["..", "../up", "/etc", "a\\b", ".hidden", "c:"])
def test_a_class_names_no_folder_elsewhere(name, tmp_path):
    place = (tmp_path / as_file_name(name)).resolve()
    assert place.parent == tmp_path and place.name[0] != "." and not {*"\\:"} & {*place.name}


def test_thresholds_change_the_labels_and_say_what_they_cost(photo_run, command):
    photos, run, _ = photo_run
    status, out, err = command("predict", f"--workdir={run}", "--max-error=0.3", photos)
    rows, least = (
        [*csv.DictReader(io.StringIO(out))],
        softmax(Run(run).scored().logits).max(1).min(),
    )
    assert status == 0 and "It answers 'unsure' below" in err
    for row in (row for row in rows if abs(float(row["probability"]) - least) > 1e-5):
        assert (row["label"] == "unsure") == (float(row["probability"]) < least)
    status, _, err = command("evaluate", f"--workdir={run}", "--catch=bée, big:0.95")
    assert status == 2 and "takes 19 different held-out images" in err
