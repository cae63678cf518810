"""Computes the numbers for the figures: predictions, loss curves, the search and the weights."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from raytraits.models.fit import Outcome
from raytraits.results.history import History
from raytraits.statistics.paper_scores import FOLD
from raytraits.statistics.scores import ARM

FEWEST_TRIALS = 20  # with fewer, the share that a setting explains is mostly noise
LEVELS = 3


def mean_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each rated photo and trait, with its predictions averaged over repeats."""
    photos = predictions.dropna(subset="rating").groupby([*ARM, "image", "trait"], sort=False)
    return photos.agg(rating=("rating", "first"), prediction=("prediction", "mean")).reset_index()


def loss_curves(history: History) -> pd.DataFrame:
    """Return the curves of each stage, and of each fold's winning trial or untuned fit."""
    rows = []
    for arm, past in history.items():
        fits: list[tuple[str, int | None, int | None, Outcome]] = [
            (f"stage {number}: {name}", None, None, outcome)
            for number, (name, outcome) in enumerate(past.stages, 1)
        ]
        for fold, result in past.results.items():
            outcome = result.winner.outcome if result.winner else result.refit
            fits.append(("winning trials" if result.winner else "final models", *fold, outcome))
        for *fit, outcome in fits:
            curves = {"training": outcome.training_loss, "validation": outcome.validation_loss}
            for part, curve in curves.items() if outcome.training_loss else ():
                rows += [(*astuple(arm), *fit, part, *point) for point in enumerate(curve, 1)]
    columns = [*ARM, "fit", "repeat", "fold", "part", "epoch", "loss"]
    return pd.DataFrame(rows, columns=columns).astype({"repeat": "Int64", "fold": "Int64"})


def search_history(trials: pd.DataFrame) -> pd.DataFrame:
    usable = trials.inner_loss.astype(float).where(trials.status == "complete", np.inf)
    best = usable.groupby([trials[column] for column in FOLD]).cummin().replace(np.inf, np.nan)
    history = trials[[*FOLD, "trial", "status", "inner_loss"]].assign(best_so_far=best)
    return history.sort_values(["repeat", "fold", "trial"], kind="stable")


def settings_that_mattered(trials: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the share of variance in the trials' ranks that each setting explains.

    Ranks are used because a pruned trial's final loss is unknown. The share is adjusted for chance.
    """
    rows = []
    for task, own in trials.groupby("task", sort=False):
        cells = [own[column] for column in FOLD]
        rank = own.inner_loss.fillna(np.inf).groupby(cells).rank(pct=True)
        for name in names:
            varied = own[name].groupby(cells).transform("nunique") > 1
            values, ranks = own[name][varied], rank[varied]
            if len(values) < FEWEST_TRIALS or ranks.var() == 0:
                continue
            if values.nunique() > LEVELS + 1:
                values = pd.qcut(values, LEVELS, labels=False, duplicates="drop")
            levels = ranks.groupby(values)
            residuals = ranks - levels.transform("mean")
            unexplained = (residuals**2).sum() / (len(ranks) - len(levels))
            best = own[name][varied][values == levels.mean().idxmin()]
            share = max(0.0, 1 - unexplained / ranks.var())
            rows.append((task, name, len(ranks), share, _span(best)))
    columns = ["task", "setting", "trials", "share", "best_values"]
    return pd.DataFrame(rows, columns=columns).sort_values("share", ascending=False, kind="stable")


def measure_weights(weights: pd.DataFrame) -> pd.DataFrame:
    """Return each measure's mean, lowest and highest weight over the folds."""
    by_measure = weights.groupby([*ARM, "trait", "measure"], sort=False).weight
    return by_measure.agg(weight="mean", low="min", high="max").reset_index()


def _span(values: pd.Series) -> str:
    ends = dict.fromkeys([values.min(), values.max()])
    return " to ".join(end if isinstance(end, str) else f"{end:.2g}" for end in ends)
