"""Takes one photo from its bytes to an aligned crop and a finding."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import dlib
import numpy as np
from numpy.typing import NDArray

from raytraits.data.framing import Frame, crop, frame_around
from raytraits.data.landmarks import find_faces, inside, pose
from raytraits.study.dataset import Flaw

Finding = Literal["one_face", "unreadable", "blank"] | Flaw
# Raise this with any change that alters a crop or a finding.
PREPARATION_VERSION = 1
PREPARATION_VERSIONS = PREPARATION_VERSION, cv2.__version__, dlib.__version__
JPEG = b"\xff\xd8"
THUMBNAIL_SIDE = 16
# A photo is blank if 99% of its pixels are darker than this, or if it is one flat colour.
NEARLY_BLACK, FLAT_SPREAD = 16, 2


@dataclass(frozen=True)
class Inspection:
    finding: Finding
    pose: str = ""
    frame: Frame | None = None
    crop: NDArray[Any] | None = None
    thumbnail: NDArray[Any] | None = None  # of the whole photo, to recognise copies


def inspect_photo(content: bytes, size: int, model: Path, frame: Frame | None = None) -> Inspection:
    """`frame` is for a photo known to show no face that dlib can find, which is cut there."""
    photo = decode(content)
    if photo is None:
        return Inspection("unreadable")
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    sample = grey[:: max(1, grey.shape[0] // 256), :: max(1, grey.shape[1] // 256)]
    if np.percentile(sample, 99) < NEARLY_BLACK or sample.std() < FLAT_SPREAD:
        return Inspection("blank")
    thumbnail = cv2.resize(grey, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).ravel()
    if frame is not None:
        return Inspection("no_face", "", frame, crop(photo, frame, size), thumbnail)
    faces = find_faces(photo, model)
    if not faces:
        return Inspection("no_face", thumbnail=thumbnail)
    finding: Finding = "one_face" if inside(faces[0], *grey.shape) else "cut_off"
    if len(faces) > 1:
        finding = "several_faces"
    frame = frame_around(faces[0], *grey.shape)
    return Inspection(finding, pose(faces[0]), frame, crop(photo, frame, size), thumbnail)


def decode(content: bytes) -> NDArray[Any] | None:
    """RGB, upright by its EXIF tag. Unlike imread, imdecode refuses a truncated JPEG."""
    data = np.frombuffer(content, np.uint8)
    try:
        photo = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)
        stored = None if content.startswith(JPEG) else cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        return None
    if photo is None or stored is None or stored.shape[2:] != (4,):
        return photo
    return _on_white(stored, photo)


def _on_white(stored: NDArray[Any], upright: NDArray[Any]) -> NDArray[Any]:
    """Raters never saw the colours that transparency hides."""
    rgba = stored[..., [2, 1, 0, 3]].astype(np.float32) / np.iinfo(stored.dtype).max
    # Decoding with alpha ignores EXIF, so take the orientation that agrees with the plain decode.
    turned = [np.rot90(side, turns) for side in (rgba, rgba[:, ::-1]) for turns in range(4)]
    fitting = [view for view in turned if view.shape[:2] == upright.shape[:2]]
    rgba = min(fitting, key=lambda view: np.abs(view[::8, ::8, :3] * 255 - upright[::8, ::8]).sum())
    alpha = rgba[..., 3:]
    return np.ascontiguousarray((255 * (rgba[..., :3] * alpha + 1 - alpha)).round(), np.uint8)
