"""Predicts ratings out of fold from a subgroup column, alone or with a model's predictions."""

import numpy as np
import pandas as pd

from raytraits.statistics.folds import Floats
from raytraits.statistics.metrics import LEAST_VARIANCE

PENALTIES = np.logspace(-4, 8, 49)[:, None]


def from_column(rows: pd.DataFrame, design: pd.DataFrame, with_model: bool = False) -> Floats:
    """Predict each fold from the others. `rows` are one arm's, and `design` is indexed by image."""
    inputs, ratings = design.loc[rows.image].to_numpy(), rows.rating.to_numpy()
    repeats, folds, people = (rows[name].to_numpy() for name in ("repeat", "fold", "position"))
    model = rows.prediction.to_numpy(float)
    predicted = model.copy()  # it stands for a trait that was rated in one fold only
    for repeat, fold in set(zip(repeats, folds, strict=True)):
        test = (repeats == repeat) & (folds == fold)
        if not (training := (repeats == repeat) & ~test).any():
            continue
        known = inputs[training], ratings[training], model[training], folds[training]
        part = model * (_model_weight(*known) if with_model else 0)
        rest, centre = (ratings - part)[training], inputs[training].mean(0)
        weights = _ridge(inputs[training] - centre, rest - rest.mean(), len(set(people[training])))
        predicted[test] = part[test] + rest.mean() + (inputs[test] - centre) @ weights
    return predicted


def _model_weight(inputs: Floats, ratings: Floats, model: Floats, folds: Floats) -> float:
    """The slope of the ratings on the predictions, among faces alike in column and fold.

    These predictions come from models that saw the test fold's ratings. Differences between
    folds, or a negative slope, could give those ratings away, so neither is used.
    """
    others = np.column_stack([inputs, folds[:, None] == np.unique(folds)])
    own = model - others @ np.linalg.lstsq(others, model, 1e-10)[0]
    return float(np.clip(own @ ratings / (own @ own), 0, 1)) if own.var() > LEAST_VARIANCE else 0


def _ridge(inputs: Floats, ratings: Floats, people: int) -> Floats:
    """Fit centred data, with the penalty that has the highest marginal likelihood.

    The evidence is counted in people, since photos of one person are not independent.
    """
    left, sizes, right = np.linalg.svd(inputs, full_matrices=False)
    along, strength = left.T @ ratings, sizes**2 * people / len(ratings)
    kept = strength / (strength + PENALTIES)
    unexplained = (ratings @ ratings - kept @ along**2).clip(min=LEAST_VARIANCE)
    cost = (people - 1) * np.log(unexplained) + np.log1p(strength / PENALTIES).sum(1)
    weights: Floats = right.T @ (kept[cost.argmin()] * along / sizes.clip(min=LEAST_VARIANCE))
    return weights
