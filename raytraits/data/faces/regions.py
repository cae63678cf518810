"""Divides faces into regions by their landmarks, and hides some of those regions.

A mask that followed each face's own landmarks would show, by its outline, the very smile that it
hides. So all photos with the same head turn get one mask, which is large enough for nearly all.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raytraits.data.faces import measures
from raytraits.data.faces.framing import Frame, crop, frame_around, within_crop
from raytraits.data.faces.landmarks import LEFT_EYE, MAX_FRONTAL_TURN, RIGHT_EYE, Landmarks, turn

REGIONS = ("eyes", "nose", "mouth", "outline", "surroundings")
MASKS_VERSION = 1  # raise it after an edit that changes what a given Mask shows
# Each region's landmarks, and its margins across and down, in the frame's side. Where two regions
# overlap, the first wins.
CUTS = {
    "mouth": ([*range(48, 60)], (0.045, 0.022)),
    "eyes": ([*range(17, 27), *range(36, 48)], (0.02, 0.02)),
    "nose": ([*range(28, 36)], (0.03, 0.03)),
    "outline": ([*range(17), *range(68, 77)], (0.01, 0.01)),
}
FOREHEAD = 0.27  # its height above the eyes, in the frame's side; dlib has no landmarks there
COVERED = 0.98  # in each direction, a region reaches far enough for this share of the photos
FEWEST_PEOPLE = 15  # for a mask of their own, which would otherwise follow their own lips
ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
DIRECTIONS = np.array([np.cos(ANGLES), np.sin(ANGLES)])
EYE_LEVEL = 0.46  # of the way down the frame, as in the frames that models are trained on
GREY, GRID = 128, 512
ALONE = {region: (region,) for region in REGIONS}
HIDDEN = {region: tuple(one for one in REGIONS if one != region) for region in REGIONS}
VERSIONS = (REGIONS, *ALONE.values(), *HIDDEN.values())  # of a photo, by the regions that it shows
Shown = tuple[str, ...]
Reaches = tuple[tuple[float, ...], ...]  # how far each of CUTS goes in each of DIRECTIONS


@dataclass(frozen=True)
class Mask:
    reaches: Reaches
    shown: Shown
    version: int = MASKS_VERSION


@dataclass(frozen=True)
class Face:
    frame: Frame
    landmarks: Landmarks | None
    person: str

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The photo's height and width, which follow from how its landmarks were framed."""
        assert self.landmarks is not None
        in_pixels = frame_around(self.landmarks, 1, 1)
        return round(in_pixels.y / self.frame.y), round(in_pixels.x / self.frame.x)


def can_be_masked(faces: Sequence[Face]) -> NDArray[np.bool_]:
    """A mask needs landmarks, and a head turn that is the most common or that many people have."""
    turns = _by_turn(faces).values()
    people = [len({faces[number].person for number in own}) for own in turns]
    enough = min(FEWEST_PEOPLE, max(people, default=0))
    masked = [n for own, count in zip(turns, people, strict=True) if count >= enough for n in own]
    return np.isin(np.arange(len(faces)), masked)


def lay_out(faces: Sequence[Face]) -> list[tuple[Frame, Reaches]]:
    """Give each face a frame that depends on its eyes alone, and the regions of its head turn.

    The usual frame depends on the corners of the mouth too, so it would give a smile away.
    """
    found: dict[int, tuple[Frame, Reaches]] = {}
    for numbers in _by_turn(faces).values():
        spans, reaches = _shared([faces[number] for number in numbers])
        found |= {number: (_around_eyes(faces[number], spans), reaches) for number in numbers}
    return [found[number] for number in range(len(faces))]


def _by_turn(faces: Sequence[Face]) -> dict[int, list[int]]:
    turns: dict[int, list[int]] = defaultdict(list)
    for number, face in enumerate(faces):
        if face.landmarks is not None:
            turns[int(np.clip(turn(face.landmarks) / MAX_FRONTAL_TURN, -1, 1))].append(number)
    return turns


def _shared(alike: Sequence[Face]) -> tuple[float, Reaches]:
    """Return these faces' side of the frame, in distances between the eyes, and their regions."""
    each = [one.frame.side * min(one.shape) / _eyes(one)[1] for one in alike]
    spans = round(float(np.median(each)), 1)
    return spans, _reaches(np.array([_within(one, _around_eyes(one, spans)) for one in alike]))


def usual_layout(faces: Sequence[Face]) -> tuple[Reaches, Landmarks]:
    """Return the regions that most faces get, and the mean of those faces' landmarks."""
    pairs = list(zip(faces, lay_out(faces), strict=True))
    usual = mode(reaches for _, (_, reaches) in pairs)
    points = [_within(face, frame) for face, (frame, reaches) in pairs if reaches == usual]
    return usual, np.mean(points, 0)[:68]


@lru_cache(8)
def region_map(reaches: Reaches, size: int) -> NDArray[np.uint8]:
    """(size, size): the position in REGIONS of each pixel of the frame."""
    steps = (np.arange(size, dtype=np.float32) + 0.5) / size
    along = np.stack(np.meshgrid(steps, steps), -1) @ DIRECTIONS.astype(np.float32)
    inside = [(along <= np.array(own, np.float32)).all(-1) for own in reaches]
    numbers = [REGIONS.index(name) for name in CUTS]
    return np.select(inside, numbers, REGIONS.index("surroundings")).astype(np.uint8)


def masked(pixels: NDArray[Any], mask: Mask, part: Frame) -> NDArray[Any]:
    """Paint the hidden regions grey. `part` says which part of the frame the pixels show."""
    shown = np.isin(region_map(mask.reaches, GRID), [*map(REGIONS.index, mask.shown)])
    clear = crop(shown.astype(np.uint8) * 255, part, len(pixels)) > 127
    return np.where(clear[..., None], pixels, GREY).astype(np.uint8)


def measures_in(shown: Shown) -> NDArray[np.bool_]:
    """Tell which of the named measures can be taken from these regions alone."""
    return np.array([set(regions_of(name)) <= set(shown) for name in measures.NAMES])


def regions_of(measure: str) -> list[str]:
    """Faces are aligned by their eyes, so a length from the eyes belongs to its other end.

    The skin's colour is taken from the cheeks, so a contrast with it needs the outline too.
    """
    words = set(measure.removeprefix("eyes ").split())
    by_word = {"eyes": {"eye", "lid", "brow", "brows"}, "nose": {"nose"}, "mouth": {"mouth", "lip"}}
    named = [region for region, own in by_word.items() if words & own]
    return [*named, "outline"] if not named or words & {"chin", "skin"} else named


def _eyes(face: Face) -> tuple[NDArray[np.float64], float]:
    assert face.landmarks is not None
    left, right = face.landmarks[LEFT_EYE].mean(0), face.landmarks[RIGHT_EYE].mean(0)
    return (left + right) / 2, math.dist(left, right)


def _around_eyes(face: Face, spans: float) -> Frame:
    (middle, span), angle = _eyes(face), face.frame.angle
    down = (0.5 - EYE_LEVEL) * spans * span * np.array([-math.sin(angle), math.cos(angle)])
    x, y = (middle + down + 0.5) / face.shape[::-1]
    return Frame(float(x), float(y), spans * span / min(face.shape), angle)


def _within(face: Face, frame: Frame) -> Landmarks:
    """Return the landmarks in shares of the frame, followed by an arch over the forehead."""
    assert face.landmarks is not None
    points = (within_crop(face.landmarks, np.empty((*face.shape, 0)), frame, GRID) + 0.5) / GRID
    left, right, angles = points[0, 0], points[16, 0], np.linspace(0, np.pi, 11)[1:-1]
    across = (left + right) / 2 + (right - left) / 2 * np.cos(angles)
    return np.vstack([points, np.c_[across, EYE_LEVEL - FOREHEAD * np.sin(angles)]])


def _reaches(points: NDArray[np.float64]) -> Reaches:
    along = points @ DIRECTIONS  # (faces, landmarks, directions)
    return tuple(
        tuple((np.quantile(along[:, own].max(1), COVERED, 0) + margin).round(3).tolist())
        for own, margins in CUTS.values()
        for margin in [np.linalg.norm(DIRECTIONS.T * margins, axis=1)]
    )
