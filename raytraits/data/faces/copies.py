"""Recognises copies of a photo: mirrored, trimmed, resized, darkened, grey or saved again.

Each photo gives two small grey patches, one of its aligned face and one of the whole picture. A
patch's fingerprint is a random projection of its detail. A photo is a copy of another if a
slight warp and a change of tone of its own patch reproduce the other's fingerprint.
A fingerprint gives a likeness away, so it is never stored: see codes.py.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from raytraits.data.faces.decoding import resized
from raytraits.data.faces.framing import Frame, crop
from raytraits.data.faces.landmarks import Landmarks
from raytraits.data.text import loose_id

Patches = NDArray[np.uint8]  # (photos, 2, SIDE, SIDE); the face's is black if none was found
Fingerprints = NDArray[np.float16]  # (photos, 2, SUMS); zero for a black patch
Vectors = NDArray[np.float32]
FACE, WHOLE = 0, 1
ACROSS = 3  # the place of the sideways shift among a patch's changes

COPIES_VERSION = 1  # raise this with any change to which photos count as copies

# Stored models hold codes of fingerprints, so any change to these needs a new preparation.
SIDE, SUMS = 40, 64
FINEST, COARSEST = 0.65, 1.5  # the detail that counts lies between these blurs, in pixels
FACE_SPREADS, WHOLE_SPREADS = 4.0, 2.5  # a patch's side, in the spread of landmarks or of edges

# A mismatch is the share of a fingerprint's length that is not reproduced. Between the two limits,
# a copy must match far better than the photo's other neighbours do, since generated faces can
# be much more alike than real ones.
ALWAYS_COPY, NEVER_COPY, SHARE_OF_NEIGHBOURS = 0.07, 0.2, 0.22
NEIGHBOURS = 32
# Up to this many photos are all compared. Larger sets are searched with several random trees.
LEAF_SIZE, TREES = 2048, 6
PHOTOS_AT_ONCE = 256

# Landmarks of the brows, eyes, nose and mouth, each opposite its mirror image.
LEFT = [17, 18, 19, 20, 21, 36, 37, 38, 39, 40, 41, 31, 48]
RIGHT = [26, 25, 24, 23, 22, 45, 44, 43, 42, 47, 46, 35, 54]


def cut_patches(grey: NDArray[Any], landmarks: Landmarks | None) -> NDArray[np.uint8]:
    """Cut a photo's two patches."""
    patches = np.zeros((2, SIDE, SIDE), np.uint8)
    if landmarks is not None:
        patches[FACE] = crop(grey, _face_frame(landmarks, *grey.shape), SIDE)
    small = resized(grey, *(max(1, 128 * side // max(grey.shape)) for side in grey.shape[::-1]))
    patches[WHOLE] = crop(small, _frame_around_edges(small), SIDE)
    return patches


def fingerprints(patches: Patches) -> Fingerprints:
    sums = np.zeros((len(patches), 2, SUMS), np.float16)
    for start in range(0, len(patches), PHOTOS_AT_ONCE):
        part = slice(start, start + PHOTOS_AT_ONCE)
        sums[part] = unit(_sums(patches[part]))
    return sums


def find_copies(patches: Patches, known: Fingerprints) -> list[tuple[int, int]]:
    """Return the pairs of positions in `patches` and in `known` that show the same photo."""
    pairs = set()
    for view, rows, columns in comparisons(patches, known):
        found = _matches(patches[rows, view], known[columns, view].astype(np.float32))
        pairs |= {(int(rows[row]), int(columns[column])) for row, column in found}
    return sorted(pairs)


def comparisons(
    patches: Patches, known: NDArray[Any]
) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.int64]]]:
    """Yield FACE or WHOLE, with the positions in `patches` and in `known` to compare by it.

    Whole pictures are compared only where one of the two has no face to compare, because
    different people in front of the same background make very similar pictures.
    """
    has_face, known_has_face = patches[:, FACE].any((1, 2)), known[:, FACE].any(1)
    for view, own, others in (
        (FACE, has_face, known_has_face),
        (WHOLE, ~has_face, np.ones(len(known), bool)),
        (WHOLE, has_face, ~known_has_face),
    ):
        if own.any() and others.any():
            yield view, np.flatnonzero(own), np.flatnonzero(others)


def sums_of_changes(patches: NDArray[np.uint8]) -> Vectors:
    """(photos, mirrored or not, changes, SUMS): each patch, then its slight changes."""
    return _sums(_changes(_with_mirror_image(patches)))


def group_names(people: Sequence[str], copies: ArrayLike) -> NDArray[np.str_]:
    """Name each photo's group after the lowest id of the people that copies link to it."""
    from scipy.sparse import coo_array  # here, since a worker that cuts patches needs no SciPy
    from scipy.sparse.csgraph import connected_components

    names, person = np.unique([loose_id(name) for name in people], return_inverse=True)
    ends = person[np.array(copies, int).reshape(-1, 2)].T
    links = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(names), len(names)))
    _, component = connected_components(links, directed=False)
    _, least = np.unique(component, return_index=True)
    groups: NDArray[np.str_] = names[least[component[person]]]
    return groups


def _matches(patches: NDArray[np.uint8], known: Vectors) -> Iterator[tuple[int, int]]:
    starts = range(0, len(patches), PHOTOS_AT_ONCE)
    parts = [patches[start : start + PHOTOS_AT_ONCE] for start in starts]
    both_ways = np.concatenate([unit(_sums(_with_mirror_image(part))) for part in parts])
    nearest = _nearest(both_ways, known)
    for start, part in zip(starts, parts, strict=True):
        neighbours = nearest[start : start + len(part)]
        # (photos, mirrored or not, SUMS, changes): a basis for slight changes of each patch.
        reachable = np.linalg.qr(sums_of_changes(part).mT).Q
        reproduced = np.square(known[neighbours][:, None] @ reachable).sum(3).max(1)
        mismatch = np.sqrt(np.maximum(0, 1 - reproduced))
        # The upper quartile, so that most of the neighbours may be copies themselves.
        usual = np.quantile(mismatch, 0.75, axis=1, keepdims=True)
        limit = np.clip(SHARE_OF_NEIGHBOURS * usual, ALWAYS_COPY, NEVER_COPY)
        for row, place in np.argwhere(mismatch < limit):
            yield start + row, neighbours[row, place]


def _nearest(both_ways: Vectors, known: Vectors) -> NDArray[np.int64]:
    """(photos, 2, SUMS) -> (photos, neighbours): the known fingerprints most like each photo's."""
    count = min(NEIGHBOURS, len(known))
    nearest = np.tile(np.arange(count), (len(both_ways), 1))
    similarity = np.full(nearest.shape, -np.inf, np.float32)
    vectors, rng = both_ways.reshape(-1, SUMS), np.random.default_rng(0)
    everything = np.arange(len(vectors)), np.arange(len(known))
    for _ in range(TREES if len(known) > LEAF_SIZE else 1):
        for leaf, columns in _leaves(vectors, known, *everything, rng):
            photos = np.unique(leaf // 2)
            for rows in np.array_split(photos, 1 + len(photos) // LEAF_SIZE):
                new = np.maximum(*(both_ways[rows, way] @ known[columns].T for way in (0, 1)))
                # A neighbour that an earlier leaf gave must not be listed twice.
                old = np.where(np.isin(nearest[rows], columns), -np.inf, similarity[rows])
                merged = np.hstack([old, new])
                names = np.hstack([nearest[rows], np.broadcast_to(columns, new.shape)])
                best = np.argpartition(merged, -count, axis=1)[:, -count:]
                similarity[rows] = np.take_along_axis(merged, best, 1)
                nearest[rows] = np.take_along_axis(names, best, 1)
    return nearest


def _leaves(
    vectors: Vectors,
    known: Vectors,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    rng: np.random.Generator,
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Yield the leaves of a random projection tree, whose splits rarely separate copies."""
    if len(columns) <= LEAF_SIZE:
        yield rows, columns
        return
    direction = np.subtract(*known[rng.choice(columns, 2, replace=False)])
    lower, upper = np.array_split(columns[np.argsort(known[columns] @ direction)], 2)
    below = vectors[rows] @ direction < known[upper[0]] @ direction
    yield from _leaves(vectors, known, rows[below], lower, rng)
    yield from _leaves(vectors, known, rows[~below], upper, rng)


def _with_mirror_image(patches: NDArray[np.uint8]) -> Vectors:
    return np.stack([patches, patches[..., ::-1]], 1).astype(np.float32)


def _changes(patch: Vectors) -> Vectors:
    """Stack a patch with its derivatives under changes of tone, shifts, warps and blurs."""
    x = np.linspace(-1, 1, SIDE, dtype=np.float32)
    down, across = np.gradient(patch, axis=(-2, -1))
    warps = [slope * place for slope in (down, across) for place in (x, x[:, None])]
    blurs = [*np.gradient(across, axis=(-2, -1)), np.gradient(down, axis=-2)]
    return np.stack([patch, patch * patch / 255, down, across, *warps, *blurs], -3)


def _sums(patches: NDArray[Any]) -> Vectors:
    sums = patches.reshape(-1, SIDE * SIDE).astype(np.float32, copy=False) @ _weights()
    return sums.reshape(*patches.shape[:-2], SUMS)


def unit(vectors: Vectors) -> Vectors:
    lengths: Vectors = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-6), np.float32)


@cache
def _weights() -> Vectors:
    """(pixels, SUMS): random signs that fade towards the edges and ignore overall brightness."""
    # From a hash, since NumPy's random numbers may change from one release to the next.
    bits = np.frombuffer(hashlib.shake_256(b"raytraits").digest(SUMS * SIDE * SIDE), np.uint8) % 2
    fade = np.sqrt(1 - np.linspace(-1, 1, SIDE) ** 2)
    signs = (2.0 * bits - 1).reshape(SUMS, SIDE, SIDE) * fade * fade[:, None]
    detail = np.array(
        [cv2.GaussianBlur(s, (0, 0), FINEST) - cv2.GaussianBlur(s, (0, 0), COARSEST) for s in signs]
    ).reshape(SUMS, -1)
    return np.asarray(detail - detail.mean(1, keepdims=True), np.float32).T


def _face_frame(landmarks: Landmarks, height: int, width: int) -> Frame:
    """Frame the face by all landmarks but the jaw's, which is steadier than the crop's frame."""
    inner = landmarks[17:]
    x, y = inner.mean(0) + 0.5
    across = (landmarks[RIGHT] - landmarks[LEFT]).sum(0)
    side = FACE_SPREADS * np.sqrt(inner.var(0).sum()) / min(height, width)
    return Frame(x / width, y / height, side, np.arctan2(across[1], across[0]))


def _frame_around_edges(grey: NDArray[Any]) -> Frame:
    """Frame the picture's edges, so that trimming a plain background does not move the frame."""
    edges = sum(cv2.Sobel(grey, cv2.CV_32F, *order) ** 2 for order in ((1, 0), (0, 1)))
    moments, (height, width) = cv2.moments(np.asarray(edges + 1e-3)), grey.shape
    x, y = (moments[name] / moments["m00"] + 0.5 for name in ("m10", "m01"))
    spread = np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"])
    return Frame(x / width, y / height, max(1, WHOLE_SPREADS * spread) / min(height, width))
