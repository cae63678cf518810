"""Splits the variance of single ratings among faces, raters and the rest.

The estimates are those of Henderson's method 3, which allows any incomplete design and equals the
two-way ANOVA on a complete one. Each comes with its jackknife, which leaves out one pictured
person or one rater at a time. That needs no normal ratings, and no refitting.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.special import stdtrit

from raytraits.data.ratings.noise import two_way_residuals
from raytraits.models.fit import Rows
from raytraits.statistics.folds import Floats

FEWEST_UNITS = 5  # people and raters, for an interval
FEWEST_REPEATS = 10  # to tell taste from error, unless every rating was repeated
LEAST_OVERLAP = 0.1  # the share of the freedom within faces that raters' levels must leave


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Components:
    """Each variance is the estimate, then its value without each person and without each rater."""

    face: Floats
    rater: Floats | None  # None if the raters' levels are part of `rest`
    rest: Floats  # of one rater's mean rating of one face
    error: Floats | None  # between a rater's repeated ratings of a face
    error_in_rest: float  # 1 if nobody saw a face twice, and 0.5 if everybody did
    units: list[int]  # how many people, and raters, were left out in turn
    raters_per_face: float  # the harmonic mean
    faces_per_rater: float
    rater_in_means: float  # the part of the rater variance that is noise in the faces' means

    def share(
        self, part: Floats, others: Floats, noise: float, value: float | None = None
    ) -> Estimate:
        """Return part / (part + others) and its 95% interval, which can be put around `value`.

        The jackknife works on the log of the F ratio, which is near normal even if `part` is near
        0. `noise` is what chance adds to the mean square that `part` was estimated from.
        """
        odds = part / others
        centre = max(odds[0], 0) if value is None else value / np.float64(1 - value)
        shift = noise / others[0] + max(0, -2 * odds.min())
        logs = np.split(np.log(odds[1:] + shift), np.cumsum(self.units)[:-1])
        variances = np.array([own.var() * (len(own) - 1) for own in logs])
        freedom = variances.sum() ** 2 / (variances**2 / (np.array(self.units) - 1)).sum()
        margin = stdtrit(freedom, 0.975) * np.sqrt(variances.sum())
        margin = margin if min(self.units) >= FEWEST_UNITS else np.nan
        ends = ((centre + shift) * np.exp([-margin, margin]) - shift).clip(min=0)
        return Estimate(*(1 - 1 / (1 + np.array([centre, *ends]))))


def one_way(means: Floats, counts: Floats, variances: Floats, person: Rows) -> Components:
    """Estimate the components from each face's mean, count and variance, with raters unknown."""
    person = pd.factorize(person)[0]
    variances = np.where(np.isnan(variances), np.nanmean(variances), variances)
    # Each face counts once, as it does in the ceiling.
    noise, rest = (_pooled(variances / counts, n, [person]) for n in (counts**0, 1 / counts))
    face = _variance_within(means, np.zeros(len(means), int), [person]) - noise
    return Components(face, None, rest, None, 1, [person.max() + 1], 1 / np.mean(1 / counts), 1, 0)


def two_way(cells: pd.DataFrame) -> Components | None:
    """Estimate the components, or return None if too few raters saw several faces.

    `cells` has a row for each face and rater who saw it: the numbers image, person and rater, and
    the mean `rating`, the count `times` and the sum of `squares` of those ratings.
    """
    face, person, rater = (pd.factorize(cells[name])[0] for name in ("image", "person", "rater"))
    units, rating, times = [person, rater], cells.rating.to_numpy(), cells.times.to_numpy(float)
    of_face, of_rater = np.bincount(face), np.bincount(rater)
    residuals, freedom = two_way_residuals(cells)
    if freedom <= LEAST_OVERLAP * (len(cells) - len(of_face)):
        return None
    residual = residuals.to_numpy()
    # What each cell adds to the degrees of freedom. This is exact for a complete design.
    spare = {"face": 1 - 1 / of_face[face], "rater": 1 - 1 / of_rater[rater]}
    scale = freedom / (spare["face"] * spare["rater"]).sum()
    lost = [_lost(residual, rater, person)[0], _lost(residual, face, rater)[0]]
    freed = [
        _sums(person, scale * spare["face"] * (spare["rater"] > 0)),
        _sums(rater, scale * spare["rater"] * (spare["face"] > 0)),
    ]
    rest = _without((residual**2).sum(), lost) / _without(freedom, freed)
    repeated = (times > 1).sum() >= min(FEWEST_REPEATS, len(times))
    weights, faces = np.bincount(rater, 1 / of_face[face]), len(of_face)
    shared = ((weights**2).sum() - (1 / of_face).sum()) / (faces * (faces - 1))
    return Components(
        face=_variance_within(rating, rater, units) - rest,
        rater=_variance_within(rating, face, units) - rest,
        rest=rest,
        error=_pooled(cells.squares.to_numpy(), times - 1, units) if repeated else None,
        error_in_rest=np.mean(1 / times),
        units=[unit.max() + 1 for unit in units],
        raters_per_face=1 / np.mean(1 / of_face),
        faces_per_rater=of_rater.mean(),
        rater_in_means=np.mean(1 / of_face) - shared,
    )


def _pooled(squares: Floats, freedom: Floats, units: list[Rows]) -> Floats:
    above, below = (
        _without(values.sum(), [_sums(unit, values) for unit in units])
        for values in (squares, freedom)
    )
    return above / below


def _variance_within(values: Floats, group: Rows, units: list[Rows]) -> Floats:
    sizes = np.bincount(group)
    deviations = values - (np.bincount(group, values) / sizes)[group]
    lost, freed = zip(*(_lost(deviations, group, unit) for unit in units), strict=True)
    squares = _without((deviations**2).sum(), list(lost))
    return squares / _without(len(values) - len(sizes), list(freed))


def _lost(deviations: Floats, group: Rows, unit: Rows) -> tuple[Floats, Floats]:
    """Return the sum of squares within groups, and the freedom, that go with each unit."""
    # As complex numbers, the sums and the counts are gathered in one pass.
    blocks = coo_array((deviations + 1j, (unit, group))).tocsr().tocoo()
    left = np.bincount(group)[blocks.col] - blocks.data.imag
    moved = blocks.data.real**2 / np.where(left > 0, left, np.inf)  # as the group's mean moves
    squares = _sums(unit, deviations**2) + _sums(blocks.row, moved)
    return squares, _sums(blocks.row, blocks.data.imag - (left == 0))


def _without(total: float, parts: list[Floats]) -> Floats:
    return total - np.concatenate([np.zeros(1), *parts])


def _sums(unit: Rows, values: Floats) -> Floats:
    return np.bincount(unit, values).astype(float)
