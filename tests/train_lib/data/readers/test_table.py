import pytest

from randms.train_lib.data import fingerprint, load
from randms.train_lib.errors import UsageError

ROWS = [(f"{name}/{i}.png", name) for name in ("ant", "bée") for i in range(3)]


def table(header="path,label", row="{},{}", rows=ROWS, end="\n"):
    return end.join([header, *(row.format(*cells) for cells in rows)]) + end


@pytest.fixture
def read(save):
    root = save(*(path for path, _ in ROWS))

    def read(text, encoding="utf-8"):
        (root / "labels.csv").write_bytes(text.encode(encoding))
        return load(str(root / "labels.csv"))

    read.root = root
    return read


@pytest.mark.parametrize(
    "text",
    [
        table(),
        "\ufeff" + table(end="\r\n"),
        table(end="\r"),
        table("sep=;\nPath;Label", "{};{}"),
        table("File Name\tClass", "{}\t{}"),
        table("My insects,,\n,,\npath,label,", "{},{},\n,,"),
        table("label , note, path", ' {1} , "a, b", "{0}"'),
        table(rows=ROWS[::-1] + ROWS[:1]),
        table().replace("/", "\\"),
        table(""),
        table("path,label,note", '{},{},"two lines,\nwith a comma, too"'),
        table("image,class,label", "{},x,{}"),
        table("image_id,url,label", "{},https://example.org/1.jpg,{}"),
    ],
)
def test_a_table_as_people_save_it_is_the_same_as_the_folder(read, text):
    data = read(text)
    assert data.class_names == ("ant", "bée")
    assert fingerprint(data) == fingerprint(load(str(read.root)))


def test_a_split_column(read):
    words = ["Train", "val", "test"] * 2
    rows = [(*row, word) for row, word in zip(ROWS, words, strict=True)]
    data = read(table("path,label,split", "{},{},{}", rows))
    assert [split.labels.tolist() for split in data.splits.values()] == [[0, 1]] * 3


def test_a_column_of_counts_beside_one_hot_ones_is_no_class(read):
    rows = [(path, int(x == "ant"), int(x != "ant"), i % 3) for i, (path, x) in enumerate(ROWS)]
    data = read(table("path,ant,bée,wings", "{},{},{},{}", [*rows[:-1], (ROWS[-1][0], 0, 0, 2)]))
    assert data.class_names == ("ant", "bée") and len(data.labelled()) == 5


def test_an_escaped_formula_is_read_back(read):
    assert read(table().replace(",ant", ",'=ant")).class_names == ("=ant", "bée")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("a,b"), "header with the columns `path` and `label`"),
        ("", "header"),
        (table(rows=[]), "no rows"),
        (table() + ",ant", "line 8, the path is missing"),
        (table() + "x.png,NA", "line 8, the label is NA, which stands for a missing one"),
        (table() + "x.png,None", "line 8, the label 'None' looks like a missing one"),
        (table("path,a,b", "{},1,1"), "line 2, the image has 'a' and 'b', and needs exactly one"),
        (table("path,a,b", "{},0,0"), "all its rows are unlabelled"),
        (table("path,a,b,c", "{},1,0,0") + "x,0,0,1\ny,0,0,#N/A", "line 9, the column 'c' has '#N"),
        (table("path,label,use", "{},{},test") + "x.png,ant,tset", "line 8, the split 'tset'"),
        (table() + "x.png,#N/A", "line 8, the label is #N/A"),
        (table() + "x,y.png,ant", "line 8, there are more cells"),
        (table() + "ant/0.png,bée", "both 'ant' and 'bée'"),
        (table() + "x.png,Ant", "'Ant' and 'ant' look like one class"),
        (table() + "x.png,ａｎｔ.", "look like one class"),
        (table() + "x.png,ant\0", "control character"),
        (table() + "x.png,1\ny.png,1.0", "'1' and '1.0' look like one class"),
        (table() + "x.png,ant\ny.png,ant", r"(?s)x.png: No such file.*y.png: No such file"),
        (table("path,label,split", "{},{},fold1"), "'fold1' is none of"),
        (table("path,class,category", "{},{},x"), "'class' and 'category' could each be"),
    ],
)
def test_an_unclear_table_is_refused(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(read, encoding):
    with pytest.raises(UsageError, match="CSV UTF-8"):
        read(table(), encoding)


def names(data):
    return {name: sorted(split.names) for name, split in data.splits.items()}


@pytest.mark.parametrize(
    ("heading", "words"),
    [
        ("partition", "train test"),
        ("Usage", "Training PrivateTest"),
        ("whatever", "TRAIN holdout"),
        ("is_test", "False True"),
        ("is_training_image", "1 0"),
    ],
)
def test_a_split_column_is_known_by_its_cells(read, heading, words):
    rows = [(*row, words.split()[i % 3 == 2]) for i, row in enumerate(ROWS)]
    data = read(table(f"path,label,{heading}", "{},{},{}", rows))
    assert (len(data.train), names(data)["test"]) == (4, ["ant/2.png", "bée/2.png"])


@pytest.mark.parametrize("cells", ["valid valid invalid", "Test_{} Train_{} Train_1{}", "site x y"])
def test_other_columns_are_no_splits(save, cells):
    paths = [f"{'ab'[i % 2]}/{i}.png" for i in range(12)]
    rows = [(path, path[0], cells.split()[i % 3].format(i)) for i, path in enumerate(paths)]
    (file := save(*paths) / "t.csv").write_text(table("path,label,dataset", "{},{},{}", rows))
    assert list(load(str(file)).splits) == ["train", "validation"]


def test_the_folders_of_a_tables_paths_can_be_its_split(save):
    rows = [(f"{s}/{label}.png", label) for s in ("train", "test") for label in "ab"]
    (file := save(*(path for path, _ in rows)) / "t.csv").write_text(table(rows=rows))
    assert names(load(str(file)))["test"] == ["test/a.png", "test/b.png"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,label", "{0},{1}"),
        ("id,label,split", "{0}.0,{1},"),
        ("image_id,label", "{0}.jpg,{1}"),
        ("id_code,has_cactus", "{0},{1}"),
        ("image_id,age,dx", "{0},50,{1}"),
        ("image,a,b,UNK", "{0},{2}.0,{3}.0,0.0"),
    ],
)
def test_kaggles_tables(save, header, row):
    root = save(*(f"{s}_images/{i}.jpg" for s in ("train", "test") for i in range(6)))
    rows = [(i, "ab"[i % 2], 1 - i % 2, i % 2) for i in range(6)]
    (root / "train.csv").write_text(table(header, row, rows))
    data = load(str(root / "train.csv"))
    found = {
        n: data.class_names[y]
        for s in data.splits.values()
        for n, y in zip(s.names, s.labels, strict=True)
    }
    assert found == {f"train_images/{i}.jpg": label for i, label, *_ in rows}


def test_an_id_that_two_files_have_is_refused(save):
    root = save("left/1.png", "right/1.png")
    (root / "t.csv").write_text("id,label\n1,a\n")
    with pytest.raises(UsageError, match=r"'1' could be .*left/1.png or .*right/1.png"):
        load(str(root / "t.csv"))


def test_a_roboflow_export(save, caplog):
    text = "filename, Unlabeled, a, b\n0.jpg, 0, 0, 1\n1.jpg, 0, 1, 0\n2.jpg, 1, 0, 0\n"
    for split in "train", "valid", "test":
        root = save(*(f"{split}/{i}.jpg" for i in range(3)))
        (root / split / "_classes.csv").write_text(text)
    data = load(str(root))
    assert data.class_names == ("a", "b")
    assert [split.labels.tolist() for split in data.splits.values()] == [[1, 0]] * 3
    assert "have no label" in caplog.text


@pytest.mark.parametrize("closed_on", [None, 4])
def test_a_stray_quote_loses_no_row(read, closed_on):
    notes = {1: '"5 inch', closed_on: '7 inch"'}
    rows = [(*row, notes.get(i, "")) for i, row in enumerate(ROWS)]
    with pytest.raises(UsageError, match="line 3, a quote is not closed"):
        read(table("path,label,note", "{},{},{}", rows))


def test_many_missing_paths_get_one_hint(read):
    with pytest.raises(UsageError, match=r"300 of its 300 images are missing.*table's folder") as e:
        read(table(rows=[(f"elsewhere/{i}.png", "ab"[i % 2]) for i in range(300)]))
    assert "\n" not in str(e.value)
