import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from randms.train_lib.data import Split, load
from randms.train_lib.data.copies import group_copies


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


def groups(images):
    splits = [Split.whole(np.asarray(image.convert("RGB"))[None], np.zeros(1)) for image in images]
    small, digests = (
        np.concatenate([getattr(s, f) for s in splits]) for f in ("thumbnails", "digests")
    )
    return group_copies(small, digests, np.zeros(len(images), int))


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
    first, second = np.split(groups(originals + [CHANGES[change](x) for x in originals]), 2)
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
    first, second = np.split(groups(versions), 2)
    assert len(set(first)) == len(set(second)) == 1
    assert first[0] != second[0]


def test_copies_are_found_among_many_piles(cifar, monkeypatch):
    monkeypatch.setattr("randms.train_lib.data.copies.PILE", 16)
    images = [Image.fromarray(image) for image in cifar[0]]
    first, second = np.split(
        groups(images + [brighter(ImageOps.mirror(x), 0.8) for x in images]), 2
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
    assert len(set(groups([*map(Image.fromarray, frames), *originals[1:]]))) == 47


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
    assert len(set(groups(images))) == 10


def test_pictures_that_share_a_mark_or_a_frame_are_different_images(cifar):
    marked = cifar[0] // 2
    marked[:, 8:24, :8] = 255
    inside = (np.square(np.indices((32, 32)) - 15.5).sum(axis=0) < 190)[..., None]
    for images in marked, inside * (cifar[0] // 3 + 120):
        assert len(set(groups([Image.fromarray(image) for image in images]))) == 200


@pytest.mark.parametrize("options", [{}, {"fit": "crop", "image_size": 8}])
def test_no_photo_is_on_both_sides_whatever_the_network_sees(originals, tmp_path, options):
    for i, image in enumerate(originals[:10]):
        (folder := tmp_path / "ab"[i % 2]).mkdir(exist_ok=True)
        for j, version in enumerate([image, CHANGES["all"](image), image.resize((333, 211))]):
            version.save(folder / f"{i}_{j}.jpg")
    data = load(str(tmp_path), **options)
    trained, held = ({name[2] for name in split.names} for split in data.splits.values())
    assert (len(trained), len(held), len(trained | held)) == (8, 2, 10)
    assert len(set(data.validation.groups)) == 2
