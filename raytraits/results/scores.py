"""Scores out-of-fold predictions, with 95% intervals from resampling people."""

import numpy as np
import pandas as pd

from raytraits.results.metrics import METRICS, RANKING
from raytraits.results.records import Floats
from raytraits.study.schema import FLOOR

ARM = ["model", "task", "regime"]
MEAN = "mean"  # the row that averages the traits
RESAMPLES = 1000


def score(predictions: pd.DataFrame, resamples: int = RESAMPLES) -> pd.DataFrame:
    """One row per arm, trait and metric, pooled over folds. All arms meet the same resamples."""
    people, person = np.unique(predictions.group.to_numpy(str), return_inverse=True)
    chances = np.full(len(people), 1 / len(people))
    draws = np.random.default_rng(0).multinomial(len(people), chances, size=resamples)
    counts = np.vstack([np.ones(len(people)), draws])  # row 0 is the sample itself

    rows = []
    rated = predictions.assign(position=person).dropna(subset="rating")
    for (model, task, regime), arm in rated.groupby(ARM, sort=False):
        values: dict[str, dict[str, Floats]] = {}
        for trait, faces in arm.groupby("trait", sort=False):
            weights = counts[:, faces.position.to_numpy()]
            for name, metric in METRICS[str(task)].items():
                if not (regime == FLOOR and name in RANKING):
                    with np.errstate(invalid="ignore", divide="ignore"):
                        result = metric(
                            faces.rating.to_numpy(), faces.prediction.to_numpy(), weights
                        )
                    values.setdefault(name, {})[str(trait)] = result
        for name, by_trait in values.items():
            by_trait[MEAN] = np.mean(list(by_trait.values()), axis=0)
            for label, result in by_trait.items():
                rows.append((model, task, regime, label, name, result[0], *_interval(result[1:])))
    return pd.DataFrame(rows, columns=[*ARM, "trait", "metric", "value", "low", "high"])


def _interval(resampled: Floats) -> tuple[float, float]:
    defined = resampled[~np.isnan(resampled)]
    if not len(defined):
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    return low, high
