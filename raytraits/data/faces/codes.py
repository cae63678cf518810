"""What a model keeps to recognise copies of its training photos, without keeping their faces.

A blurred face can be drawn from a fingerprint. A code keeps only the remainder of each of the
fingerprint's sums after division by a small step. Remainders tell the distance to a photo that is
nearly the same, and hardly anything else (universal quantisation, after Boufounos and Rane).
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from raytraits.data.faces import copies
from raytraits.data.faces.copies import SUMS, Fingerprints, Patches, Vectors

Codes = NDArray[np.uint8]  # (photos, 2, SUMS), from 1 to LEVELS; zero for a black patch

# Stored models hold codes, so a change to these two needs a new format version. The step is 1.5
# times a sum's spread between faces. At 0.18, the lost multiples can be guessed for a few faces.
STEP, LEVELS = 0.15, 32
LOOSEST = 0.95 * STEP  # by chance, the least mismatch among a million pairs is about 1.2 steps
SHARE_OF_NEIGHBOURS, NEIGHBOUR, SAMPLE = 0.22, 24, 256
# A shift is found only from nearby, and the landmarks of a turned head are often off sideways.
SIDEWAYS = np.array([[0], [-0.25], [0.25]], np.float32)
ROUNDS, PHOTOS_AT_ONCE = 12, 32


def encode(fingerprints: Fingerprints) -> tuple[Codes, Vectors]:
    """Return a set's codes, and the mismatch below which its faces and whole pictures are copies.

    The codes are sorted, so that their order does not tell whose they are.
    """
    levels = np.round(fingerprints.astype(np.float32) * (LEVELS / STEP))
    codes = ((levels - 1) % LEVELS + 1).astype(np.uint8) * fingerprints.any(2, keepdims=True)
    order = np.lexsort(codes.reshape(len(codes), 2 * SUMS).T)
    limits = [_limit(view[view.any(1)]) for view in fingerprints[order].swapaxes(0, 1)]
    return codes[order], np.array(limits, np.float32)


def recognise(patches: Patches, codes: Codes, limits: Vectors) -> NDArray[np.bool_]:
    """Tell which of the photos are copies of a photo that was encoded."""
    found = np.zeros(len(patches), bool)
    for view, rows, columns in copies.comparisons(patches, codes):
        mismatches = _least_mismatches(patches[rows, view], codes[columns, view])
        found[rows] |= np.concatenate(list(mismatches)) < limits[view]
    return found


def _limit(fingerprints: Fingerprints) -> float:
    """Demand a closer match in a set of very similar faces, such as generated ones."""
    if len(fingerprints) < 2:
        return copies.ALWAYS_COPY
    vectors = fingerprints.astype(np.float32)
    sample = vectors[:: 1 + len(vectors) // SAMPLE]
    place = -2 - min(NEIGHBOUR, len(vectors) // 8)  # the nearest few may be copies
    similarity = np.median([np.partition(vectors @ one, place)[place] for one in sample])
    distance = np.sqrt(max(0, 2 - 2 * similarity))
    # Rounded, so that another machine's arithmetic stores the same bytes.
    return round(float(np.clip(SHARE_OF_NEIGHBOURS * distance, copies.ALWAYS_COPY, LOOSEST)), 3)


def _least_mismatches(patches: NDArray[np.uint8], codes: Codes) -> Iterator[Vectors]:
    """Yield, for a few patches at a time, how closely a slight change reproduces some code."""
    to_angle = 2 * np.pi / STEP
    known = codes.astype(np.float32) * (2 * np.pi / LEVELS)
    waves = _waves(known)
    for start in range(0, len(patches), PHOTOS_AT_ONCE):
        changes = copies.sums_of_changes(patches[start : start + PHOTOS_AT_ONCE])
        own, shift = (copies.unit(changes[:, :, [change]]) for change in (0, copies.ACROSS))
        # (photos, mirrored or not, starts, SUMS)
        angles = to_angle * copies.unit(own + SIDEWAYS * shift)
        nearest = (_waves(angles).reshape(-1, 2 * SUMS) @ waves.T).argmax(1)
        gap = known[nearest].reshape(angles.shape) - angles
        reachable = np.linalg.qr(changes.mT).Q
        for _ in range(ROUNDS):
            # The sine gives little weight to a gap near half a step, whose direction is unknown.
            gap -= np.sin(gap) @ reachable @ reachable.mT
        gap -= 2 * np.pi * np.round(gap / (2 * np.pi))
        gap -= gap @ reachable @ reachable.mT
        yield np.linalg.norm(gap, axis=3).min((1, 2)) / to_angle


def _waves(angles: Vectors) -> Vectors:
    """The product of two photos' waves is the summed cosine of the gaps between their angles."""
    return np.concatenate([np.cos(angles), np.sin(angles)], -1)
