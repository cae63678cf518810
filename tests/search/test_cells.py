from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from raytraits import RaytraitsError
from raytraits.data.faces.copies import group_names
from raytraits.models.families import RidgeShape
from raytraits.models.fit import Fit
from raytraits.models.readings import Measures
from raytraits.search.cells import plan_cell, plan_folds
from raytraits.store.fits import JobFactory
from tests.studies import plain_study


@st.composite
def face_sets(draw):
    people = draw(st.lists(st.integers(0, 30).map(str), min_size=8, max_size=60))
    photo = st.integers(0, len(people) - 1)
    return people, draw(st.lists(st.tuples(photo, photo), max_size=4))


def ratings_for(people, seed=0):
    return np.random.default_rng(seed).uniform(1, 7, (len(people), 2))


@given(face_sets(), st.integers(2, 6), st.integers(0, 99))
def test_no_person_or_copy_is_on_both_sides_of_any_split(faces, folds, seed):
    people, copies = faces
    groups, ratings = group_names(people, copies), ratings_for(people)
    assume(len(set(groups)) >= max(folds, 4))
    study, tested = plain_study(folds=folds, seed=seed), []
    for fold in plan_folds(study, groups, ratings):
        cell = plan_cell(study, study.arms[0], fold, groups, ratings, None)
        sides = [cell.inner_training.rows, cell.inner_validation.rows, fold.test]
        assert all(len(side) for side in sides)
        assert sorted(np.concatenate(sides)) == list(range(len(people)))
        assert sorted(cell.training.rows) == sorted(np.concatenate(sides[:2]))
        side_of = {row: number for number, side in enumerate(sides) for row in side}
        assert len({(people[row], side) for row, side in side_of.items()}) == len(set(people))
        assert all(side_of[first] == side_of[second] for first, second in copies)
        tested += list(fold.test)
    assert sorted(tested) == list(range(len(people)))


@given(face_sets(), st.randoms(use_true_random=False))
def test_folds_depend_on_neither_ratings_nor_row_order(faces, random):
    people, _ = faces
    assume(len(set(people)) >= 5)

    def tested_people(order, seed):
        folds = plan_folds(plain_study(), group_names(order, []), ratings_for(order, seed))
        return [{order[row] for row in fold.test} for fold in folds]

    assert tested_people(people, 0) == tested_people(random.sample(people, len(people)), 1)


def test_thresholds_are_the_training_folds_median_or_the_midpoint():
    people = [str(number) for number in range(40)]
    groups, ratings = group_names(people, []), ratings_for(people)
    for fold in plan_folds(plain_study(), groups, ratings):
        assert fold.thresholds.tolist() == np.median(ratings[fold.training], axis=0).tolist()
    assert plan_folds(plain_study(threshold="midpoint"), groups, ratings)[
        0
    ].thresholds.tolist() == [4, 4]


def tied_folds(values, counts, **changes):
    ratings = np.random.default_rng(0).permutation(np.repeat(values, counts))
    groups, ratings = np.arange(len(ratings)).astype(str), np.column_stack([ratings, ratings])
    study = plain_study(tasks=["classification"], **changes)
    return study, groups, ratings, plan_folds(study, groups, ratings)


@pytest.mark.parametrize(
    ("values", "counts", "threshold"),
    [
        ([3.0, 4, 5, 6], [20, 79, 81, 20], 4.5),  # the median is 4 in some folds and 5 in others
        ([3.0, 4, 5], [40, 50, 10], 3.5),
        ([3.0, 4, 5], [10, 50, 40], 4.5),
        ([1.0, 7, np.nan], [20, 80, 20], 4),  # nothing is above the median
        ([3, np.nextafter(4, 0), 4, np.nextafter(4, 7), 5], [35, 15, 20, 20, 10], 3.5),
    ],
)
def test_faces_tied_at_the_median_join_the_smaller_class(values, counts, threshold):
    for fold in tied_folds(values, counts)[-1]:
        assert fold.thresholds == pytest.approx([threshold] * 2)


@given(st.lists(st.integers(1, 7).map(float), min_size=10, max_size=40))
def test_no_threshold_splits_the_training_faces_more_evenly_and_no_test_face_moves_it(values):
    groups, ratings = np.arange(len(values)).astype(str), np.column_stack([values, values])
    for number, fold in enumerate(plan_folds(plain_study(), groups, ratings)):
        known = ratings[fold.training, 0]
        cuts = np.array([fold.thresholds[0], *range(1, 8)])
        unevenness = abs(2 * (known > cuts[:, None]).sum(1) - len(known))
        assert unevenness[0] == unevenness.min()
        changed = ratings.copy()
        changed[fold.test] = 7
        again = plan_folds(plain_study(), groups, changed)[number]
        assert again.thresholds.tolist() == fold.thresholds.tolist()


def test_rounding_does_not_lift_a_rating_above_the_midpoint():
    *_, ratings, folds = tied_folds([np.nextafter(4, 7), 5], [10, 10], threshold="midpoint")
    assert (folds[0].labels("classification", ratings) == (ratings == 5)).all()


def test_a_threshold_that_moves_faces_changes_the_key_of_a_fit():
    study, groups, ratings, folds = tied_folds([3.0, 4, 5], [40, 50, 10], models=["landmarks"])
    arm, jobs = study.arms[0], JobFactory({Measures(): np.arange(len(groups))}, "cpu", 1)

    def key(fold):
        training = plan_cell(study, arm, fold, groups, ratings, None).training
        fit = Fit(RidgeShape(Measures()), arm.task, study.traits, study.settings(arm), 0, training)
        return jobs.job(fit, None, keeps_model=True).key

    assert key(folds[0]) != key(replace(folds[0], thresholds=np.array([4.0, 4.0])))


def test_ratings_that_are_all_the_same_cannot_be_classified():
    with pytest.raises(RaytraitsError, match="all have the same rating"):
        tied_folds([4.0], [20])


def test_a_threshold_that_leaves_one_class_is_refused():
    people = [str(number) for number in range(40)]
    study = plain_study(threshold="midpoint", tasks=["classification"])
    with pytest.raises(RaytraitsError, match=r"one class of 'red'.*threshold: median"):
        plan_folds(study, group_names(people, []), ratings_for(people) / 7 + 1)
