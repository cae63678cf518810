import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from raytraits.data.decoding import decode, resized
from raytraits.data.face_drawing import Looks, draw_face

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP"]
RGB = draw_face(Looks.random(np.random.default_rng(0)), 0.5, np.random.default_rng(0))[
    :, :160, ::-1
]


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def assert_looks_like(content, expected):
    photo = decode(content)
    assert photo.shape == expected.shape and photo.dtype == np.uint8
    assert np.abs(photo.astype(int) - expected).mean() < 4


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, mode) for kind in FORMATS for mode in ("RGB", "L")),
        *((kind, "RGBA") for kind in FORMATS[1:]),
        *[("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "P"), ("PNG", "LA"), ("TIFF", "LA")],
    ],
)
def test_every_format_and_colour_mode_shows_the_same_face(kind, mode):
    image = Image.fromarray(RGB).convert(mode)
    assert_looks_like(saved(image, kind), np.array(image.convert("RGB")))


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits_are_scaled_not_clipped(suffix, channels):
    shown = np.dstack([RGB[..., 1]] * 3) if channels == 1 else RGB
    bgra = np.dstack([shown[..., ::-1], np.full(RGB.shape[:2], 255)]).astype(np.uint16) * 257
    assert_looks_like(cv2.imencode(suffix, bgra[..., :channels])[1].tobytes(), shown)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("kind", "mode"), [("JPEG", "RGB"), *((k, m) for k in FORMATS[1:4] for m in ("RGB", "RGBA"))]
)
def test_exif_orientation_is_followed_and_transparency_is_white(kind, mode, orientation):
    rgba = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    rgba[:40, :70, 3] = 0 if mode == "RGBA" else 255
    shown = Image.fromarray(np.where(rgba[..., 3:], RGB, 255).astype(np.uint8))
    shown.getexif()[0x0112] = orientation
    content = saved(Image.fromarray(rgba).convert(mode), kind, exif=shown.getexif())
    assert_looks_like(content, np.array(ImageOps.exif_transpose(shown)))


@pytest.mark.parametrize(("kind", "mode"), [*((kind, "RGB") for kind in FORMATS), ("PNG", "RGBA")])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9])
def test_a_truncated_photo_is_unreadable(kind, mode, share):
    content = saved(Image.fromarray(RGB).convert(mode), kind)
    assert decode(content[: int(len(content) * share)]) == "unreadable"


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = bytearray(saved(Image.fromarray(RGB), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    assert decode(bytes(content)) == "too_large"


@pytest.mark.parametrize("shape", [(1024, 1024), (1000, 1502), (999, 1500), (4, 4000)])
def test_halving_first_moves_nothing(shape):
    ramps = np.indices(shape, np.float32).transpose(1, 2, 0) / np.float32(shape)
    size = shape[1] // 7, max(1, shape[0] // 7)
    at_once = cv2.resize(ramps, size, interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(resized(ramps, *size), at_once, atol=5e-4)
