"""Estimates how much of each face's mean rating is noise, given who rated which face.

A rating is the face's true mean, plus a rater effect (rating high or low in general), plus a
rater-by-face interaction (personal taste), plus error. Raters who saw every face shift all means
equally, so rater effects count as noise only to the extent that faces had different raters.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr


def noise_of_means(ratings: pd.DataFrame) -> pd.Series:
    """Return a noise variance per image. Their mean is the noise in the variance of the means.

    `ratings` has the columns image, rater and rating. Where every rater saw every face,
    1 - mean(noise) / variance of the means is ICC(C,k); where none saw two, it is ICC(1,k).
    """
    pairs = ratings.groupby(["image", "rater"]).rating.agg(["mean", "size", "var"]).reset_index()
    pairs.columns = pd.Index(["image", "rater", "rating", "times", "variance"])
    counts = pairs.groupby("image").times.sum()
    if len(counts) < 2 or len(pairs) == len(counts):  # no face has two raters to compare
        return pd.Series(np.nan, counts.index)
    share = pairs.times / pairs.image.map(counts)  # of each rater in a face's mean
    between_raters, residual = _variances(pairs)

    # Asking a rater again averages out some error, but none of the interaction.
    repeats = pairs.times - 1
    error = (pairs.variance * repeats).sum() / max(repeats.sum(), 1)
    interaction = residual - error * (1 / pairs.times).groupby(pairs.image).mean()
    noise = interaction * (share**2).groupby(pairs.image).sum() + error / counts
    total: pd.Series = noise + between_raters * _panel_differences(pairs, share)
    return total.clip(lower=0)


def _variances(pairs: pd.DataFrame) -> tuple[float, pd.Series]:
    """Return the variance of the rater effects, and each face's residual variance."""
    faces = pairs.groupby("image").rating
    squares = faces.var().fillna(0) * (freedom := faces.size() - 1)
    within_faces = squares.sum() / freedom.sum()
    residuals, left = two_way_residuals(pairs)
    if left:  # otherwise raters overlap too little to estimate their effects, and all is noise
        squares, shares = (residuals**2).groupby(pairs.image).sum(), _freedom(pairs)
        freedom = shares * left / shares.sum()
    pooled = squares.sum() / freedom.sum()
    return within_faces - pooled, (squares / freedom).where(freedom > 0, pooled)


def _freedom(pairs: pd.DataFrame) -> pd.Series:
    """Share the residual degrees of freedom among faces. This is exact for a complete design."""
    spare = 1 - 1 / pairs.groupby("rater").rating.transform("size")
    of_face = spare.groupby(pairs.image).transform("sum")
    return (spare * (1 - spare / of_face)).groupby(pairs.image).sum()


def two_way_residuals(pairs: pd.DataFrame) -> tuple[pd.Series, int]:
    """Fit face and rater effects. Return the residuals and their degrees of freedom."""
    design = sparse.hstack([_indicators(pairs.image), _indicators(pairs.rater)], format="csr")
    effects = lsqr(design, pairs.rating.to_numpy(), atol=1e-12, btol=1e-12)[0]
    # Each set of faces that shares no rater with the rest has one effect that is unidentified.
    separate_sets = connected_components(design.T @ design, return_labels=False)
    return pairs.rating - design @ effects, len(pairs) - design.shape[1] + separate_sets


def _indicators(names: pd.Series) -> sparse.csr_array:
    """Dummy-code the names. Each column is scaled to length 1, so that lsqr converges quickly."""
    columns = pd.factorize(names)[0]
    values = np.bincount(columns)[columns] ** -0.5
    return sparse.csr_array((values, (np.arange(len(names)), columns)))


def _panel_differences(pairs: pd.DataFrame, share: pd.Series) -> pd.Series:
    """Return the squared distance of each face's rater weights from the average weights."""
    faces = pairs.image.nunique()
    average = share.groupby(pairs.rater).sum() / faces
    own = (share * (share - 2 * pairs.rater.map(average))).groupby(pairs.image).sum()
    distances: pd.Series = own + (average**2).sum()
    return distances * faces / (faces - 1)  # as the variance of the means divides by faces - 1
