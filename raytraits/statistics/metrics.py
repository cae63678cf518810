"""Metrics over weighted faces, so that one call scores a whole batch of resamples.

Each takes truth (faces,), predictions (faces,) and weights (resamples, faces), and returns
(resamples,), with NaN where the metric is undefined. Those that compare faces with each other also
take the pairs to compare, which by default are all.
"""

from collections.abc import Callable

import numpy as np

from raytraits.statistics.folds import Floats
from raytraits.statistics.pairs import Blocks, Pairs

Metric = Callable[[Floats, Floats, Floats], Floats]
# Rounding leaves constant values a variance near 1e-30; dividing by that would give nonsense.
LEAST_VARIANCE = 1e-12


def r2(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return 1 - mean((truth - predicted) ** 2, weights) / _variance(truth, weights)


def pearson(
    truth: Floats, predicted: Floats, weights: Floats, pairs: Pairs | None = None
) -> Floats:
    """The mean of the folds' correlations, weighted by the standard deviation of their ratings.

    With equal weights, small folds would lower it. With pooled variances, the folds that overfit
    the most would pull it below 0. A fold whose predictions are all the same counts as 0,
    but there is no correlation unless both vary in some fold.
    """
    faces, rated, guessed, shared = _moments(truth, predicted, weights, pairs)
    explained = (faces * shared / np.sqrt(np.where(guessed, guessed, np.inf))).sum(0)
    scale = np.where((rated * guessed).any(0), (faces * np.sqrt(rated)).sum(0), 0)
    return _ratio(explained, scale).clip(-1, 1)


def spearman(
    truth: Floats, predicted: Floats, weights: Floats, pairs: Pairs | None = None
) -> Floats:
    """Ranks are taken over all faces, since ranks within a small fold would lower the result."""
    return pearson(_ranks(truth, weights), _ranks(predicted, weights), weights, pairs)


def spread(truth: Floats, predicted: Floats, weights: Floats, pairs: Pairs | None = None) -> Floats:
    """The ratio of standard deviations, which is 0 for a model that has collapsed to the mean."""
    faces, rated, guessed, _ = _moments(truth, predicted, weights, pairs)
    return np.sqrt(_ratio((faces * guessed).sum(0), (faces * rated).sum(0)))


def reliability(means: Floats, noise: Floats, weights: Floats) -> Floats:
    """The share of variance in mean ratings that is not raters' noise."""
    faces = weights.sum(1)
    variance: Floats = _variance(means, weights) * faces / (faces - 1)
    return 1 - mean(noise, weights) / variance


def rmse(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return np.sqrt(mean((truth - predicted) ** 2, weights))


def mae(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return mean(np.abs(truth - predicted), weights)


def accuracy(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return mean(((predicted > 0.5) == truth).astype(float), weights)


def balanced_accuracy(
    truth: Floats, predicted: Floats, weights: Floats, pairs: Pairs | None = None
) -> Floats:
    """The mean of the two classes' accuracies, which equals the AUC of the predicted classes."""
    return auc(truth, (predicted > 0.5).astype(float), weights, pairs)


def auc(truth: Floats, predicted: Floats, weights: Floats, pairs: Pairs | None = None) -> Floats:
    """The chance that an upper-class face outranks a lower-class one; a tie counts half."""
    upper, lower = (weights * truth).T, (weights * (1 - truth)).T
    rank = Blocks.by(predicted).block

    def wins_and_contests(blocks: Blocks) -> list[Floats]:
        ties = Blocks.by(blocks.block * len(rank) + rank[blocks.rows], blocks.rows)
        above, tied, whole = ties.sums(upper), ties.sums(lower), ties.within(blocks)
        uppers, lowers = whole.sums(above), whole.sums(tied)
        in_earlier_blocks = lowers.cumsum(0) - lowers
        wins = whole.sums(above * (tied.cumsum(0) - tied / 2)) - uppers * in_earlier_blocks
        return [wins, uppers * lowers]

    faces, (wins, contests) = (pairs or Pairs.every(len(rank))).by_fold(wins_and_contests, weights)
    return _ratio((faces * wins).sum(0), (faces * contests).sum(0))


METRICS: dict[str, dict[str, Metric]] = {
    "regression": {one.__name__: one for one in (r2, pearson, spearman, mae, rmse, spread)},
    "classification": {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "auc": auc},
}
HEADLINE = {"regression": "r2", "classification": "accuracy"}
WITHIN_FOLDS = {one.__name__: one for one in (pearson, spearman, spread, balanced_accuracy, auc)}
# The least and the greatest value of each metric of a model.
RANGES: dict[str, tuple[float, float]] = {
    "r2": (-np.inf, 1),
    **dict.fromkeys(["pearson", "spearman"], (-1, 1)),
    **dict.fromkeys(["mae", "rmse", "euclidean", "spread"], (0, np.inf)),
    **dict.fromkeys(["accuracy", "balanced_accuracy", "auc"], (0, 1)),
}
# The floor has no value for these, because it predicts the same for all faces of a fold.
RANKING = ("pearson", "spearman", "auc")


def mean(values: Floats, weights: Floats) -> Floats:
    average: Floats = np.einsum("...i,...i", weights, values) / weights.sum(1)
    return average


def _variance(values: Floats, weights: Floats) -> Floats:
    variance = mean(values * values, weights) - mean(values, weights) ** 2
    return np.where(variance > LEAST_VARIANCE, variance, np.nan)


def _ratio(first: Floats, second: Floats) -> Floats:
    return first / np.where(second > 0, second, np.nan)


def _moments(
    first: Floats, second: Floats, weights: Floats, pairs: Pairs | None
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the face count, both variances and the covariance, each as (folds, resamples)."""
    terms: list[tuple[Floats, Floats | None]]
    if first.ndim == 1:  # the same in every resample, so the sums need no array of that size
        factors = [first**0, first, second, first * first, second * second, first * second]
        terms = [(weights, factor) for factor in factors]
    else:
        x, y = weights * first, weights * second
        terms = [(term, None) for term in (weights, x, y, x * first, y * second, x * second)]

    def products(blocks: Blocks) -> list[Floats]:
        n, sx, sy, sxx, syy, sxy = (blocks.sums(term.T, factor) for term, factor in terms)
        return [n * sxx - sx * sx, n * syy - sy * sy, n * sxy - sx * sy]

    pairs = pairs or Pairs.every(weights.shape[1])
    faces, (*variances, covariance) = pairs.by_fold(products, weights)
    of_first, of_second = (np.where(one > LEAST_VARIANCE, one, 0) for one in variances)
    return faces, of_first, of_second, covariance


def _ranks(values: Floats, weights: Floats) -> Floats:
    """Return (resamples, faces) ranks between 0 and 1. Ties and repeated draws get midranks."""
    ties = Blocks.by(values)
    tied = ties.sums(weights.T)
    ranks: Floats = ((tied.cumsum(0) - tied / 2) / tied.sum(0))[ties.block].T
    return ranks
