"""The tests of cues: their power, their error rate, and what they do with gaps."""

import re

import numpy as np
import pandas as pd
import pytest

from raytraits.data.faces.regions import HIDDEN, VERSIONS
from raytraits.statistics.cues import Numbers, Trait, correlations, subgroups_of
from raytraits.statistics.folds import Fold, FoldId, outer_folds
from tests.results.test_explanation import answer


def folds_of(groups):
    splits = enumerate(outer_folds(groups, 5, 0))
    return [Fold(FoldId(0, number), *split, np.zeros(1)) for number, split in splits]


def of_people(rng, person, columns):
    """Numbers that are mostly the same in all photos of a person."""
    own = rng.normal(size=(len(person), columns))
    return rng.normal(size=(person.max() + 1, columns))[person] + 0.4 * own


@pytest.mark.parametrize(("people", "photos"), [(20, 1), (30, 6), (100, 2)])
def test_noise_correlates_with_some_number_no_more_often_than_stated(people, photos):
    rng, person = np.random.default_rng(0), np.arange(people).repeat(photos)
    wrong = []
    for _ in range(200):
        columns = of_people(rng, person, 20)
        columns[:, :10] = np.exp(columns[:, :10])
        found = correlations(columns, of_people(rng, person, 1)[:, 0], person, 0.05 / 20)
        assert ((found[:, 3] < 0.05 / 20) == (found[:, 1] * found[:, 2] > 0)).all()
        wrong.append((found[:, 3] < 0.05 / 20).any())
    assert np.mean(wrong) <= 0.05


def test_the_correlation_is_pearsons_on_the_known_faces_and_a_constant_has_none():
    rng, person = np.random.default_rng(0), np.arange(40).repeat(2)
    columns, other = of_people(rng, person, 4), rng.normal(size=80)
    columns[:, 0] += other
    columns[::7, 0], columns[:, 1], columns[8:, 2] = np.nan, 0.1, np.nan
    found = correlations(columns, other, person, 0.05)
    assert found[0, 0] == pytest.approx(pd.Series(columns[:, 0]).corr(pd.Series(other)))
    assert 0 < found[0, 1] < found[0, 0] < found[0, 2] < 1
    assert np.isnan(found[1]).all() and np.isnan(found[2, 1:]).all()


def test_a_numbers_own_r2_is_out_of_fold_and_unrated_faces_do_not_count():
    rng, groups = np.random.default_rng(0), np.arange(60).astype(str)
    columns = rng.normal(size=(60, 30))
    ratings = 4 + columns[:, 0] + 0.5 * rng.normal(size=60)
    ratings[:5] = np.nan
    numbers = Numbers([*map(str, range(30))], columns)
    trait = Trait(ratings, groups, folds_of(groups))
    found = pd.DataFrame(trait.correlates({"a": numbers}, columns.T[1:2], pd.DataFrame()))
    assert list(found.name[found.clear]) == ["0"] and 0.6 < found.r2[0] < found.value[0] ** 2
    assert found.r2[1:].mean() < -0.02 and found.predictions[1] == pytest.approx(1)


def test_a_number_that_only_marks_a_subgroup_is_not_clear_within_the_subgroups():
    rng, groups, sex = np.random.default_rng(0), np.arange(120).astype(str), np.arange(120) % 2
    columns = rng.normal(size=(120, 3)) * [1, 1, 0] + 3 * sex[:, None]
    ratings = 2 * sex + 0.5 * columns[:, 0] + 0.4 * rng.normal(size=120)
    ratings[:3], columns[3:6] = np.nan, np.nan
    subgroups = subgroups_of(pd.DataFrame({"subgroup:sex": sex.astype(str), "subgroup:none": ""}))
    numbers = {"measure": Numbers(["cue", "marker", "sex itself"], columns)}
    trait = Trait(ratings, groups, folds_of(groups))
    found = pd.DataFrame(trait.correlates(numbers, columns.T[:1], subgroups))
    assert list(subgroups) == ["sex"] and found.clear.all()
    assert list(found.within_clear) == [True, False, False] and np.isnan(found.within[2])
    left = (
        pd.DataFrame(np.c_[ratings, columns][6:]).groupby(sex[6:]).transform(lambda x: x - x.mean())
    )
    assert list(found.within[:2]) == pytest.approx(list(left.corr()[0][1:3]))


def test_noise_is_clear_within_many_subgroups_no_more_often_than_stated():
    rng, groups = np.random.default_rng(0), np.arange(30).astype(str)
    subgroups = pd.DataFrame({"a": (np.arange(30) % 10).astype(str)})
    columns, trait = rng.normal(size=(30, 300)), Trait(rng.normal(size=30), groups, [])
    assert (trait._within(columns, subgroups, 0.05)[:, 3] < 0.05).mean() <= 0.05


def test_a_region_is_not_needed_by_a_model_that_predicts_nothing():
    rng, groups = np.random.default_rng(0), np.arange(200).astype(str)
    ratings = rng.normal(size=200)
    trait = Trait(ratings, groups, folds_of(groups))
    for whole, clear in ((0 * ratings, []), (0.9 * ratings, ["mouth"])):
        predictions = dict.fromkeys(VERSIONS, whole[None])
        predictions[HIDDEN["mouth"]] = 2 * rng.normal(size=(1, 200))
        predictions[HIDDEN["nose"]] = np.full((1, 200), np.nan)  # as if it had diverged
        lost = pd.DataFrame(trait.regions(predictions)).query("kind == 'region_hidden'")
        assert list(lost.name[lost.clear]) == clear
        assert list(lost.name[lost.value.isna()]) == ["nose"]


@pytest.mark.parametrize("people", [50, 300])
def test_a_model_adds_what_the_measures_lack_and_not_what_they_hold(people):
    groups, added = np.arange(people).astype(str), []
    for rng in map(np.random.default_rng, range(12)):
        columns, unmeasured, noise = (rng.normal(size=n) for n in ((people, 44), people, people))
        measured = columns[:, 0] * 0.35**0.5
        trait = Trait(
            measured + unmeasured * 0.35**0.5 + noise * 0.3**0.5, groups, folds_of(groups)
        )
        columns[:, 1:] = 0.8 * columns[:, :1] + 0.6 * columns[:, 1:]
        models = unmeasured * 0.35**0.5, columns.mean(1) * 0.7
        added.append([trait.together(columns, model[None])["added"] for model in models])
    assert list(np.mean(added, 0)) == pytest.approx([0.35, 0], abs=0.07)


def words_about(measure, ratings, column):
    groups = np.arange(len(ratings)).astype(str)
    numbers = {"measure": Numbers(["jaw width"], measure[:, None])}
    rows = Trait(ratings, groups, folds_of(groups)).correlates(
        numbers, measure[None], pd.DataFrame({"sex": column})
    )
    return answer([row | {"trait": "Trust"} for row in rows], subgroups=["sex"])


def test_a_correlation_that_reverses_within_subgroups_is_said_to():
    (own, noise), sex = np.random.default_rng(0).normal(size=(2, 120)), np.arange(120) % 2
    words = words_about(own + 3 * sex, 3 * sex - 0.6 * own + 0.8 * noise, sex.astype(str))
    assert re.search(
        r"with jaw width \(r = 0\.\d+\)\. .*opposite way with jaw width \(r = -0", words
    )
    words = words_about(own + 3 * sex, 3 * sex + noise, sex.astype(str))
    assert "clearly less with jaw width" in words and "opposite" not in words


def test_a_random_subgroup_column_is_not_blamed():
    blamed = []
    for rng in map(np.random.default_rng, range(60)):
        own, noise = rng.normal(size=(2, 60))
        words = words_about(own, 0.45 * own + noise, rng.integers(8, size=60).astype(str))
        blamed.append("subgroups" in words)
    assert np.mean(blamed) <= 0.02
