"""Scores the cues to one trait: regions of the face, and named numbers such as its measures.

A trait's tests share one error rate. Half goes to its regions and half to its correlations, and
each half is divided equally among its tests (Bonferroni).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from raytraits.data.faces.regions import ALONE, HIDDEN, REGIONS, Shown
from raytraits.data.ratings.entries import SUBGROUP
from raytraits.models.fit import Inputs, Rows
from raytraits.statistics.column_fit import from_column
from raytraits.statistics.comparisons import LEVEL
from raytraits.statistics.folds import Floats, Fold, Groups
from raytraits.statistics.intervals import (
    difference,
    of_r2,
    resample_people,
    spread_in_folds,
    widening,
)
from raytraits.statistics.metrics import r2
from raytraits.statistics.subgroups import FEWEST_PEOPLE, levels

HALVES = 2
LEAST_VARIANCE = 1e-9  # of a standardised number, once a person is left out
Row = dict[str, Any]


@dataclass(frozen=True)
class Numbers:
    """Named numbers about each face, which involve no rating."""

    names: Sequence[str]
    values: Inputs  # (faces, names)


def by_repeat(folds: Sequence[Fold], tested: Sequence[Any]) -> Floats:
    """Join what each fold says about its test faces into (repeats, faces, ...)."""
    faces = len(folds[0].training) + len(folds[0].test)
    joined = np.empty((folds[-1].id.repeat + 1, faces, *tested[0].shape[1:]))
    for fold, own in zip(folds, tested, strict=True):
        joined[fold.id.repeat, fold.test] = own
    return joined


def subgroups_of(faces: pd.DataFrame) -> pd.DataFrame:
    """Return each face's level in every subgroup column that divides these faces."""
    columns = faces.columns[faces.columns.str.startswith(SUBGROUP)]
    found = {column.removeprefix(SUBGROUP): levels(faces[column]) for column in columns}
    return pd.DataFrame({k: own for k, own in found.items() if own.nunique() > 1}, faces.index)


class Trait:
    """One trait's ratings. Its methods take predictions as (repeats, faces)."""

    def __init__(
        self,
        ratings: Floats,
        groups: Groups,
        folds: Sequence[Fold],
        chance_gaps: Callable[[Floats], Floats] = np.zeros_like,
    ) -> None:
        """`chance_gaps` gives the part of the rated faces' predictions that earns no credit."""
        self._ratings, self._rated, self._folds = ratings, ~np.isnan(ratings), folds
        self._person, counts = resample_people(pd.Series(groups[self._rated]))
        self._weights, self.people = counts[:, self._person], counts.shape[1]
        self._chance_gaps = chance_gaps

    def r2(self, predictions: Floats) -> Floats:
        """Return the repeats' mean R² on the sample and on each resample of people."""
        truth = self._ratings[self._rated]
        credited = np.array([self._fair(own) for own in predictions])
        errors = np.sqrt(np.square(credited - truth).mean(0))
        with np.errstate(invalid="ignore", divide="ignore"):
            return r2(truth, truth + errors, self._weights)

    def score(self, predictions: Floats, name: str = "") -> Row:
        truth, own = np.tile(self._ratings[self._rated], len(predictions)), np.s_[:, self._rated]
        spread = spread_in_folds(truth, predictions[own].ravel(), self._fold_of[own].ravel())
        return _named(of_r2(self.r2(predictions), self.people, spread), name)

    def regions(self, predictions: Mapping[Shown, Floats]) -> Iterator[Row]:
        whole = self.r2(predictions[REGIONS])
        measured = [region for region in REGIONS if ALONE[region] in predictions]
        for region in measured:
            alone = predictions[ALONE[region]]
            row = self.score(alone) | self._above_zero(self.r2(alone))
            yield {"kind": "region_alone", "name": region, **row}
        for region in measured:
            rest = self.r2(predictions[HIDDEN[region]])
            # One model can be worse than another even if neither predicts anything.
            row = _named(difference(whole, rest, self.people)) | self._above_zero(
                whole - rest, whole
            )
            yield {"kind": "region_hidden", "name": region, **row}

    def together(self, values: Floats, model: Floats) -> Row:
        """Score a ridge regression on these columns, and what the model's predictions add to it."""
        columns = pd.DataFrame(values, dtype=float)
        design = ((columns - columns.mean()) / columns.std().where(columns.nunique() > 1)).fillna(0)
        repeat, image = np.nonzero(np.broadcast_to(self._rated, model.shape))
        rows = pd.DataFrame(
            {"repeat": repeat, "image": image, "position": np.tile(self._person, len(model))}
            | {"fold": self._fold_of[repeat, image]}
            | {"rating": self._ratings[image], "prediction": model[repeat, image]}
        )
        alone, both = np.full((2, *model.shape), np.nan)
        alone[repeat, image] = from_column(rows, design)
        both[repeat, image] = from_column(rows, design, with_model=True)
        added = difference(self.r2(both), self.r2(alone), self.people)
        return self.score(alone) | _named(added, "added")

    def correlates(
        self, kinds: Mapping[str, Numbers], predictions: Floats, subgroups: pd.DataFrame
    ) -> Iterator[Row]:
        """Correlate each number with the ratings and the predictions, and score it on its own."""
        tests = HALVES * sum(len(numbers.names) for numbers in kinds.values())
        for kind, numbers in kinds.items():
            values = numbers.values
            lines = by_repeat(self._folds, [self._straight_lines(f, values) for f in self._folds])
            rated, predicted = (
                correlations(values[self._rated], self._fair(other), self._person, LEVEL / tests)
                for other in (self._ratings, predictions.mean(0))
            )
            within = self._within(values, subgroups, LEVEL / tests) if subgroups.size else None
            for at, name in enumerate(numbers.names):
                row = {"kind": kind, "name": name, **_named(rated[at, :3])}
                row |= _verdict(rated[at, 3] * tests) | _named(predicted[at, :3], "predictions")
                row |= self.score(lines[..., at], "r2")
                if within is not None:
                    row |= _named(within[at, :3], "within")
                    row["within_clear"] = _verdict(within[at, 3] * tests)["clear"]
                yield row

    def _fair(self, values: Floats) -> Floats:
        """Return the rated faces' values, less the chance gaps between panels of raters."""
        return values[self._rated] - self._chance_gaps(values[self._rated])

    @cached_property
    def _fold_of(self) -> Rows:
        """(repeats, faces): the position of the fold that tests each face."""
        tests = [np.full(len(fold.test), at) for at, fold in enumerate(self._folds)]
        return by_repeat(self._folds, tests).astype(int)

    def _within(self, values: Floats, subgroups: pd.DataFrame, level: float) -> Floats:
        """Correlate what the subgroups leave of each column and of the ratings (a partial r)."""
        design = pd.get_dummies(subgroups, dtype=float).to_numpy()[self._rated]
        found, ratings = np.full((values.shape[1], 4), np.nan), self._fair(self._ratings)
        for at, column in enumerate(values[self._rated].T):
            if (known := ~np.isnan(column)).any():
                pair = np.c_[column, ratings][known]
                weights, _, rank, _ = np.linalg.lstsq(design[known], pair)
                left = pair - design[known] @ weights
                # Where the subgroups account for all of a number, only rounding errors are left.
                if (left.var(0) > LEAST_VARIANCE * np.square(pair).mean(0)).all():
                    person = self._person[known]
                    (found[at],) = correlations(left[:, :1], left[:, 1], person, level, rank - 1)
        return found

    def _straight_lines(self, fold: Fold, values: Floats) -> Floats:
        """Predict the fold's test faces from each column alone."""
        training = fold.training[self._rated[fold.training]]
        centred = (pd.DataFrame(values) - pd.DataFrame(values[training]).mean()).fillna(0)
        known, ratings = centred.to_numpy(float)[training], self._ratings[training]
        squares = np.square(known).sum(0)
        slopes = ratings @ known / np.where(np.ptp(known, 0) > 0, squares, np.inf)
        return np.asarray(ratings.mean() + centred.to_numpy(float)[fold.test] * slopes)

    def _above_zero(self, *scores: Floats) -> Row:
        """Test whether all these scores are above 0."""
        if np.isnan(scores[0][0]) or self.people < FEWEST_PEOPLE:
            return _verdict(np.nan)
        # The test is of no skill, so it takes the widening that such a model needs.
        t = min(
            one[0] / (widening(0, self.people) * np.nanstd(one[1:]) or np.inf) for one in scores
        )
        return _verdict(stdtr(self.people - 1, -t) * HALVES * (len(ALONE) + len(HIDDEN)))


def correlations(
    columns: Floats, other: Floats, person: Rows, level: float, controls: int = 0
) -> Floats:
    """(columns, 4): each column's r with `other`, the ends of its interval, and p.

    The standard error of Fisher's z comes from leaving out each person in turn. Resampling could
    not reach the small levels that many tests call for. Each of the `controls` that was partialled
    out costs a degree of freedom.
    """
    known = ~np.isnan(columns)
    table = pd.DataFrame(np.c_[columns, other], dtype=float)
    scaled = ((table - table.mean()) / table.std().where(table.nunique() > 1)).fillna(0).to_numpy()
    x, y = scaled[:, :-1], scaled[:, -1:] * known
    own = np.zeros((person.max() + 1, 6, known.shape[1]))
    np.add.at(own, person, np.stack([known, x, y, x * x, y * y, x * y], 1))
    sums = own.sum(0) - np.concatenate([np.zeros_like(own[:1]), own])  # the first row has everyone
    present = own[:, 0] > 0
    people = np.where(present.sum(0) - controls < FEWEST_PEOPLE, np.nan, present.sum(0))
    freedom = people - 1 - controls
    with np.errstate(invalid="ignore", divide="ignore"):
        x, y, xx, yy, xy = (sums[:, 1:] / sums[:, :1]).swapaxes(0, 1)
        product = (xx - x * x) * (yy - y * y)
        r = (xy - x * y) / np.sqrt(np.where(product > LEAST_VARIANCE, product, np.nan))
        z = np.arctanh(r.clip(-1 + 1e-12, 1 - 1e-12))
        gaps = (z[1:] - (z[1:] * present).sum(0) / people) * present
        error = np.sqrt(np.square(gaps).sum(0) * (people - 1) / people)
        error = np.maximum(error, _error_if_unrelated(own)) * np.sqrt((people - 1) / freedom)
    margin = -stdtrit(freedom, level / 2) * error
    p = 2 * stdtr(freedom, -np.abs(z[0]) / error)
    return np.column_stack([r[0], np.tanh(z[0] - margin), np.tanh(z[0] + margin), p])


def _error_if_unrelated(sums: Floats) -> Floats:
    """The standard error of z for unrelated numbers, given how alike each person's photos are.

    On a skewed measure, a few people decide the jackknife's error, which is then often too small.
    """
    faces, x, y, xx, yy, _ = sums.swapaxes(0, 1)
    total, pairs = faces.sum(0), (faces * (faces - 1)).sum(0).clip(1)
    alike = (y * y - yy).sum(0) / pairs / (yy.sum(0) / total)
    design_effect = 1 + alike * (x * x - xx).sum(0) / xx.sum(0)
    return np.asarray(np.sqrt(design_effect.clip(1) / (total - 3)))


def _named(values: Any, name: str = "") -> Row:
    keys = (name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high")
    return dict(zip(keys, map(float, values), strict=True))


def _verdict(p: float) -> Row:
    return {"p_adjusted": float(np.minimum(p, 1)), "clear": bool(p < LEVEL)}
