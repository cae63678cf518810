"""Tells whether a photo was in training, or is unlike those that were, without keeping any."""

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import ledoit_wolf
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from raytraits.data.identity import COPY_DISTANCE, Thumbnails
from raytraits.learn.fit import Arrays, Images, Rows

FINGERPRINT_SIZE = 64
SKETCH_SIDE = 8
UNUSUAL_SHARE = 0.01  # of photos like the training set, which are marked all the same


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


def describe_looks(crops: Images, splits: list[tuple[Rows, Rows]]) -> Arrays:
    """The mean and spread of coarse crops, and how far from it unseen people's photos may lie."""
    sketches = _sketches(crops)
    with threadpool_limits(1):  # so that a rerun writes the same bytes
        distances = [_distances(sketches[test], _fit(sketches[known])) for known, test in splits]
        limit = np.quantile(np.concatenate(distances), 1 - UNUSUAL_SHARE)
        return _fit(sketches) | {"limit": np.array([limit])}


def is_unlike(crops: Images, looks: Arrays) -> NDArray[np.bool_]:
    return np.asarray(_distances(_sketches(crops), looks) > looks["limit"])


def _sketches(crops: Images) -> NDArray[np.float64]:
    size = SKETCH_SIDE, SKETCH_SIDE
    small = [cv2.resize(crop, size, interpolation=cv2.INTER_AREA).ravel() for crop in crops]
    return np.array(small, float)


def _fit(sketches: NDArray[np.float64]) -> Arrays:
    covariance = ledoit_wolf(sketches)[0] + np.eye(sketches.shape[1])  # one grey level of noise
    return {"mean": sketches.mean(0), "precision": np.linalg.inv(covariance).astype(np.float32)}


def _distances(sketches: NDArray[np.float64], looks: Arrays) -> NDArray[np.float64]:
    centred = sketches - looks["mean"]
    return np.asarray(((centred @ looks["precision"]) * centred).sum(1))
