"""Tells whether photos look unlike those that a model was trained on."""

import cv2
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from raytraits.models.fit import Arrays, Images, Rows
from raytraits.statistics.folds import Floats

SIDE = 32
FACE, SURROUNDINGS = np.s_[11:25, 10:22], np.s_[:20, [0, 1, 2, 3, -4, -3, -2, -1]]
UNUSUAL_SHARE = 0.02  # the share of ordinary photos that are marked as unlike the training set
SHRINKAGE = 0.02
# Photos differ as a whole if their centre lies too far from the training photos' centre. What is
# too far shrinks as photos are added, but only so much, or a trivial shift would count.
LEAST_SHIFT, ORDINARY_DISTANCES = 0.12, 3
MOST_UNLIKE = 0.15  # the share of marked photos that a small training set can give by chance


def describe_looks(crops: Images, splits: list[tuple[Rows, Rows]]) -> Arrays:
    """Return the measures' mean and precision, and a limit on the Mahalanobis distance."""
    measures = measure_looks(crops)
    with threadpool_limits(1):  # so that a rerun writes the same bytes
        distances = [_distances(measures[test], _fit(measures[known])) for known, test in splits]
        limit = np.quantile(np.concatenate(distances), 1 - UNUSUAL_SHARE)
        return _fit(measures) | {"limit": np.array([limit])}


def is_unlike(measures: Floats, looks: Arrays) -> NDArray[np.bool_]:
    return np.asarray(_distances(measures, looks) > looks["limit"])


def differ_as_a_whole(measures: Floats, looks: Arrays) -> bool:
    """Tell whether these photos, or a large part of them, can be told from the training photos."""
    distances, limit = _distances(measures, looks), looks["limit"][0]
    # The root allows for several photos of each person, which count for little more than one.
    chance = len(measures) ** -0.5
    # One odd photo can inflate the limit of a small training set.
    reach = min(limit, ORDINARY_DISTANCES * np.median(distances))
    shift = _distances(np.median(measures, 0, keepdims=True), looks)[0]
    is_mixed = np.mean(distances > limit) > MOST_UNLIKE + chance
    return bool(shift > reach * max(chance, LEAST_SHIFT) or is_mixed)


def measure_looks(crops: Images) -> Floats:
    """Measure the colour, contrast and sharpness of the face and of its surroundings."""
    rows = []
    for crop in crops:
        small = cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
        grain, row = np.abs(cv2.Laplacian(lab, cv2.CV_32F)), []
        for part in (FACE, SURROUNDINGS):
            # On a log scale, a photo that is much plainer than the others is unusual too.
            row += [lab[part].mean((0, 1)), np.log(lab[part].std((0, 1)) + 0.2)]
            row.append(np.log(grain[part].mean((0, 1)) + 0.2))
        rows.append(np.concatenate(row))
    return np.array(rows, float)


def _fit(measures: Floats) -> Arrays:
    covariance = np.cov(measures, rowvar=False, ddof=0)
    shrunk = covariance + np.diag(SHRINKAGE * covariance.diagonal() + 1e-4)
    return {"mean": measures.mean(0), "precision": np.ascontiguousarray(np.linalg.inv(shrunk))}


def _distances(measures: Floats, looks: Arrays) -> Floats:
    centred = measures - looks["mean"]
    return np.asarray(((centred @ looks["precision"]) * centred).sum(1))
