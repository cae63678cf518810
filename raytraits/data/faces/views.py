"""Computes a model's input from an inspected photo."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raytraits.data.faces.decoding import Decoded
from raytraits.data.faces.framing import Frame, crop, tightened
from raytraits.data.faces.landmarks import Landmarks
from raytraits.data.faces.measures import measure
from raytraits.data.faces.regions import Mask, masked
from raytraits.models.readings import CropName, Crops, Embedding, Measures, Reading


def view(
    reading: Reading,
    photo: Decoded,
    frame: Frame,
    landmarks: Landmarks | None,
    mask: Mask | None = None,
) -> NDArray[Any]:
    """Return the reading or, for an embedding, the crops that go into its encoder."""
    assert not isinstance(photo, str)  # or it would have no frame

    def cut(name: CropName, size: int) -> NDArray[Any]:
        tight = name == "tight"
        pixels = crop(photo, tightened(frame, *photo.shape[:2]) if tight else frame, size)
        part = tightened(Frame(), 1, 1) if tight else Frame()
        return masked(pixels, mask, part) if mask else pixels

    match reading:
        case Crops(size):
            return cut("wide", size)
        case Measures():
            return measure(photo, frame, landmarks)
        case Embedding(encoder, crops):
            return np.stack([cut(name, encoder.image_size) for name in crops])
