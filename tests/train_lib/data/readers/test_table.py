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
        table("image,class,label", "{},x,{}"),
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


def test_an_escaped_formula_is_read_back(read):
    assert read(table().replace(",ant", ",'=ant")).class_names == ("=ant", "bée")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("a,b"), "header with the columns `path` and `label`"),
        ("", "header"),
        (table(rows=[]), "no rows"),
        (table() + "x.png,", "line 8, the label is missing"),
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
