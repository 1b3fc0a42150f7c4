import csv
import errno
import shutil
from unittest.mock import Mock

import pytest

from randms.train_lib import data
from randms.train_lib.errors import UsageError
from randms.train_lib.labelling import suggest, suggesting
from randms.train_lib.labelling.labels_file import NONE_OF_THEM, SKIPPED, LabelsFile
from tests.train_lib.labelling.conftest import COLOURS, colour, label_some, read

pytestmark = pytest.mark.slow


def table(session):
    return [*csv.DictReader(session.labels.path.read_text("utf-8-sig").splitlines())]


def test_the_first_photos_cover_the_classes_and_are_those_that_suggest_gives(
    begin, pile, frozen, monkeypatch
):
    first = begin().to_label(6)
    assert {*map(colour, first[:3])} == {*COLOURS}
    monkeypatch.setattr(suggesting, "frozen_model", lambda _: frozen)
    assert [each.path for each in suggest(None, pile, 6)] == [photo.path for photo in first]


def test_a_whole_pile_is_labelled_rightly_in_few_steps_and_is_a_source(begin):
    label_some(session := begin(), 12)
    for name in COLOURS:
        shown = session.to_confirm(name, 32)
        right = [photo for photo in shown if colour(photo) == name]
        session.confirm(name, right, [photo for photo in shown if photo not in right])
    while session.to_label(1):
        label_some(session, 1)
    rows = table(session)
    assert len(rows) == 90 and len(session.steps) < 30
    assert all(row["path"].startswith(f"pile/{row['label']} ") for row in rows)
    kinds = {(row["split"], row["origin"]) for row in rows}
    assert kinds == {("train", "chosen"), ("train", "confirmed"), ("test", "random")}
    dataset = data.load(str(session.labels.path))
    assert (len(dataset.train), len(dataset.test), session.accuracy()["tested"]) == (81, 9, 9)


def test_the_test_is_neither_chosen_nor_learnt_nor_corrected_by_the_model(begin):
    label_some(session := begin(), 12)
    found = [*session.like(session.reserved[0], 90), *session.to_confirm("red", 90)]
    assert not {*found} & {*session.reserved} and not any(session.guesses(session.reserved))
    before = session.head()
    session.label([photo for photo in session.reserved if colour(photo) != "red"], "red")
    assert session.head() is before and not session.doubtful(9)
    assert session.accuracy()["accuracy"] < 0.5


def test_a_wrong_label_among_folders_is_doubted_until_it_is_given_again(begin, pile):
    for file in [*pile.iterdir()]:
        (folder := pile / file.name.split()[0]).mkdir(exist_ok=True)
        file.rename(folder / file.name)
    (pile / "red/red 3.png").rename(wrong := pile / "blue/red 3.png")
    (session := begin([])).take_folder_labels(pile)
    assert session.doubtful(9) == {session.pile.by_path[wrong]: "red"}
    session.label([session.pile.by_path[wrong]], "blue")
    assert not session.doubtful(9)


def test_everything_can_be_undone_and_outlasts_a_restart(begin):
    session, states = begin(), []
    a, b, c = session.to_label(3)
    for step in (
        lambda: session.label([a, b], "red"),
        lambda: session.label([b], "", SKIPPED),
        lambda: session.label([c], "", NONE_OF_THEM),
        lambda: session.add_class("bée, big"),
        lambda: session.rename_class("red", "crimson"),
        lambda: session.rename_class("crimson", "blue"),
    ):
        states.append((session.classes, dict(session.labels.entries)))
        step()
    assert [(row["label"], row["origin"]) for row in table(session)] == [
        ("blue", "chosen"),
        ("", SKIPPED),
        ("", NONE_OF_THEM),
    ]
    for state in reversed(states[4:]):
        session.undo()
        assert (session.classes, session.labels.entries) == state
    again = begin([])
    assert again.classes == [*COLOURS, "bée, big"]
    assert not {a.path, b.path, c.path} & {photo.path for photo in again.to_label(90)}


def test_what_a_spreadsheet_saves_meanwhile_is_kept(begin):
    label_some(session := begin(), 2)
    first, second = (row["path"] for row in table(session))
    text = f"Note;File name;Class\r\nkeep me;{first};violet\r\n;{second};blue\r\n"
    session.labels.path.write_text(text, newline="")
    session.catch_up()
    assert "Another program" in session.notice and "violet" in session.classes
    session.undo()  # That row is no longer as the page left it.
    label_some(session, 1)
    lines = session.labels.path.read_text("utf-8-sig").splitlines()
    assert len(lines) == 4 and lines[1].startswith(f"keep me;{first};violet;train")

    session.labels.path.write_bytes(latin := text.replace("violet", "é").encode("latin-1"))
    with pytest.raises(UsageError, match="not UTF-8"):
        label_some(session, 1)
    assert session.labels.path.read_bytes() == latin


def test_a_table_of_the_users_keeps_its_splits_and_its_images(begin, pile):
    rows = [
        "red 0.png,red,Train",
        "green 1.png,green,Train",
        "red 3.png,red,Test",
        "red 6.png,,Test",
    ]
    (file := pile.parent / "labels.csv").write_text("\n".join(["image,label,set", *rows]))
    session = begin()
    assert not session.missing() and session.accuracy()["tested"] == 1
    label_some(session, 1)
    assert [row["split"] for row in table(session)] == ["train"] * 2 + ["test"] * 2 + ["train"]
    assert all((file.parent / row["path"]).is_file() for row in table(session))
    assert [row["image"] for row in table(session)[:2]] == ["red 0.png", "green 1.png"]


def filed(pile):
    """Moves a third of the photos to test/CLASS/day/, and the rest to train/CLASS/day/."""
    for file in [*pile.iterdir()]:
        name, number = file.stem.split()
        folder = pile / ("test" if int(number) < 30 else "train") / name / f"day{int(number) % 2}"
        folder.mkdir(parents=True, exist_ok=True)
        yield file.rename(folder / file.name)


@pytest.mark.parametrize("has_table", [False, True])
def test_splits_and_classes_in_folders_are_read_as_train_reads_them(begin, pile, has_table):
    rows = [f"{x.relative_to(pile.parent)},{x.name.split()[0]}" for x in filed(pile)]
    if has_table:
        (pile.parent / "labels.csv").write_text("\n".join(["path,label", *rows]))
    (session := begin([])).take_folder_labels(pile)
    session.label(session.decided("red", 1), "red")
    ours, theirs = data.load(str(session.labels.path)), data.load(str(pile))
    assert len(ours.test) == 30 and data.fingerprint(ours) == data.fingerprint(theirs)


def test_a_table_of_blank_labels_gets_a_random_test(begin, pile):
    rows = [f"pile/{x.name},{'unlabelled' if '1' in x.name else ''}" for x in pile.iterdir()]
    (pile.parent / "labels.csv").write_text("\n".join(["path,label", *rows]))
    label_some(session := begin(), 24)
    assert session.classes == COLOURS and session.accuracy()["tested"] == 4


def test_a_column_of_the_users_is_never_overwritten(begin, pile):
    (pile.parent / "labels.csv").write_text("path,label,origin\npile/red 0.png,red,Peru\n")
    with pytest.raises(UsageError, match=r"column `origin`.*Rename"):
        begin()


def test_labels_follow_photos_that_take_each_others_names(begin, pile):
    names = [pile / f"{COLOURS[i % 3]} {i}.png" for i in range(5)]
    session = begin()
    for path in names:
        session.label([photo := session.pile.by_path[path]], colour(photo))
    for old, new in zip(names[1:4], names, strict=False):
        old.replace(new)
    shutil.copy(pile / "red 9.png", names[4])
    entries = read(session, pile).labels.entries
    assert [entries[path].label for path in names[:3]] == ["green", "blue", "red"]
    assert names[3] not in entries and session.changed() == [names[4]]
    assert "red 0.png" in session.notice


def test_a_copy_of_a_training_photo_is_no_test(begin, pile):
    shutil.copy(pile / "red 0.png", pile / "copy.png")
    rows = "red 0.png,red,train", "green 1.png,green,train", "copy.png,red,test"
    text = "\n".join(["path,label,split", *rows, "red 3.png,red,test"])
    (pile.parent / "labels.csv").write_text(text)
    assert begin().accuracy()["tested"] == 1


def test_past_its_limit_the_model_still_learns_every_class(begin, monkeypatch):
    for module in ("session", "learner"):
        monkeypatch.setattr(f"randms.train_lib.labelling.{module}.MOST_LABELS", 20)
    session = begin()
    for name in COLOURS:
        session.label([p for p in session.pile.photos if colour(p) == name], name)
    assert session.accuracy()["accuracy"] == 1


def test_renaming_a_class_as_itself_changes_no_key(begin):
    (session := begin()).rename_class("red", "red")
    assert session.classes == COLOURS


def test_a_full_disk_changes_nothing(begin, monkeypatch):
    label_some(session := begin(), 2)
    before = table(session), {*session.labels.path.parent.iterdir()}
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="No space"):
        patch.setattr("os.fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        label_some(session, 1)
    assert (table(session), {*session.labels.path.parent.iterdir()}) == before
    assert len(session.labels.entries) == len(session.steps) == 2


def test_photos_may_be_added_moved_removed_and_broken(begin, pile):
    label_some(session := begin(), 3)
    moved, gone, broken = session.labels.entries
    moved.rename(pile / "elsewhere.png"), gone.unlink(), broken.write_bytes(b"no")
    shutil.copy(pile / "elsewhere.png", pile / "=copy.png")
    read(session, pile)
    assert session.missing() == [gone] and "moved" in session.notice
    assert session.pile.by_path[broken].problem == "not an image in a known format"
    assert len(table(session)) == 3 and len(session.to_label(200)) == 87


def test_only_one_page_writes_a_file(begin):
    with pytest.raises(UsageError, match="Another page"):
        LabelsFile(begin().labels.path)


@pytest.mark.parametrize("name", ["", "=1+1", "Red", "NA", "unlabelled", "a\nb", "x" * 101])
def test_a_name_that_would_be_misread_is_refused(begin, name):
    with pytest.raises(UsageError):
        begin().add_class(name)
