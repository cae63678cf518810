"""Turns a photo's bytes into the RGB pixels that a rater saw."""

import io
import warnings
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

MAX_PIXELS = 160_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")


def decode(content: bytes) -> NDArray[Any] | Literal["unreadable", "too_large"]:
    """Upright by its EXIF tag. Unlike imread, imdecode refuses a truncated JPEG."""
    try:
        # Pillow reads just the header, so that a huge photo is refused before memory is spent.
        with warnings.catch_warnings(action="ignore"):
            header = Image.open(io.BytesIO(content), formats=FORMATS)
    except Image.DecompressionBombError:
        return "too_large"
    except (OSError, ValueError):
        return "unreadable"
    if header.width * header.height > MAX_PIXELS:
        return "too_large"
    try:
        if header.has_transparency_data and not header.mode.startswith("I"):
            return _on_white(header)
        photo = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
    except (cv2.error, OSError, ValueError, SyntaxError):
        return "unreadable"
    return "unreadable" if photo is None else photo


def _on_white(stored: Image.Image) -> NDArray[Any]:
    """Raters never saw the colours that transparency hides. OpenCV's alpha would ignore EXIF."""
    rgba = ImageOps.exif_transpose(stored).convert("RGBA")
    white = Image.new("RGBA", rgba.size, "white")
    return np.array(Image.alpha_composite(white, rgba).convert("RGB"))
