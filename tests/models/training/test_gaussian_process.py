from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from raytraits.models.training import gaussian_process as gp


@pytest.fixture(autouse=True)
def every_candidate(monkeypatch):
    """test_ridge.py tests the rule that leaves some out."""
    monkeypatch.setattr(gp, "MOST_BEHIND", np.inf)


def problem(width, people, borrows, factor=1.0):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(len(people), width)) / width**0.5
    attributes = rng.normal(size=(len(people), 3 if borrows else 0))
    same = np.c_[attributes[:, :1].sum(1), np.zeros(len(people))]
    targets = features @ rng.normal(size=(width, 2)) + same + rng.normal(0, 0.5, same.shape)
    own = features if width < len(people) else features @ features.T
    return gp.Problem(own, people, targets, attributes, same, factor), features @ features.T


def by_the_textbook(given, kernel, trait, known, asked):
    """Every model's prediction from a dense covariance, weighted by its marginal likelihood."""
    y, same = given.targets[known, trait], given.same_trait[:, trait]
    evidence, guesses = [], []
    for a, b, penalty in product(gp.BORROWED, gp.BORROWED, gp.PENALTIES):
        prior = kernel + gp.INTERCEPT + a * given.attributes @ given.attributes.T
        prior = prior + b * np.outer(same, same)
        signal, noise = prior[np.ix_(known, known)], penalty * np.eye(len(y))
        misfit = y @ np.linalg.solve(signal + noise, y)
        evidence.append(-(np.linalg.slogdet(signal + noise)[1] + (len(y) - 1) * np.log(misfit)) / 2)
        duals = np.linalg.solve(signal + given.penalty_factor * noise, y)
        guesses.append(prior[np.ix_(asked, known)] @ duals)
    return softmax(evidence) @ np.array(guesses)


CASES = pytest.mark.parametrize(
    ("width", "people", "borrows", "factor"),
    [
        (40, np.arange(12), False, 1),
        (40, np.arange(12), True, 2),
        (3, np.r_[5, 0, 0, 1, 5, 1, 1, 2, 3, 4, 7, 7], True, 1),
        (40, np.r_[5, 0, 0, 1, 5, 1, 1, 2, 3, 4, 7, 7], True, 0.5),
    ],
)


@CASES
def test_the_solution_is_the_textbooks(width, people, borrows, factor):
    given, kernel = problem(width, people, borrows, factor)
    found, everyone = gp.solve(given), np.arange(len(people))
    fitted = (kernel + gp.INTERCEPT) @ found.duals + given.attributes @ found.attributes
    fitted += given.same_trait * found.same_trait
    for trait in range(2):
        expected = by_the_textbook(given, kernel, trait, everyone, everyone)
        np.testing.assert_allclose(fitted[:, trait], expected, atol=1e-6)


@CASES
def test_leaving_out_equals_fitting_again_without_the_person(width, people, borrows, factor):
    given, kernel = problem(width, people, borrows, factor)
    found = gp.leave_people_out(given)
    for trait, person in product(range(2), (1, 2, 5)):
        known, asked = np.flatnonzero(people != person), np.flatnonzero(people == person)
        expected = by_the_textbook(given, kernel, trait, known, asked)
        np.testing.assert_allclose(found[asked, trait], expected, atol=1e-6)


def test_a_persons_own_ratings_cannot_move_their_prediction():
    given, _ = problem(40, np.arange(12) // 2, True)
    changed = replace(given, targets=given.targets + 3 * (given.people == 2)[:, None])
    before, after = map(gp.leave_people_out, (given, changed))
    np.testing.assert_allclose(before[4:6], after[4:6], atol=1e-8)
    assert np.abs(before - after).max() > 0.1
