import io
import itertools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from randms.train_lib import data
from randms.train_lib.data import Split, after, duplicates, identify, load


def jpeg(image, quality):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def brighter(image, factor):
    return ImageEnhance.Brightness(image).enhance(factor)


CHANGES = {
    "mirrored": ImageOps.mirror,
    "turned": lambda image: jpeg(image.rotate(90, expand=True), 80),
    "brightened": lambda image: brighter(image, 1.2),
    "darkened": lambda image: brighter(image, 0.6),
    "offset": lambda image: image.point(lambda value: min(255, value + 25)),
    "stretched": lambda image: image.resize((150, 70)),
    "all": lambda image: jpeg(brighter(ImageOps.flip(image), 1.15).resize((90, 140)), 85),
}


def found(images, labels=None):
    labels = np.zeros(len(images)) if labels is None else np.asarray(labels)
    arrays = (np.asarray(image.convert("RGB"))[None] for image in images)
    return duplicates.find(*map(Split.whole, arrays, labels[:, None]))


def copies(images):
    return found(images).copies


def cropped(image, random, lost):
    corner = random.uniform(0, lost, 2)
    return image.crop([*np.concatenate([corner, corner + 1 - lost]) * np.tile(image.size, 2)])


@pytest.fixture(scope="module")
def originals(shared_data):
    """A few each of photos, hands, steel and textures."""
    patterns = (
        "ants_and_bees/val/*/*.jpg",
        *(f"suite/{name}/pool/*" for name in ("hands", "steel", "textures")),
    )
    images = []
    for pattern in patterns:
        for file in sorted(shared_data.glob(pattern))[:6]:
            with Image.open(file) as image:
                images.append(ImageOps.contain(image.convert("RGB"), (160, 160)))
    return images


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_picture_is_a_copy_of_its_original_alone(originals, change):
    first, second = np.split(copies(originals + [CHANGES[change](x) for x in originals]), 2)
    np.testing.assert_array_equal(first, second)
    assert len(set(first)) == len(originals)


def test_any_number_of_copies_make_one_group(originals):
    versions = [
        jpeg(brighter(image.rotate(90 * turns, expand=True), factor), quality)
        for image in originals[:2]
        for turns in range(4)
        for factor in (0.8, 1, 1.2)
        for quality in (60, 75, 90)
    ]
    first, second = np.split(copies(versions), 2)
    assert len(set(first)) == len(set(second)) == 1
    assert first[0] != second[0]


def test_copies_are_found_among_many_piles(cifar, monkeypatch):
    monkeypatch.setattr(duplicates, "BUCKET", 32)
    monkeypatch.setattr(duplicates, "MOST_IN_ONE_BUCKET", 32)
    images = [Image.fromarray(image) for image in cifar[0]]
    first, second = np.split(
        copies(images + [brighter(ImageOps.mirror(x), 0.8) for x in images]), 2
    )
    assert len(set(first)) == 200
    np.testing.assert_array_equal(first, second)


def test_frames_of_a_fixed_camera_are_different_images(originals):
    random, scene = np.random.default_rng(0), np.array(originals[0].resize((160, 120)))
    frames = np.stack([scene] * 24).astype(float)
    for i, frame in enumerate(frames):
        frame[10 + 28 * (i // 6) :][:10, 10 + 25 * (i % 6) :][:, :10] = (
            255 * (scene.mean() < 128),
            0,
            0,
        )
    frames = (frames + random.normal(0, 3, frames.shape)).clip(0, 255).astype(np.uint8)
    assert len(set(copies([*map(Image.fromarray, frames), *originals[1:]]))) == 47


def test_a_class_of_frames_that_differ_only_in_noise_can_be_split(cifar, tmp_path):
    noise = np.random.default_rng(0).integers(2, size=(40, 32, 32, 3), dtype=np.uint8)
    frames = cifar[0][:2].repeat(20, axis=0) // 2 + noise
    np.savez(tmp_path / "frames.npz", x=frames, y=[0] * 20 + [1] * 20)
    assert np.bincount(load(str(tmp_path / "frames.npz")).validation.labels).tolist() == [4, 4]


@pytest.mark.parametrize("style", ["fill", "outline"])
@pytest.mark.parametrize("shape", ["ellipse", "rectangle"])
def test_simple_shapes_that_mirror_one_another_are_different_images(shape, style):
    images = []
    for x, y in (4, 4), (44, 4), (4, 44), (10, 24), (24, 10):
        for level in 0, 120:
            images.append(Image.new("L", (64, 64), 255))
            getattr(ImageDraw.Draw(images[-1]), shape)((x, y, x + 15, y + 15), **{style: level})
    assert len(set(copies(images))) == 10


def test_pictures_that_share_a_mark_or_a_frame_are_different_images(cifar):
    marked = cifar[0] // 2
    marked[:, 8:24, :8] = 255
    inside = (np.square(np.indices((32, 32)) - 15.5).sum(axis=0) < 190)[..., None]
    for images in marked, inside * (cifar[0] // 3 + 120):
        assert len(set(copies([Image.fromarray(image) for image in images]))) == 200


@pytest.mark.parametrize("options", [{}, {"fit": "crop", "image_size": 8}])
def test_no_photo_is_on_both_sides_whatever_the_network_sees(originals, tmp_path, options):
    for i, image in enumerate(originals[:10]):
        (folder := tmp_path / "ab"[i % 2]).mkdir(exist_ok=True)
        for j, version in enumerate([image, CHANGES["all"](image), image.resize((333, 211))]):
            version.save(folder / f"{i}_{j}.jpg")
    dataset = load(str(tmp_path), **options)
    trained, held = ({name[2] for name in split.names} for split in dataset.splits.values())
    assert (len(trained), len(held), len(trained | held)) == (8, 2, 10)
    assert len(set(dataset.validation.groups)) == 2


NEAR = {
    "burst": lambda image, random: cropped(image, random, 0.05),
    "zoom": lambda image, random: cropped(image, random, random.uniform(0, 0.15)),
    "turn": lambda image, random: cropped(image, random, 0.04).rotate(random.uniform(-10, 10)),
}


@pytest.mark.parametrize("change", NEAR)
def test_near_duplicates_share_a_group_and_are_not_called_copies(originals, change):
    random, photos = np.random.default_rng(0), originals[:6] + originals[12:]
    images = [jpeg(NEAR[change](image, random), 85) for _ in range(4) for image in photos]
    same, groups = found(images, np.arange(len(images)) % 2)
    assert (groups.reshape(4, -1) == groups[: len(photos)]).all()
    assert len(set(groups)) == len(photos) and len(set(same)) > 3 * len(photos)


def test_a_video_is_one_group_though_its_ends_have_little_in_common(originals):
    pans = [image.resize((240, 240)) for image in originals[:6]]
    frames = [image.crop((x, 40, x + 140, 180)) for image in pans for x in range(0, 100, 5)]
    groups = found(frames, np.arange(120) // 60).groups
    np.testing.assert_array_equal(groups, groups[::20].repeat(20))
    assert len(set(groups)) == 6


@pytest.mark.parametrize("count", [6, 40])
def test_a_fixed_camera_is_not_one_group(originals, count):
    random, frames = np.random.default_rng(0), [originals[0].copy() for _ in range(count)]
    for frame in frames:
        x, y = random.integers(10, 90, 2)
        ImageDraw.Draw(frame).ellipse((x, y, x + 8, y + 8), fill=(255, 0, 255))
    assert len(set(found(frames, np.arange(count) % 2).groups)) == count


def test_a_cracked_cell_is_no_copy_of_a_sound_one(shared_data, tmp_path):
    cells = load(str(shared_data / "suite/solar/labelled"), image_size=16)
    assert len(set(cells.labelled().copies)) == 210 and cells.unseen["test"].all()
    assert np.bincount(cells.labelled().groups).max() < 10

    for i, file in enumerate(cells.train.files):
        cell, line = Image.open(file).convert("L"), Image.new("L", (300, 300))
        ImageDraw.Draw(line).line((90, 110, 160, 170), 255)
        jpeg(cell, 80).save(tmp_path / f"{i}_saved.png")
        Image.composite(cell.point(lambda x: x - 25), cell, line).save(tmp_path / f"{i}_crack.png")
    new = data.load_files(sorted(tmp_path.iterdir()), cells.preprocessing)
    expected = [False, True] * 10
    assert duplicates.shared(new, cells.train, near=False).tolist() == expected
    assert data.recognise(new, data.identify(cells.train)).tolist() == expected
    assert not data.recognise(cells.test, data.identify(cells.train)).any()


def test_in_a_users_own_split_only_copies_leave_the_score(originals, tmp_path, caplog):
    random = np.random.default_rng(0)
    for i, image in enumerate(originals[:4]):
        versions = {"train": image, "test": NEAR["burst"](image, random) if i else image}
        for split, version in versions.items():
            (folder := tmp_path / split / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
            version.save(folder / f"{i}.{'png' if split == 'train' else 'jpg'}", quality=90)
    assert load(str(tmp_path)).unseen["test"].tolist() == [False, True, True, True]
    assert "3 of the 4 test images look very like a training image" in caplog.text


@pytest.fixture
def bursts(originals, tmp_path):
    """Writes some frames of each of four bursts from a still camera, and gives their folder."""

    def write(name, frames):
        for (i, image), frame in itertools.product(enumerate(originals[:4]), frames):
            noise = np.random.default_rng([i, frame]).normal(0, 4, (96, 96, 3))
            pixels = np.asarray(image.convert("RGB").resize((96, 96))) + noise
            pixels[10:24, 16 * frame :][:, :14] = 255  # Something passes by.
            (folder := tmp_path / name / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.clip(0, 255).astype("u1")).save(folder / f"{i}_{frame}.png")
        return str(tmp_path / name)

    return write


def burst_of(split):
    return {Path(name).name[0] for name in split.names}


def test_a_scored_bursts_other_frames_leave_the_pool(bursts):
    dataset = load(bursts("own", range(3)), unlabelled=bursts("pool", range(3, 5)))
    assert burst_of(dataset.unlabelled) == burst_of(dataset.train) != burst_of(dataset.labelled())


def test_no_frame_is_scored_of_a_burst_that_an_earlier_run_learnt(bursts):
    earlier, later = load(bursts("first", [0])), load(bursts("more", range(3)), folds=2)
    is_new = after(later, identify(earlier.train)).unseen["folds"]
    assert burst_of(later.train.take(is_new)) == burst_of(earlier.validation)


def test_a_search_for_copies_alone_groups_no_crop(originals):
    first, second = originals[:2]
    images = first, second, jpeg(first, 80), cropped(second, np.random.default_rng(0), 0.1)
    splits = [Split.whole(np.asarray(image.convert("RGB"))[None]) for image in images]
    assert duplicates.find(*splits).groups.tolist() == [0, 1, 0, 1]
    assert duplicates.find(*splits, near=False).groups.tolist() == [0, 1, 0, 2]
