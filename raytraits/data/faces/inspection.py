"""Decodes one photo, looks for its face and crops it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import dlib
import numpy as np
import PIL
import pillow_heif
from numpy.typing import NDArray

from raytraits.data.faces.copies import cut_patches
from raytraits.data.faces.decoding import Decoded
from raytraits.data.faces.framing import Frame, crop, frame_around
from raytraits.data.faces.landmarks import find_faces, inside, pose
from raytraits.study.dataset import Flaw

Finding = Literal["one_face", "unreadable", "too_large", "blank"] | Flaw
# Raise this in any release that alters a crop or a fingerprint, and keep the earlier
# behaviour for the models that were trained with it. Preparation 1 ignores colour profiles, and
# recognises copies by a thumbnail of the whole photo.
PREPARATION_VERSION = 2
DECODING_VERSIONS = PREPARATION_VERSION, cv2.__version__, PIL.__version__, pillow_heif.__version__
# Raise this when only findings change. Photos are then inspected again, but keep their embeddings.
FINDINGS_VERSION = 2
PREPARATION_VERSIONS = *DECODING_VERSIONS, dlib.__version__, FINDINGS_VERSION

THUMBNAIL_SIDE = 16
# A photo is blank if 99% of its pixels are darker than this, or if it is one flat colour.
NEARLY_BLACK, FLAT_SPREAD = 16, 2


@dataclass(frozen=True)
class Inspection:
    finding: Finding
    pose: str = ""
    frame: Frame | None = None
    crop: NDArray[Any] | None = None
    patches: NDArray[Any] | None = None  # to recognise copies by
    landmarks: NDArray[Any] | None = None


def inspect_photo(
    photo: Decoded,
    size: int,
    model: Path,
    frame: Frame | None = None,
    preparation: int = PREPARATION_VERSION,
) -> Inspection:
    """Inspect a photo. If `frame` is given, no face is looked for and the photo is cut there."""
    if isinstance(photo, str):
        return Inspection(photo)
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    sample = grey[:: max(1, grey.shape[0] // 256), :: max(1, grey.shape[1] // 256)]
    if np.percentile(sample, 99) < NEARLY_BLACK or sample.std() < FLAT_SPREAD:
        return Inspection("blank")
    faces = find_faces(photo, model) if frame is None else []
    patches: NDArray[Any]
    if preparation > 1:
        patches = cut_patches(grey, faces[0] if faces else None)
    else:
        patches = cv2.resize(grey, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).ravel()
    if not faces:
        return Inspection("no_face", "", frame, frame and crop(photo, frame, size), patches)
    finding: Finding = "one_face" if inside(faces[0], *grey.shape) else "cut_off"
    if len(faces) > 1:
        finding = "several_faces"
    frame = frame_around(faces[0], *grey.shape)
    return Inspection(finding, pose(faces[0]), frame, crop(photo, frame, size), patches, faces[0])
