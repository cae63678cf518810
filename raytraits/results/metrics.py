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
    return 1 - _mean((truth - predicted) ** 2, weights) / _variance(truth, weights)


def pearson(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    spread = np.sqrt(_variance(truth, weights) * _variance(predicted, weights))
    return _covariance(truth, predicted, weights) / spread


def mae(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return _mean(np.abs(truth - predicted), weights)


def accuracy(truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    return _mean(((predicted > 0.5) == truth).astype(float), weights)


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
    "regression": {"r2": r2, "pearson": pearson, "mae": mae},
    "classification": {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "auc": auc},
}
HEADLINE = {"regression": "r2", "classification": "accuracy"}
# A floor ranks nothing within a fold; pooled, these would only measure how the folds differ.
RANKING = ("pearson", "auc")


def _mean(values: Floats, weights: Floats) -> Floats:
    mean: Floats = (weights * values).sum(1) / weights.sum(1)
    return mean


def _covariance(first: Floats, second: Floats, weights: Floats) -> Floats:
    return _mean(first * second, weights) - _mean(first, weights) * _mean(second, weights)


def _variance(values: Floats, weights: Floats) -> Floats:
    variance = _covariance(values, values, weights)
    return np.where(variance > LEAST_VARIANCE, variance, np.nan)
