"""Splits the variance of single ratings among faces, raters and the rest.

A rating is the face's true mean, plus the rater's habit of rating high or low, plus their taste for
that face, plus error. The raters' parts come from Henderson's method 3, and give the noise in the
faces' means. What is left of the means' variance is the faces' own. On a complete design, this
equals the two-way ANOVA. Each estimate comes with its jackknife, which leaves out one pictured
person or one rater at a time. That needs no normal ratings, and no refitting.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr
from scipy.special import stdtrit

from raytraits.models.fit import Rows
from raytraits.statistics.folds import Floats
from raytraits.statistics.intervals import Estimate

FEWEST_UNITS = 5  # people and raters, for an interval
FEWEST_REPEATS = 10  # to tell taste from error, unless every rating was repeated
LEAST_OVERLAP = 0.1  # the share of the freedom within faces that raters' levels must leave


@dataclass(frozen=True)
class Components:
    """Each variance is the estimate, then its value without each person and without each rater."""

    face: Floats
    rater: Floats | None  # None if the raters' levels are part of `rest`
    rest: Floats  # of one rater's mean rating of one face
    error: Floats | None  # between a rater's repeated ratings of a face
    error_in_rest: float  # 1 if nobody saw a face twice, and 0.5 if everybody did
    noise: Floats  # what raters add to the variance of the faces' means
    noise_by_face: Floats  # without a jackknife; its mean is `noise`
    units: list[int]  # how many people, and raters, were left out in turn
    raters_per_face: float  # the harmonic mean
    faces_per_rater: float

    def share(self, part: Floats, others: Floats, chance: float) -> Estimate:
        """Return part / (part + others) and its 95% interval.

        The jackknife works on the log of the F ratio, which is near normal even if `part` is near
        0. `chance` is what chance adds to the mean square that `part` was estimated from.
        """
        odds = part / others
        centre, shift = max(odds[0], 0), chance / others[0] + max(0, -2 * odds.min())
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
    by_face = np.where(np.isnan(variances), np.nanmean(variances), variances) / counts
    noise, rest = (_pooled(by_face, n, [person]) for n in (counts**0, 1 / counts))
    face = _variance_within(means, np.zeros(len(means), int), [person]) - noise
    units, raters = [person.max() + 1], 1 / np.mean(1 / counts)
    return Components(face, None, rest, None, 1, noise, by_face, units, raters, 1)


def two_way(cells: pd.DataFrame) -> Components | None:
    """Estimate the components, or return None if too few raters saw several faces.

    `cells` has a row for each face and rater who saw it: the numbers image, person and rater, and
    the mean `rating`, the count `times` and the sum of `squares` of those ratings.
    """
    face, person, rater = (
        pd.factorize(cells[name], sort=True)[0] for name in ("image", "person", "rater")
    )
    units, rating, times = [person, rater], cells.rating.to_numpy(), cells.times.to_numpy(float)
    of_face, of_rater = np.bincount(face), np.bincount(rater)
    residual, freedom = _residuals(rating, face, rater)
    if freedom <= LEAST_OVERLAP * (len(cells) - len(of_face)):
        return None
    # What each cell adds to the degrees of freedom. This is exact for a complete design.
    spare = {"face": 1 - 1 / of_face[face], "rater": 1 - 1 / of_rater[rater]}
    scale = freedom / (spare["face"] * spare["rater"]).sum()
    lost = [_lost(residual, rater, person)[0], _lost(residual, face, rater)[0]]
    freed = [
        _sums(person, scale * spare["face"] * (spare["rater"] > 0)),
        _sums(rater, scale * spare["rater"] * (spare["face"] > 0)),
    ]
    rest = _without((residual**2).sum(), lost) / _without(freedom, freed)
    habits = _variance_within(rating, face, units) - rest
    repeated = (times > 1).sum() >= min(FEWEST_REPEATS, len(times))
    error = _pooled(cells.squares.to_numpy(), times - 1, units) if repeated else None

    counts = _sums(face, times)
    weight = times / counts[face]  # of each rater in a face's mean
    own, error_in_rest = _sums(face, weight**2), np.mean(1 / times)
    # Raters who saw every face shift all means alike, so habits count only as far as raters differ.
    differing = differences_of_raters(sparse.csr_array((weight, (face, rater))), np.ones(len(own)))
    differing *= len(own) / (len(own) - 1)
    by_face = rest[0] * own + max(habits[0], 0) * differing
    if error is not None:  # asking a rater again averages out some error, but none of their taste
        by_face += error[0] * (1 / counts - own * error_in_rest)
    of_means, thinning = _of_means(rating, weight, face, units)
    per_rater = rest * own.mean() + habits.clip(min=0) * differing.mean()
    noise = (per_rater + by_face.mean() - per_rater[0]) * thinning
    return Components(
        face=of_means - noise,
        rater=habits,
        rest=rest,
        error=error,
        error_in_rest=error_in_rest,
        noise=noise,
        noise_by_face=by_face.clip(min=0),
        units=[unit.max() + 1 for unit in units],
        raters_per_face=1 / np.mean(1 / of_face),
        faces_per_rater=of_rater.mean(),
    )


def differences_of_raters(weights: sparse.csr_array, sizes: Floats) -> Floats:
    """Return the squared distance of each row of raters' weights from the rows' weighted mean.

    Times the variance of the raters' habits, this is how far those habits shift that row's mean.
    """
    usual = sizes @ weights / sizes.sum()
    return np.asarray((weights**2).sum(1) - 2 * (weights @ usual) + usual @ usual).clip(min=0)


def _of_means(
    rating: Floats, weight: Floats, face: Rows, units: list[Rows]
) -> tuple[Floats, Floats]:
    """Return the variance of the faces' means, and the factor by which each unit's loss adds noise.

    A face that has one rater keeps its mean when that rater is left out.
    """
    means, own, (person, rater) = _sums(face, weight * rating), _sums(face, weight**2), units
    faces, person = len(means), person[np.unique(face, return_index=True)[1]]
    others = np.where(np.bincount(face)[face] > 1, 1 - weight, np.nan)
    moved = np.nan_to_num((means[face] - rating) * weight / others)
    grown = np.nan_to_num((own[face] - weight**2) / others**2 - own[face])
    gained = _sums(rater, moved * (2 * (means - means.mean())[face] + moved))
    gained -= _sums(rater, moved) ** 2 / faces
    variance = _variance_within(means, np.zeros(faces, int), [person])
    return (
        np.r_[variance, variance[0] + gained / (faces - 1)],
        np.r_[_pooled(own, own**0, [person]), own.mean() + _sums(rater, grown) / faces]
        / own.mean(),
    )


def _residuals(rating: Floats, face: Rows, rater: Rows) -> tuple[Floats, int]:
    """Fit face and rater effects. Return the residuals and their degrees of freedom."""
    # Each column is scaled to length 1, so that lsqr converges quickly.
    columns = [
        sparse.csr_array((np.bincount(own)[own] ** -0.5, (np.arange(len(own)), own)))
        for own in (face, rater)
    ]
    design = sparse.hstack(columns, format="csr")
    effects = lsqr(design, rating, atol=1e-12, btol=1e-12)[0]
    # Each set of faces that shares no rater with the rest has one effect that is unidentified.
    separate_sets = connected_components(design.T @ design, return_labels=False)
    return rating - design @ effects, len(rating) - design.shape[1] + separate_sets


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
    blocks = sparse.coo_array((deviations + 1j, (unit, group))).tocsr().tocoo()
    left = np.bincount(group)[blocks.col] - blocks.data.imag
    moved = blocks.data.real**2 / np.where(left > 0, left, np.inf)  # as the group's mean moves
    squares = _sums(unit, deviations**2) + _sums(blocks.row, moved)
    return squares, _sums(blocks.row, blocks.data.imag - (left == 0))


def _without(total: float, parts: list[Floats]) -> Floats:
    return total - np.concatenate([np.zeros(1), *parts])


def _sums(unit: Rows, values: Floats) -> Floats:
    return np.bincount(unit, values).astype(float)
