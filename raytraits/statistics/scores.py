"""Scores out-of-fold predictions, with 95% intervals from resampling people."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from raytraits.statistics.folds import Floats
from raytraits.statistics.intervals import (
    RESAMPLES,
    of_r2,
    of_score,
    resample_people,
    spread_in_folds,
    with_interval,
)
from raytraits.statistics.metrics import METRICS, RANGES, RANKING, WITHIN_FOLDS, mean
from raytraits.statistics.pairs import Pairs
from raytraits.study.schema import FLOOR

ARM = ["model", "task", "regime"]
MEAN, ALL = "mean", "all"  # the rows that average the traits, and that take them as one vector


def score(
    predictions: pd.DataFrame, resamples: int = RESAMPLES, only: Collection[str] = ()
) -> pd.DataFrame:
    """Return a row per arm, trait and metric, computed over all folds and averaged over repeats.

    All arms get the same resamples. `only` can name the metrics that are wanted.
    """
    person, counts = resample_people(predictions.group, resamples)
    rated = with_steady_floor(predictions.assign(position=person).dropna(subset="rating"))
    rows = []
    for (model, task, regime), arm in rated.groupby(ARM, sort=False):
        values: dict[tuple[str, str], list[Floats]] = {}
        wanted = set(only or RANGES).difference(RANKING if regime == FLOOR else ())
        for _, repeat in arm.groupby("repeat"):
            with np.errstate(invalid="ignore", divide="ignore"):
                for metric, trait, resampled in _measure(str(task), repeat, counts, wanted):
                    values.setdefault((metric, trait), []).append(resampled)
        means = {key: np.mean(repeats, 0) for key, repeats in values.items()}
        traits = dict(iter(arm.groupby("trait", sort=False)))
        people = pd.Series({trait: own.group.nunique() for trait, own in traits.items()})
        spreads = pd.Series({trait: spread_of(own) for trait, own in traits.items()})
        for (metric, trait), resampled in means.items():
            count = people.get(trait, people.min())
            if metric == "r2":
                estimate = of_r2(resampled, count, spreads.get(trait, spreads.mean()))
            elif regime == FLOOR:  # it fits nothing by chance
                estimate = with_interval(resampled)
            else:
                estimate = of_score(metric, resampled, count, means.get(("r2", trait), [0])[0])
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


def spread_of(rows: pd.DataFrame) -> float:
    """`spread_in_folds` for the rows of one arm and trait."""
    folds = rows.fold + rows["repeat"] * (rows.fold.max() + 1)
    return spread_in_folds(rows.rating.to_numpy(), rows.prediction.to_numpy(), folds.to_numpy())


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
    for name, by_trait in by_metric.items():
        yield from ((name, trait, value) for trait, value in by_trait.items())
        if len(by_trait) == rows.trait.nunique():
            yield name, MEAN, np.mean(list(by_trait.values()), axis=0)
    if task == "regression" and "euclidean" in wanted and len(distance := distances(rows)):
        position = rows.groupby("image").position.first()[distance.index]
        yield "euclidean", ALL, mean(distance.to_numpy(), counts[:, position.to_numpy()])
