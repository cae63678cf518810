"""Finds raters who always gave the same answer, or who disagree with the others."""

import numpy as np
import pandas as pd

from raytraits.statistics.metrics import LEAST_VARIANCE

CONSTANT, DISAGREEING = "always the same answer", "disagrees with the others"
FEWEST_FACES = 10  # with fewer, many attentive raters would stand out by chance


def unusual_raters(cells: pd.DataFrame) -> pd.DataFrame:
    """Return each such rater, with the reason, their count of faces and their correlation.

    A rater disagrees if their ratings do not correlate above 0 with the other raters' means.
    `cells` has a row for each image and rater, with the mean rating and its sum of squares.
    """
    face, (rater, names) = pd.factorize(cells.image)[0], pd.factorize(cells.rater, sort=True)
    faces = np.bincount(rater)

    def centred(values: np.ndarray) -> np.ndarray:
        deviations: np.ndarray = values - (np.bincount(rater, values) / faces)[rater]
        return deviations

    own = centred(cells.rating.to_numpy())  # so that no rater's habits move a face's mean
    company = np.bincount(face)[face] - 1
    others = centred((np.bincount(face, own)[face] - own) / company.clip(min=1))
    varied, theirs = np.bincount(rater, own**2), np.bincount(rater, others**2)
    scale = np.where(np.minimum(varied, theirs) > LEAST_VARIANCE, np.sqrt(varied * theirs), np.nan)
    correlation = np.bincount(rater, own * others) / scale
    constant = varied + np.bincount(rater, cells.squares) <= LEAST_VARIANCE
    compared = np.bincount(rater, company > 0)
    reason = np.select(
        [constant & (faces >= FEWEST_FACES), (correlation <= 0) & (compared >= FEWEST_FACES)],
        [CONSTANT, DISAGREEING],
        "",
    )
    found = {"rater": names, "reason": reason, "faces": faces, "correlation": correlation}
    return pd.DataFrame(found).query("reason != ''")
