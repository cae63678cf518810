import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from raytraits import RaytraitsError
from raytraits.data.identity import group_names
from raytraits.engine.cells import plan_cell, plan_folds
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


def test_a_threshold_that_leaves_one_class_is_refused():
    people = [str(number) for number in range(40)]
    study = plain_study(threshold="midpoint", tasks=["classification"])
    with pytest.raises(RaytraitsError, match=r"one class of 'red'.*threshold: median"):
        plan_folds(study, group_names(people, []), ratings_for(people) / 7 + 1)
