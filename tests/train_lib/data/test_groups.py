import numpy as np
import pytest

from randms.train_lib.data import identify, load, load_for_scoring, recognise
from randms.train_lib.errors import UsageError

PATTERN = r"^(p\d+)_"


def patients(split):
    return {name.split("/")[-1].split("_")[0] for name in split.names}


@pytest.fixture
def clinic(save):
    """Ten patients, each with three images of either class."""
    paths = [f"{c}/p{p}_{i}.png" for c in "ab" for p in range(10) for i in range(3)]
    root = save(*paths)
    rows = [f"{path},{path[0]},{path[2:4]}" for path in paths]
    (root / "labels.csv").write_text("\n".join(["path,label,Patient ID", *rows]))
    return root


@pytest.mark.parametrize("options", [{}, {"per_class": 2}, {"validation_per_class": 5}])
@pytest.mark.parametrize(("source", "group"), [("", PATTERN), ("labels.csv", "patient_id")])
def test_no_patient_is_on_both_sides(clinic, source, group, options):
    for seed in range(4):
        data = load(str(clinic / source), group=group, subset_seed=seed, **options)
        assert not patients(data.train) & patients(data.validation)
        assert len(set(data.validation.groups)) == len(patients(data.validation))
        assert "per_class" in options or len(data.validation) == 12


def test_a_group_can_be_a_folder(save):
    root = save(*(f"{c}/{c}{p}/{i}.png" for c in "ab" for p in range(5) for i in range(2)))
    held = load(str(root), group=r"/(\w+)/").validation
    assert (len(held), len({name[:4] for name in held.names})) == (4, 2)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("hospital", r"neither a column \(path, label, Patient ID\) nor"),
        ("(p", "no regular expression"),
        ("(p[0-8])", "no group for 6 of the 60 images, such as a/p9_0.png"),
    ],
)
def test_a_group_that_cannot_be_read_is_refused_in_training_alone(clinic, group, message):
    source = str(clinic / "labels.csv")
    with pytest.raises(UsageError, match=message):
        load(source, group=group)
    assert len(load_for_scoring(source, load(source).preprocessing, "ab", group=group)[1]) == 60


def test_a_users_split_is_honoured_and_what_it_shares_is_marked(save):
    root = save("train/a/p1_0.png", "train/b/p2_0.png", "test/a/p1_1.png", "test/b/p3_0.png")
    (root / "test/b/p4_0.png").write_bytes((root / "train/b/p2_0.png").read_bytes())
    assert load(str(root)).unseen["test"].tolist() == [True, True, False]
    assert load(str(root), group=PATTERN).unseen["test"].tolist() == [False, True, False]


def test_new_images_of_a_trained_patient_are_recognised(clinic, save):
    data = load(str(clinic), group=PATTERN)
    root = save(*(f"later/a/p{p}_9.png" for p in range(12))) / "later"
    _, split = load_for_scoring(str(root), data.preprocessing, "ab", group=PATTERN)
    assert patients(split.take(recognise(split, identify(data.train)))) == patients(data.train)


def test_a_hold_out_draws_groups_evenly(tmp_path):
    """Of a class's 10 pictures, one is there 11 times: it is held out in a fifth of the draws."""
    pictures = np.random.default_rng(0).integers(256, size=(20, 6, 6, 3), dtype=np.uint8)
    rows = np.r_[:20, [0] * 10]
    np.savez(tmp_path / "data.npz", x=pictures[rows], y=rows % 2)
    held = [load(str(tmp_path / "data.npz"), subset_seed=seed).validation for seed in range(200)]
    assert {len(set(split.groups)) for split in held} == {4}
    assert np.mean([0 in split.rows for split in held]) == pytest.approx(0.2, abs=0.07)
