"""Metrics over weighted faces, so that one call scores a whole batch of resamples.

Each takes truth (faces,), predictions (faces,) and weights (resamples, faces), and returns
(resamples,), with NaN where the metric is undefined.
"""

from collections.abc import Callable

import numpy as np

from raytraits.results.records import Floats

Metric = Callable[[Floats, Floats, Floats], Floats]
# Rounding leaves constant values a variance near 1e-30; dividing by that would give nonsense.
LEAST_VARIANCE = 1e-12


def r2(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return 1 - mean((truth - predicted) ** 2, weights) / _variance(truth, weights)


def pearson(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    scale = np.sqrt(_variance(truth, weights) * _variance(predicted, weights))
    return _covariance(truth, predicted, weights) / scale


def spearman(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return pearson(_ranks(truth, weights), _ranks(predicted, weights), weights)


def spread(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    """The ratio of standard deviations, which is 0 for a model that has collapsed to the mean."""
    ratio: Floats = np.sqrt(
        np.nan_to_num(_variance(predicted, weights)) / _variance(truth, weights)
    )
    return ratio


def reliability(means: Floats, noise: Floats, weights: Floats) -> Floats:
    """The share of variance in mean ratings that is not raters' noise: the ceiling on R²."""
    faces = weights.sum(1)
    variance: Floats = _variance(means, weights) * faces / (faces - 1)
    return 1 - mean(noise, weights) / variance


def rmse(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return np.sqrt(mean((truth - predicted) ** 2, weights))


def mae(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return mean(np.abs(truth - predicted), weights)


def accuracy(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return mean(((predicted > 0.5) == truth).astype(float), weights)


def balanced_accuracy(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return (
        accuracy(truth, predicted, weights * truth)
        + accuracy(truth, predicted, weights * (1 - truth))
    ) / 2


def auc(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    """The chance that an upper-class face outranks a lower-class one; a tie counts half."""
    order = np.argsort(predicted)
    _, starts = np.unique(predicted[order], return_index=True)
    upper = np.add.reduceat((weights * truth)[:, order], starts, axis=1)
    lower = np.add.reduceat((weights * (1 - truth))[:, order], starts, axis=1)
    wins: Floats = (upper * (lower.cumsum(1) - lower / 2)).sum(1) / (upper.sum(1) * lower.sum(1))
    return wins


METRICS: dict[str, dict[str, Metric]] = {
    "regression": {
        metric.__name__: metric for metric in (r2, pearson, spearman, mae, rmse, spread)
    },
    "classification": {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "auc": auc},
}
HEADLINE = {"regression": "r2", "classification": "accuracy"}
# A floor ranks nothing within a fold; pooled, these would only measure how the folds differ.
RANKING = ("pearson", "spearman", "auc")


def mean(values: Floats, weights: Floats) -> Floats:
    average: Floats = np.einsum("...i,...i", weights, values) / weights.sum(1)
    return average


def _covariance(first: Floats, second: Floats, weights: Floats) -> Floats:
    return mean(first * second, weights) - mean(first, weights) * mean(second, weights)


def _variance(values: Floats, weights: Floats) -> Floats:
    variance = _covariance(values, values, weights)
    return np.where(variance > LEAST_VARIANCE, variance, np.nan)


def _ranks(values: Floats, weights: Floats) -> Floats:
    """(resamples, faces): ranks as shares of 1, where ties and repeated draws get their middle."""
    _, level = np.unique(values, return_inverse=True)
    order = np.argsort(level)
    tied = np.add.reduceat(weights[:, order], np.unique(level[order], return_index=True)[1], axis=1)
    ranks: Floats = (tied.cumsum(1) - tied / 2)[:, level] / weights.sum(1, keepdims=True)
    return ranks
