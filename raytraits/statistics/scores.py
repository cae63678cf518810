"""Scores out-of-fold predictions, with 95% intervals from resampling people."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from raytraits.models.fit import Rows
from raytraits.statistics.folds import Floats
from raytraits.statistics.metrics import METRICS, RANGES, RANKING, WITHIN_FOLDS, mean, reliability
from raytraits.statistics.pairs import Pairs
from raytraits.study.schema import CEILING, FLOOR

ARM = ["model", "task", "regime"]
MEAN, ALL = "mean", "all"  # the rows that average the traits, and that take them as one vector
RESAMPLES = 1000
# A chance resemblance of two faces counts twice, because each trains the model that is tested on
# the other. So a score's true variance is about twice what resampling people finds.
WIDENING = 2**0.5


def score(
    predictions: pd.DataFrame, resamples: int = RESAMPLES, only: Collection[str] = ()
) -> pd.DataFrame:
    """Return a row per arm, trait and metric, computed over all folds and averaged over repeats.

    All arms get the same resamples. A `noise` column, the squared standard error of each
    rating, adds the ceiling. `only` can name the metrics that are wanted.
    """
    person, counts = resample_people(predictions.group, resamples)
    rated = with_steady_floor(predictions.assign(position=person).dropna(subset="rating"))
    rows = []
    for (model, task, regime), arm in rated.groupby(ARM, sort=False):
        values: dict[tuple[str, str], list[Floats]] = {}
        wanted = set(only or [*RANGES, CEILING]).difference(RANKING if regime == FLOOR else ())
        for _, repeat in arm.groupby("repeat"):
            with np.errstate(invalid="ignore", divide="ignore"):
                for metric, trait, resampled in _measure(str(task), repeat, counts, wanted):
                    values.setdefault((metric, trait), []).append(resampled)
        for (metric, trait), repeats in values.items():
            estimate = with_interval(np.mean(repeats, 0))
            if metric in RANGES and regime != FLOOR:
                estimate = widened(estimate, RANGES[metric])
            rows.append((model, task, regime, trait, metric, *estimate))
    return pd.DataFrame(rows, columns=[*ARM, "trait", "metric", "value", "low", "high"])


def r2_and_pearson(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return these two scores with their intervals, in a row for each regressor and trait."""
    scores = score(predictions, only=("r2", "pearson"))
    rows = scores[scores.trait != MEAN].set_index([*ARM, "trait"])
    parts = [
        rows.loc[rows.metric == name, ["value", "low", "high"]]
        .astype(float)
        .set_axis([name, f"{name}_low", f"{name}_high"], axis=1)
        for name in ("r2", "pearson")
    ]
    return parts[0].join(parts[1]).reset_index()


def with_steady_floor(rated: pd.DataFrame) -> pd.DataFrame:
    """Keep a classifier's floor from doing worse than one class guessed in every fold.

    If classes are nearly even, a fold's training majority tends to be its test minority. Such a
    floor is wrong more often than chance, and a model without skill would beat it.
    """
    guesses = rated.prediction.to_numpy(float, copy=True)
    is_floor = ((rated.regime == FLOOR) & (rated.task == "classification")).to_numpy()
    floor = rated.assign(row=np.arange(len(rated)))[is_floor]
    for _, rows in floor.groupby(["repeat", "trait"]):
        upper, share = rows.prediction > 0.5, rows.rating.mean()
        if upper.nunique() > 1 and (upper == rows.rating).mean() < max(share, 1 - share):
            guesses[rows.row] = share
    return rated.assign(prediction=guesses)


def resample_people(people: pd.Series, resamples: int = RESAMPLES) -> tuple[Rows, Floats]:
    """Number the people, and count each one's draws per resample. Resample 0 is the sample."""
    names, person = np.unique(people.to_numpy(str), return_inverse=True)
    chances = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(0).multinomial(len(names), chances, size=resamples)
    return person, np.vstack([np.ones(len(names)), draws])


def with_interval(values: Floats) -> tuple[float, float, float]:
    """Return a metric's value on the sample, and the 95% interval of its resampled values."""
    defined = values[1:][~np.isnan(values[1:])]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return values[0], low, high


def widened(
    estimate: tuple[float, float, float], limits: tuple[float, float] = (-np.inf, np.inf)
) -> tuple[float, float, float]:
    """Widen the interval of a score that comes from training on the other folds."""
    value, *ends = estimate
    low, high = np.clip(value + WIDENING * (np.array(ends) - value), *limits)
    return value, low, high


def distances(rows: pd.DataFrame) -> pd.Series:
    """The Euclidean distance over all traits, for each photo that is rated on all of them."""
    squares = (rows.rating - rows.prediction).pow(2).groupby(rows.image, sort=False)
    return squares.sum(min_count=rows.trait.nunique()).dropna().pow(0.5)


def _measure(
    task: str, rows: pd.DataFrame, counts: Floats, wanted: set[str]
) -> Iterator[tuple[str, str, Floats]]:
    by_metric: dict[str, dict[str, Floats]] = {}
    for trait, faces in rows.groupby("trait", sort=False):
        truth, weights = faces.rating.to_numpy(), counts[:, faces.position.to_numpy()]
        predicted = faces.prediction.to_numpy()
        pairs = Pairs(faces.fold.to_numpy(), faces.position.to_numpy())
        for name, metric in METRICS[task].items():
            if name not in wanted:
                continue
            if name not in WITHIN_FOLDS:
                value = metric(truth, predicted, weights)
            elif pairs.are_enough:
                value = WITHIN_FOLDS[name](truth, predicted, weights, pairs)
            else:
                value = np.full(len(weights), np.nan)
            by_metric.setdefault(name, {})[str(trait)] = value
        if (
            task == "regression"
            and CEILING in wanted
            and "noise" in faces
            and faces.noise.notna().all()
        ):
            value = reliability(truth, faces.noise.to_numpy(), weights)
            by_metric.setdefault(CEILING, {})[str(trait)] = value
    for name, by_trait in by_metric.items():
        yield from ((name, trait, value) for trait, value in by_trait.items())
        if len(by_trait) == rows.trait.nunique():
            yield name, MEAN, np.mean(list(by_trait.values()), axis=0)
    if task == "regression" and "euclidean" in wanted and len(distance := distances(rows)):
        position = rows.groupby("image").position.first()[distance.index]
        yield "euclidean", ALL, mean(distance.to_numpy(), counts[:, position.to_numpy()])
