"""95% intervals from resampling people, for scores that come from cross-validation.

A chance resemblance of two faces counts twice, because each trains the model that is tested on the
other. Resampling people counts it once. So the part of a score's variance that comes from chance
fitting is doubled: nearly all of it for a weak model, and little for a good one on many people.
The constants were set on simulated studies, and benchmarks/coverage.py checks them on others.

`resampled` always holds a score on the sample, and then on each resample.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from raytraits.models.fit import Rows
from raytraits.statistics.folds import Floats
from raytraits.statistics.metrics import LEAST_VARIANCE, RANGES

RESAMPLES = 1000
# Half of what a model has learnt is taken to be chance where people x R² / (1 - R²) is this much.
EVEN_EVIDENCE = 200
FEW_PEOPLE = 6  # resampling n people finds only about n / (n + 6) of the variance of an R²


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan


def resample_people(people: pd.Series, resamples: int = RESAMPLES) -> tuple[Rows, Floats]:
    """Number the people, and count each one's draws per resample. Resample 0 is the sample."""
    names, person = np.unique(people.to_numpy(str), return_inverse=True)
    chances = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(0).multinomial(len(names), chances, size=resamples)
    return person, np.vstack([np.ones(len(names)), draws])


def with_interval(resampled: Floats) -> Estimate:
    """Return the percentile interval, unless resampling moved nothing and so tells nothing."""
    defined = resampled[1:][~np.isnan(resampled[1:])]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return Estimate(resampled[0], low, high) if low < high else Estimate(resampled[0])


def widening(r2: float, people: int, fitted: float = 1) -> float:
    """The factor, from 1 to √2, by which chance fitting widens a standard error."""
    evidence = people * max(np.nan_to_num(r2), 0) / max(1 - np.nan_to_num(r2), LEAST_VARIANCE)
    return float(np.sqrt(1 + fitted * EVEN_EVIDENCE / (EVEN_EVIDENCE + evidence)))


def of_score(metric: str, resampled: Floats, people: int, r2: float = 0) -> Estimate:
    """The interval of any metric but R². `r2` says how much the model has really learnt."""
    value, *ends = with_interval(resampled)
    wider = value + widening(r2, people) * (np.array(ends) - value)
    return Estimate(value, *np.clip(wider, *RANGES[metric]))


def of_r2(resampled: Floats, people: int, spread: float) -> Estimate:
    """The interval of R², whose errors are even on the scale of log(1 - R²).

    `spread` comes from `spread_in_folds`. A model that guesses its fold's mean has fitted nothing.
    """
    value, logs = resampled[0], np.log((1 - resampled).clip(min=LEAST_VARIANCE))
    signal = people * spread / np.exp(logs[0])
    margin = _margin(logs, people) * widening(value, people, signal / (signal + 1))
    # The sample's variance is taken around its own mean, which no model of new people can know.
    low, high = 1 - np.exp(logs[0] - 1 / people + np.array([margin, -margin]))
    return Estimate(value, np.minimum(low, value), high)


def difference(first: Floats, second: Floats, people: int) -> Estimate:
    """The interval of the difference between two models' scores on the same resamples."""
    gap = first - second
    margin = _margin(gap, people) * widening(gap[0], people)
    return Estimate(gap[0], gap[0] - margin, gap[0] + margin)


def spread_in_folds(truth: Floats, predicted: Floats, folds: Rows) -> float:
    """The variance of the predictions around their own fold's mean, over that of the ratings."""
    centred = predicted - (np.bincount(folds, predicted) / np.bincount(folds).clip(min=1))[folds]
    return float(np.mean(centred**2) / max(truth.var(), LEAST_VARIANCE))


def _margin(resampled: Floats, people: int) -> float:
    defined = resampled[1:][~np.isnan(resampled[1:])]
    if len(defined) < 2 or defined.var() <= LEAST_VARIANCE:
        return np.nan
    return float(stdtrit(people - 1, 0.975) * defined.std() * np.sqrt(1 + FEW_PEOPLE / people))
