import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from randms.train_lib.data import pictures
from randms.train_lib.data.dataset import Target
from randms.train_lib.data.decoding import Wanted, decode_all, survey
from randms.train_lib.data.readers.files import find_pictures
from randms.train_lib.data.readers.listing import Listing
from randms.train_lib.errors import UsageError


def decode(raw, shape, fit="whole", value_range=None):
    return pictures.decode(raw, Target(shape, fit, value_range))


def choose_shape(files, wanted):
    return survey(Listing(lambda: files, {}, [""] * len(files), ()), wanted)[0]


@pytest.fixture
def formats(shared_data):
    return lambda name, side=32: decode(shared_data / "formats" / name, (side, side, 3)).astype(int)


def encoded(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return io.BytesIO(file.getvalue())


def png(width, height, depth, colour, rows, **chunks):
    """A PNG put together by hand, for what Pillow does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n"
    for kind, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        tagged = kind.encode() + body
        data += struct.pack(">I", len(body)) + tagged + struct.pack(">I", zlib.crc32(tagged))
    return io.BytesIO(data)


def test_every_sample_decodes_and_opaque_8_bit_ones_equal_pillows(shared_data):
    files = find_pictures(shared_data / "formats")
    assert set(files) == set(shared_data.glob("formats/*/*.*"))
    compared = 0
    for file, (pixels, _) in zip(
        files, decode_all(files, Target((32, 32, 3), "crop")), strict=True
    ):
        with Image.open(file) as image:
            if image.size == (32, 32) and image.mode != "I;16" and not image.has_transparency_data:
                np.testing.assert_array_equal(pixels, image.convert("RGB"), file.name)
                compared += 1
    assert compared > 80


@pytest.mark.parametrize("orientation", [0, 2, 3, 4, 5, 6, 7, 8])
def test_photos_stand_upright(formats, orientation):
    upright = formats("exif_orientation/Landscape_1.jpg")
    assert np.abs(formats(f"exif_orientation/Landscape_{orientation}.jpg") - upright).mean() < 2


def test_one_picture_looks_the_same_in_every_format(formats, shared_data):
    reference = formats("pillow/hopper.ppm")
    for file in shared_data.glob("formats/*/hopper*"):
        if "gray" not in file.name:
            assert np.abs(formats(file) - reference).mean() < 4, file.name
    assert (
        np.abs(formats("pillow/pil_sample_cmyk.jpg") - formats("pillow/pil_sample_rgb.jpg")).mean()
        < 8
    )


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_16_bits_are_scaled_and_not_clipped(format):
    stripes = Image.fromarray(np.array([[0, 16448, 32896, 65535]], np.uint16))
    assert decode(encoded(stripes, format), (1, 4, 1)).ravel().tolist() == [0, 64, 128, 255]


@pytest.mark.parametrize(("colour", "bands"), [(2, 3), (6, 4), (4, 2)])
def test_16_bit_colour_keeps_its_low_byte(colour, bands):
    values = [300, 385, 555, 65535] if bands > 2 else [385, 65535]
    file = png(1, 1, 16, colour, b"\0" + struct.pack(f">{bands}H", *values[:bands]))
    expected = [0, 85, 255] if bands > 2 else [85] * 3
    assert decode(file, (1, 1, 3), value_range=(300, 555)).ravel().tolist() == expected


def test_the_size_is_read_after_turning():
    (exif := Image.Exif())[274] = 6
    for format in "JPEG", "PNG", "WEBP", "TIFF":
        file = encoded(Image.new("RGB", (32, 16)), format, exif=exif)
        assert choose_shape([file], Wanted()) == (32, 16, 3), format


def test_floats_run_from_0_to_1():
    ramp = np.array([[0, 0.2, 1]], np.float32)
    assert decode(encoded(Image.fromarray(ramp), "TIFF"), (1, 3, 1)).ravel().tolist() == [
        0,
        51,
        255,
    ]
    with pytest.raises(ValueError, match="outside 0 to 1"):
        decode(encoded(Image.fromarray(ramp * 900), "TIFF"), (1, 3, 1))


def test_32_bit_integers_are_refused():
    with pytest.raises(ValueError, match="8 or 16 bits"):
        decode(encoded(Image.new("I", (1, 1), 200), "TIFF"), (1, 1, 1))


def test_a_phones_heic_is_turned_once():
    """The file stores red on the left and blue on the right, with a quarter turn clockwise."""
    pixels = decode(Path(__file__).with_name("turned.heic"), (32, 16, 3))
    np.testing.assert_allclose(pixels[[4, 28], 8], [[200, 30, 30], [30, 30, 200]], atol=3)


def test_transparent_pixels_lie_on_white():
    rgba = np.array([[[0, 0, 0, 0], [0, 0, 0, 51], [9, 8, 7, 255]]], np.uint8)
    assert decode(rgba, (1, 3, 3)).tolist() == [[[255] * 3, [204] * 3, [9, 8, 7]]]


@pytest.mark.parametrize(
    ("depth", "colour", "row", "key"),
    [
        (2, 0, bytes([0b0100_0000]), "0001"),
        (4, 0, bytes([0x50]), "0005"),
        (16, 0, bytes.fromhex("1234 0000"), "1234"),
        (16, 2, bytes.fromhex("1234 5678 9abc 0000 0000 0000"), "1234 5678 9abc"),
    ],
)
def test_a_transparent_colour_at_any_depth(depth, colour, row, key):
    file = png(2, 1, depth, colour, b"\0" + row, tRNS=bytes.fromhex(key))
    assert decode(file, (1, 2, 1)).ravel().tolist() == [255, 0]


def test_gamma_is_ignored():
    assert (
        decode(png(1, 1, 8, 0, b"\0\x64", gAMA=struct.pack(">I", 35000)), (1, 1, 1)).item() == 100
    )


def test_a_colour_profile_is_honoured_unless_damaged(shared_data):
    with Image.open(shared_data / "ants_and_bees/train/ants/1225872729_6f0856588f.jpg") as photo:
        adobe_rgb = photo.info["icc_profile"]
    red = Image.new("RGB", (1, 1), (150, 0, 0))
    # By the two spaces' published curves and primaries: (150/255)^2.2 × 1.398 is 176 in sRGB.
    seen = decode(encoded(red, "PNG", icc_profile=adobe_rgb), (1, 1, 3))
    np.testing.assert_allclose(seen.ravel(), [176, 0, 0], atol=1)
    assert decode(encoded(red, "PNG", icc_profile=b"junk"), (1, 1, 3)).ravel()[0] == 150


def test_a_crop_keeps_the_middle():
    wide = np.zeros((4, 12, 1), np.uint8)
    wide[:, 4:8] = 200
    assert (decode(wide, (4, 4, 1), "crop") == 200).all()


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    with pytest.raises(UsageError, match="limit of 120 megapixels"):
        choose_shape([png(side, side, 8, 0, b"")], Wanted())


@pytest.mark.parametrize(
    ("headers", "shape"),
    [
        ([("L", (20, 28)), ("1", (20, 28))], (28, 20, 1)),
        ([("L", (28, 28)), ("P", (28, 28))], (28, 28, 3)),
        ([("RGB", (640, 480))], (64, 64, 3)),
        ([("RGB", (30, 40)), ("RGB", (50, 32)), ("L", (900, 900))], (32, 32, 3)),
    ],
)
def test_the_default_shape_suits_the_pictures(headers, shape):
    assert choose_shape([encoded(Image.new(*h), "PNG") for h in headers], Wanted()) == shape
