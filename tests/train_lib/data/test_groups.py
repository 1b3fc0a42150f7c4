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
    assert (
        len(load_for_scoring(source, load(source, group="").preprocessing, "ab", group=group)[1])
        == 60
    )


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


def test_a_column_that_names_a_subject_groups_by_default(clinic, caplog):
    caplog.set_level("INFO", "randms")
    data = load(str(clinic / "labels.csv"), subset_seed=5)
    assert not patients(data.train) & patients(data.validation)
    assert "'Patient ID'" in caplog.text
    assert len(set(load(str(clinic / "labels.csv"), group="").labelled().groups)) == 60


def test_a_subject_that_only_repeats_the_class_groups_nothing(save):
    root = save(*(paths := [f"{c}/{i}.png" for c in "ab" for i in range(5)]))
    rows = (f"{path},{path[0]},{path[0].upper()}" for path in paths)
    (root / "labels.csv").write_text("\n".join(["path,label,subject", *rows]))
    assert len(set(load(str(root / "labels.csv")).labelled().groups)) == 10


@pytest.fixture
def visits(save):
    """Each patient has labelled images, and others in a pool whose table pandas wrote."""
    own = [f"set/train/{'ab'[p % 2]}/p{p}/{i}.png" for p in range(10) for i in range(2)]
    root = save(*own, *(f"pool/p{p}/0.png" for p in range(10)))
    rows = (f"{path},{path[10]},00{path[13]}" for path in own)
    (root / "labels.csv").write_text("\n".join(["path,label,patient", *rows]))
    rows = (f"pool/p{p}/0.png,{p}.0" for p in range(10))
    (root / "pool.csv").write_text("\n".join(["path,patient_id", *rows]))
    return root


@pytest.mark.parametrize(
    ("source", "pool", "group"),
    [
        ("labels.csv", "pool.csv", "patient"),
        ("labels.csv", "pool.csv", None),
        ("set", "pool", r"/(\w+)/"),
    ],
)
def test_no_held_out_patient_stays_in_the_pool(visits, source, pool, group):
    data = load(str(visits / source), unlabelled=str(visits / pool), group=group)
    held, pooled = ({x.split("/")[-2] for x in s.names} for s in (data.validation, data.unlabelled))
    assert (len(held), len(pooled), held & pooled) == (2, 8, set())


def test_a_pool_that_cannot_be_grouped_is_refused_and_nan_is_no_patient(visits):
    (table := visits / "pool.csv").write_text(table.read_text().replace("4.0", "NaN"))
    for pool in ("pool", "pool.csv"):
        with pytest.raises(UsageError, match="must be grouped too"):
            load(str(visits / "labels.csv"), unlabelled=str(visits / pool), group="patient")
