"""Finds faces and their 68 landmarks with dlib."""

import threading
from pathlib import Path
from typing import Any

import cv2
import dlib
import numpy as np
from cachetools import cached
from numpy.typing import NDArray

from raytraits.data.faces.decoding import resized
from raytraits.errors import RaytraitsError

Landmarks = NDArray[np.float64]  # (68, xy) in the photo's pixels
LEFT_EYE, RIGHT_EYE = slice(36, 42), slice(42, 48)  # as the viewer sees them
MOUTH_CORNERS, JAW_ENDS, NOSE_TIP = [48, 54], [0, 16], 30

# The photo is searched at these sizes in turn, since dlib needs a face of at least 80 pixels.
SEARCH_SIDES = (320, 640, 1280, 2560, 5120)
MAX_ENLARGEMENT, MAX_ENLARGED_SIDE = 2, 1280
# At larger sizes dlib can take the eye of a profile for a face, so more confidence is needed.
CLOSER_LOOK_CONFIDENCE = 0.5
# dlib also finds faces that are upside down, but with less confidence than this.
SURELY_UPRIGHT = 1.2
# How far the nose may be from the middle of the jaw's ends, in halves of their distance.
MAX_FRONTAL_TURN = 0.3
DETECTING = threading.Lock()  # dlib's detector keeps the picture that it is searching


@cached({}, condition=threading.Condition())
def _models(model: Path) -> tuple[Any, Any]:
    try:
        return dlib.get_frontal_face_detector(), dlib.shape_predictor(str(model))
    except RuntimeError as error:
        raise RaytraitsError(f"{model} is not a dlib landmark model: {error}") from None


def find_faces(photo: NDArray[Any], model: Path) -> list[Landmarks]:
    """Return the landmarks of each upright face in an RGB photo, largest face first."""
    detector, predictor = _models(model)
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    for side in _search_sides(max(grey.shape)):
        factor = side / max(grey.shape)
        closer = side > SEARCH_SIDES[0]
        size = [max(1, round(length * factor)) for length in grey.shape[::-1]]
        scaled = resized(grey, *size)
        with DETECTING:
            found, sureness, _ = detector.run(scaled, 0, CLOSER_LOOK_CONFIDENCE if closer else 0.0)
            if found and _is_turned(detector, scaled, found[0], sureness[0]):  # the surest face
                return []
        boxes = sorted(found, key=lambda box: -box.area())
        faces = [np.array([(p.x, p.y) for p in predictor(scaled, box).parts()]) for box in boxes]
        if any(len(face) != 68 for face in faces):
            raise RaytraitsError(f"{model} finds {len(faces[0])} landmarks; 68 are needed.")
        if faces:
            return [(face + 0.5) / factor - 0.5 for face in faces]
    return []


def _is_turned(detector: Any, grey: NDArray[Any], box: Any, sureness: float) -> bool:
    """Tell whether a doubtful face is a clearer one when it is upside down or on its side."""
    if sureness >= SURELY_UPRIGHT:
        return False
    # The box may hold only a part of the turned face.
    x, y, reach = box.center().x, box.center().y, 3 * box.width()
    around = grey[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach]
    turned = (np.ascontiguousarray(np.rot90(around, quarters)) for quarters in (2, 1, 3))
    return any(detector.run(one, 0, sureness)[0] for one in turned)


def _search_sides(longer: int) -> list[int]:
    most = max(SEARCH_SIDES[0], longer, min(MAX_ENLARGEMENT * longer, MAX_ENLARGED_SIDE))
    first, last = min(longer, SEARCH_SIDES[0]), min(most, SEARCH_SIDES[-1])
    between = [side for side in SEARCH_SIDES if 1.25 * side < last]  # none nearly repeats the last
    return sorted({first, *between, last})


def inside(landmarks: Landmarks, height: int, width: int) -> bool:
    return bool((landmarks >= -0.5).all() and (landmarks <= (width - 0.5, height - 0.5)).all())


def turn(landmarks: Landmarks) -> float:
    """Return 0 if the nose is midway between the jaw's ends, and -1 or 1 if it is at one end."""
    left, right = landmarks[JAW_ENDS]
    across = right - left
    return float(2 * (landmarks[NOSE_TIP] - left) @ across / (across @ across) - 1)


def pose(landmarks: Landmarks) -> str:
    return "frontal" if abs(turn(landmarks)) <= MAX_FRONTAL_TURN else "off-frontal"
