"""Averages faces, after warping each one to the mean of their landmarks."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import LinearNDInterpolator

from raytraits.data.faces.framing import crop, frame_around, within_crop
from raytraits.data.faces.landmarks import Landmarks

SIDE = 256
# These points stay where they are. They lie outside the picture, so that every pixel is among them.
BORDER = np.array([(x, y) for x in (-8, 128, 264) for y in (-8, 128, 264) if not x == y == 128])
Aligned = tuple[NDArray[Any], Landmarks]  # a crop, and the landmarks within it


def aligned(photo: NDArray[Any], landmarks: Landmarks) -> Aligned:
    frame = frame_around(landmarks, *photo.shape[:2])
    return crop(photo, frame, SIDE), within_crop(landmarks, photo, frame, SIDE)


def average_face(faces: Sequence[Aligned]) -> NDArray[np.uint8]:
    points = np.stack([np.vstack([own, BORDER]) for _, own in faces], 1)  # (points, faces, xy)
    pixels = np.meshgrid(np.arange(SIDE), np.arange(SIDE))
    sources = LinearNDInterpolator(points.mean(1), points)(*pixels).astype(np.float32)
    warped = [
        cv2.remap(face, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for (face, _), (x, y) in zip(faces, sources.transpose(2, 3, 0, 1), strict=True)
    ]
    return np.asarray(np.mean(warped, 0).round(), np.uint8)
