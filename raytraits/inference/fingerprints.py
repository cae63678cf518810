"""Tells whether a photo was in training, without keeping any picture."""

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from raytraits.data.identity import COPY_DISTANCE, Thumbnails

FINGERPRINT_SIZE = 64


def random_signs(pixels: int) -> NDArray[np.int8]:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (pixels, FINGERPRINT_SIZE))


def fingerprints(thumbnails: Thumbnails, signs: NDArray[np.int8]) -> NDArray[np.int32]:
    """Sums with random signs keep the distances between thumbnails, but show no picture."""
    return (thumbnails.astype(np.float32) @ signs.astype(np.float32)).astype(np.int32)


def has_copy(
    thumbnails: Thumbnails, known: NDArray[np.int32], signs: NDArray[np.int8]
) -> NDArray[np.bool_]:
    index = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(known.astype(float))
    distances, _ = index.kneighbors(fingerprints(thumbnails, signs).astype(float))
    return np.asarray(distances[:, 0] <= COPY_DISTANCE * signs.size**0.5)
