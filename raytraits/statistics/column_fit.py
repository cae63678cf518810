"""Predicts ratings out of fold from columns of numbers, alone or with a model's predictions."""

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
        count = len(set(people[training]))
        part = model * (_model_weight(*known, count) if with_model else 0)
        rest, centre = (ratings - part)[training], inputs[training].mean(0)
        weights = _ridge(inputs[training] - centre, rest - rest.mean(), count)
        predicted[test] = part[test] + rest.mean() + (inputs[test] - centre) @ weights
    return predicted


def _model_weight(
    inputs: Floats, ratings: Floats, model: Floats, folds: Floats, people: int
) -> float:
    """The slope of the ratings on the predictions, in a ridge regression on the columns too.

    These predictions come from models that saw the test fold's ratings. Differences between
    folds, or a negative slope, could give those ratings away, so neither is used.
    """
    table = pd.DataFrame(np.column_stack([ratings, model, inputs]))
    within = (table - table.groupby(folds).transform("mean")).to_numpy()
    pair, (left, sizes, _) = within[:, :2], np.linalg.svd(within[:, 2:], full_matrices=False)
    if pair[:, 1].var() <= LEAST_VARIANCE:
        return 0
    along, strength = left.T @ pair, sizes**2 * people / len(ratings)
    # (penalties, 2, 2): the products of ratings and predictions that the columns leave
    rest = pair.T @ pair - np.einsum("pk,ki,kj->pij", _kept(strength), along, along)
    slopes = (rest[:, 0, 1] / rest[:, 1, 1].clip(min=LEAST_VARIANCE)).clip(0, 1)
    unexplained = rest[:, 0, 0] - 2 * slopes * rest[:, 0, 1] + slopes**2 * rest[:, 1, 1]
    return float(slopes[_likeliest(unexplained, strength, max(1, people - len(set(folds))))])


def _ridge(inputs: Floats, ratings: Floats, people: int) -> Floats:
    """Fit centred data. The evidence is counted in people, whose photos are not independent."""
    left, sizes, right = np.linalg.svd(inputs, full_matrices=False)
    along, strength = left.T @ ratings, sizes**2 * people / len(ratings)
    kept = _kept(strength)
    best = _likeliest(ratings @ ratings - kept @ along**2, strength, people - 1)
    weights: Floats = right.T @ (kept[best] * along / sizes.clip(min=LEAST_VARIANCE))
    return weights


def _kept(strength: Floats) -> Floats:
    return np.asarray(strength / (strength + PENALTIES))


def _likeliest(unexplained: Floats, strength: Floats, freedom: int) -> int:
    """Return the position of the penalty with the highest marginal likelihood."""
    volume = np.log1p(strength / PENALTIES).sum(1)
    return int((freedom * np.log(unexplained.clip(min=LEAST_VARIANCE)) + volume).argmin())
