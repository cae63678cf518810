"""Turns a photo's bytes into the RGB pixels that a rater saw, and resizes them."""

import io
import warnings
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

MAX_PIXELS = 160_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")


def decode(content: bytes) -> NDArray[Any] | Literal["unreadable", "too_large"]:
    """Upright by its EXIF tag. Unlike imread, imdecode refuses a truncated JPEG."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _decode(content)
    except Image.DecompressionBombError:
        return "too_large"
    except MemoryError:  # says nothing about the photo, so it must not be stored as its fate
        raise
    except Exception:  # a damaged file can make a decoder raise anything
        return "unreadable"


def resized(photo: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    # Exact halving is many times faster than averaging by any other factor.
    while photo.shape[1] > 3 * width and not photo.shape[0] % 2 and not photo.shape[1] % 2:
        photo = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_AREA if width < photo.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(photo, (width, height), interpolation=method)


def _decode(content: bytes) -> NDArray[Any] | Literal["unreadable", "too_large"]:
    # Pillow reads just the header, so that a huge photo is refused before memory is spent.
    stored = Image.open(io.BytesIO(content), formats=FORMATS)
    if stored.width * stored.height > MAX_PIXELS:
        return "too_large"
    if stored.has_transparency_data and not stored.mode.startswith("I"):
        return _on_white(stored)
    photo = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
    return "unreadable" if photo is None else photo


def _on_white(stored: Image.Image) -> NDArray[Any]:
    """Raters never saw the colours that transparency hides. OpenCV's alpha would ignore EXIF."""
    rgba = stored.convert("RGBA")
    white = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")
    white.info.clear()  # exif_transpose writes the other tags back, and fails on odd ones
    white.getexif()[ExifTags.Base.Orientation] = stored.getexif().get(ExifTags.Base.Orientation, 1)
    return np.array(ImageOps.exif_transpose(white))
