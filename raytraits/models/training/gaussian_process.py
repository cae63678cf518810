"""Kernel ridge regression that averages over its penalty, and over how much it borrows.

Each candidate is weighted by its marginal likelihood, which is steadier on a few dozen faces than
picking the best. Arrays have the axes (amounts borrowed, penalties, faces, traits).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from raytraits.models.fit import Rows

Floats = NDArray[np.float64]

PENALTIES = np.logspace(-2.5, 2.5, 16)
# The variances of a source's predictions, against 1 for the faces' own features.
BORROWED = (0.0, 0.3, 1.0, 3.0)
# Added to the kernel. Without an intercept, centred features give away a left-out face's rating.
INTERCEPT = 10.0
# A person's photos predict each other, so the likelihood can favour learning people by heart. If
# its favourites trail by this much in log likelihood on people who are left out, those decide.
MOST_BEHIND = 4.0
TINY = 1e-12


@dataclass(frozen=True)
class Problem:
    own: Floats  # the kernel (faces, faces), or the features if they are fewer than the faces
    people: Rows
    targets: Floats  # (faces, traits), centred
    attributes: Floats  # (faces, any number): all that a source predicts
    same_trait: Floats  # (faces, traits): its prediction of each trait, or else 0
    penalty_factor: float


@dataclass(frozen=True)
class Solution:
    duals: Floats  # (faces, traits): the weight of each face in the kernel
    attributes: Floats  # (attributes, traits)
    same_trait: Floats  # (traits,)


@dataclass(frozen=True)
class _Candidates:
    evidence: Floats  # the log of the marginal likelihood
    duals: Floats
    borrowed_duals: Floats  # times the variance of the attributes
    slope: Floats  # of the same trait
    errors: Floats  # of each face when its person is left out
    evidence_without: Floats  # each face's person


def solve(problem: Problem) -> Solution:
    stated, scaled = _candidates(problem)
    misses = np.square(stated.errors).sum(2, keepdims=True)
    shares = _shares(stated.evidence, misses, problem.people)
    duals, borrowed, slope = (
        (shares * part).sum((0, 1)) for part in (scaled.duals, scaled.borrowed_duals, scaled.slope)
    )
    return Solution(duals, problem.attributes.T @ borrowed, slope[0])


def leave_people_out(problem: Problem) -> Floats:
    """Predict each person from all the others, whose ratings alone give the likelihoods too."""
    stated, scaled = _candidates(problem)
    squares = np.square(stated.errors)
    misses = squares.sum(2, keepdims=True) - squares
    for faces in _by_size(problem.people):
        misses[:, :, faces] -= squares[:, :, faces].sum(3, keepdims=True) - squares[:, :, faces]
    shares = _shares(stated.evidence_without, misses, problem.people)
    return np.asarray(problem.targets - (shares * scaled.errors).sum((0, 1)))


def _shares(evidence: Floats, misses: Floats, people: Rows) -> Floats:
    shares: Floats = softmax(evidence, (0, 1))
    if (count := len(np.unique(people))) == len(people):
        return shares
    fit = -count / 2 * np.log(misses.clip(TINY))
    fooled = fit.max((0, 1)) - (shares * fit).sum((0, 1)) > MOST_BEHIND
    return np.where(fooled, softmax(fit, (0, 1)), shares)


def _candidates(problem: Problem) -> tuple[_Candidates, _Candidates]:
    """Solve with the stated penalties, and with those that the factor has multiplied."""
    found: dict[float, list[_Candidates]] = {1: [], problem.penalty_factor: []}
    for borrowed in BORROWED if problem.attributes.any() else (0.0,):
        basis, variances = _decompose(problem, borrowed)
        for factor, parts in found.items():
            parts.append(_solve_all(problem, borrowed, basis, variances, PENALTIES * factor))
    joined = {
        factor: _Candidates(
            *map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True))
        )
        for factor, parts in found.items()
    }
    return joined[1], joined[problem.penalty_factor]


def _decompose(problem: Problem, borrowed: float) -> tuple[Floats, Floats]:
    """Return the eigenvectors and eigenvalues of the faces' covariance."""
    constant = np.full((len(problem.own), 1), math.sqrt(INTERCEPT))
    more = np.hstack([constant, math.sqrt(borrowed) * problem.attributes])
    if problem.own.shape[1] < len(problem.own):
        basis, lengths, _ = np.linalg.svd(np.hstack([problem.own, more]), full_matrices=False)
        return basis, lengths**2
    variances, basis = np.linalg.eigh(problem.own + more @ more.T)
    return basis, variances.clip(0)


def _solve_all(
    problem: Problem, borrowed: float, basis: Floats, variances: Floats, penalties: Floats
) -> _Candidates:
    """One decomposition serves every penalty, every trait and each variance of the same trait."""
    targets, same, count = problem.targets, problem.same_trait, len(basis)
    each = penalties[:, None, None]
    kept = variances[:, None] / (variances[:, None] + each)
    own_duals, same_duals = (
        (v - np.tensordot(basis, kept * (basis.T @ v), (1, 1)).swapaxes(0, 1)) / each
        for v in (targets, same)
    )
    # The same trait is one more feature, which the Sherman-Morrison formula adds.
    prior = np.array(BORROWED if same.any() else [0.0])[:, None, None, None]
    growth = 1 + prior * _dot(same, same_duals)
    shrinkage, overlap = prior / growth, _dot(same, own_duals)
    slope = shrinkage * overlap
    duals, misfit = own_duals - slope * same_duals, _dot(targets, own_duals) - slope * overlap
    volume = count * np.log(each) - np.log1p(-kept).sum(1, keepdims=True) + np.log(growth)

    errors, without = np.empty_like(duals), np.empty_like(duals)
    for faces in _by_size(problem.people):
        rows, size = basis[faces], faces.shape[1]
        by_photo = [np.tensordot(kept[..., 0], rows * rows[:, [i]], (1, 2)) for i in range(size)]
        explained = np.stack(by_photo, -1)  # (penalties, people, photos, photos)
        block = (np.eye(size) - explained) / each[..., None]
        inverse, theirs, alike = np.linalg.inv(block), duals[:, :, faces], same_duals[:, faces]
        plain, by_same = inverse @ theirs, inverse @ alike
        rest = (1 - shrinkage[:, :, None] * _dot(alike, by_same)).clip(TINY)
        missed = plain + by_same * shrinkage[:, :, None] * _dot(alike, plain) / rest
        smaller = volume[:, :, None] + np.linalg.slogdet(block)[1][..., None, None] + np.log(rest)
        errors[:, :, faces] = missed
        left = misfit[:, :, None] - _dot(theirs, missed)
        without[:, :, faces] = _evidence(smaller, left, count - size)
    evidence = _evidence(volume, misfit, count)
    return _Candidates(evidence, duals, borrowed * duals, slope, errors, without)


def _by_size(people: Rows) -> list[Rows]:
    """Group the faces as (people, photos), for each number of photos that people have."""
    _, person, sizes = np.unique(people, return_inverse=True, return_counts=True)
    order = np.argsort(person, kind="stable")
    return [order[sizes[person[order]] == size].reshape(-1, size) for size in np.unique(sizes)]


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray((first * second).sum(-2, keepdims=True))


def _evidence(volume: Floats, misfit: Floats, faces: int) -> Floats:
    """`volume` is the log of the covariance's determinant. The ratings' unit drops out."""
    return np.asarray(-0.5 * (volume + (faces - 1) * np.log(misfit.clip(TINY))))
