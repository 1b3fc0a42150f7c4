"""Tables as labelling tools write them, and files as devices do."""

import csv
import io
import json
import unicodedata
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image, ImageCms

from randms.train_lib.data import load, pictures
from randms.train_lib.data.dataset import Target
from randms.train_lib.errors import UsageError

LABELS = {f"in here/élan {i}.png": ["red ant", "bee"][i % 2] for i in range(6)}


def table(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def served(path):
    return f"/data/local-files/?d={quote(f'data/{path}')}"


def uploaded(path):
    return f"/data/upload/3/0a1b2c3d-{quote(path.split('/')[1].replace(' ', '_'))}"


def task(path, *labels):
    made = [{"result": [{"value": {"choices": [label]}}]} for label in labels]
    skipped = {"was_cancelled": True, "result": [{"value": {"choices": ["wasp"]}}]}
    return {"id": 1, "data": {"image": served(path)}, "annotations": [*made, skipped]}


ROWS = LABELS.items()
EXPORTS = {
    "studio.csv": table(
        ["id", "choice", "image", "lead_time"], *([1, c, served(p), 2] for p, c in ROWS)
    ),
    "uploads.csv": table(["id", "choice", "image"], *([1, c, uploaded(p)] for p, c in ROWS)),
    "studio.json": json.dumps([*(task(p, c, c) for p, c in ROWS), task("in here/spare.png")]),
    "minimal.json": json.dumps([{"id": 1, "image": served(p), "choice": c} for p, c in ROWS]),
    "lightly.csv": table(
        ["file_path_abs", "class_name", "confidence"],
        *([f"/their/disk/{p}", c, ""] for p, c in ROWS),
    ),
    "lists.csv": table(["image", "label"], *([p, json.dumps([c])] for p, c in ROWS)),
    "pandas.csv": table(
        ["image", "label"], *([p, [c]] for p, c in ROWS), ["in here/spare.png", []]
    ),
    "half.csv": table(["path", "label"], *ROWS, ["in here/spare.png", ""]),
    "train.txt": "".join(f"{p} {c}\n" for p, c in ROWS),
}


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_each_image_its_label(save, name, form):
    root = save("in here/spare.png", *(unicodedata.normalize(form, path) for path in LABELS))
    (root / name).write_text(EXPORTS[name], "utf-8")
    dataset = load(str(root / name))
    found = dataset.labelled()
    paths = (unicodedata.normalize("NFC", path) for path in found.names)
    assert dict(zip(paths, np.array(dataset.class_names)[found.labels], strict=True)) == LABELS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", table(["image", "label"], ["a.png", '["ant"]'], ["b.png", '["ant", "bee"]'])),
        ("a.json", json.dumps([task("a.png", "ant"), task("b.png", "ant", "bee")])),
    ],
)
def test_several_labels_are_refused(save, name, text):
    (path := save("a.png", "b.png") / name).write_text(text)
    with pytest.raises(UsageError, match=r"line 3, the image has 'ant' and 'bee'"):
        load(str(path))


def test_a_network_drives_own_folders_are_no_classes(save):
    folders = "a", "b", "#recycle/a", "@Recycle", "#snapshot/b", "a/@eaDir"
    root = save(*(f"{folder}/{i}.png" for folder in folders for i in range(2)))
    assert (load(str(root)).class_names, len(load(str(root)).labelled())) == (("a", "b"), 4)


def decoded(content):
    return pictures.decode(io.BytesIO(content), Target((24, 24, 3)))


def saved(image, *arguments, **options):
    image.save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


@pytest.fixture
def photo(cifar):
    return Image.fromarray(cifar[0][0]).resize((200, 150))


def test_a_large_colour_profile_is_read(photo):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(3 * 10**6)
    with_it, without = saved(photo, "PNG", icc_profile=profile), saved(photo, "PNG")
    np.testing.assert_allclose(decoded(with_it), decoded(without), atol=1)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("trailer", [0, 50_000])
def test_a_jpeg_needs_its_pixels_and_not_its_end_marker(photo, trailer, progressive):
    whole = saved(photo, "JPEG", progressive=progressive)
    rest = np.random.default_rng(1).bytes(trailer).replace(b"\xff\xd9", b"")
    np.testing.assert_array_equal(decoded(whole[:-2] + rest), decoded(whole))
    with pytest.raises(OSError, match="truncated"):
        decoded(whole[: len(whole) * 3 // 4])


def test_a_phones_200_megapixels_are_read(photo):
    huge = saved(photo.convert("L").resize((16320, 12240), Image.Resampling.NEAREST), "JPEG")
    np.testing.assert_allclose(decoded(huge), decoded(saved(photo.convert("L"), "PNG")), atol=6)


def test_without_its_extra_a_heic_names_it(request, monkeypatch):
    monkeypatch.delitem(Image.OPEN, "HEIF")
    monkeypatch.setattr(pictures, "_KNOWN_FORMATS", ["JPEG", "PNG"])
    with pytest.raises(ValueError, match="needs the extra `heic`"):
        decoded((request.path.parents[1] / "turned.heic").read_bytes())
