"""No metric may reward or punish predictions for telling folds apart."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from benchmarks import coverage
from benchmarks.chance import TIED, World, scored, summary
from raytraits.statistics.comparisons import UNCLEAR, compare
from raytraits.statistics.folds import outer_folds
from raytraits.statistics.paper_scores import accuracy_by_fold
from raytraits.statistics.scores import score
from tests.statistics.test_scores import stacked, table, value

CLASSIFIER = {"task": "classification"}
FLOOR = {"model": "floor", "regime": "floor"}


def related(count, seed=0):
    """Ratings and predictions that correlate by 0.6."""
    ratings, noise = np.random.default_rng(seed).normal(size=(2, count))
    return 4 + ratings, 4 + 0.6 * ratings + 0.8 * noise


@pytest.mark.parametrize(
    ("world", "runs"), [(World("classification", tied=True), 20), (World("regression"), 120)]
)
def test_ridge_on_random_ratings_is_at_chance(world, runs):
    found = summary(scored(world, runs))
    assert (found.covered >= 0.85).all()
    ranking = found.drop(index="accuracy", errors="ignore")
    assert list(ranking.value) == pytest.approx(list(ranking.truth), abs=0.06)


def test_stored_predictions_of_folds_with_different_thresholds_are_at_chance():
    fold = np.arange(200) % 5
    upper = np.random.default_rng(0).permutation(TIED) > np.where(fold < 2, 4, 5)
    scores = score(table(upper * 1.0, np.where(fold < 2, 0.51, 0.1), fold=fold, **CLASSIFIER))
    assert [value(scores, "auc"), value(scores, "balanced_accuracy")] == pytest.approx([0.5, 0.5])


def test_a_folds_intercept_changes_neither_correlation_nor_spread():
    (ratings, guesses), fold = related(100), np.arange(100) % 5
    plain, shifted = (score(table(ratings, guesses + by * fold, fold=fold), 0) for by in (0, 1))
    for metric in ("pearson", "spread"):
        assert value(shifted, metric) == pytest.approx(value(plain, metric))
    collapsed = score(table(ratings, 4 + fold / 10, fold=fold), 0)
    assert np.isnan([value(collapsed, "pearson"), value(collapsed, "spearman")]).all()
    assert value(collapsed, "spread") == 0


@pytest.mark.parametrize("photos_each", [1, 3])
@pytest.mark.parametrize("people_per_fold", [2, 5, 1000])
def test_small_folds_do_not_bias_real_skill(people_per_fold, photos_each):
    person = np.arange(5000).repeat(photos_each)
    ratings, guesses = (one[person] for one in related(5000))
    ratings = ratings + np.random.default_rng(1).normal(0, 0.5, len(person))
    for rated, guessed, task, metrics in [
        (ratings, guesses, {}, ["pearson", "spearman", "spread"]),
        ((ratings > 4) * 1.0, guesses / 8, CLASSIFIER, ["auc", "balanced_accuracy"]),
    ]:
        whole = table(rated, guessed, group=person, **task)
        expected, found = score(whole, 0), score(whole.assign(fold=person // people_per_fold), 0)
        for metric in metrics:
            assert value(found, metric) == pytest.approx(value(expected, metric), abs=0.04)


def test_auc_counts_the_pairs_of_different_people_in_a_fold():
    rng, person = np.random.default_rng(0), np.arange(60) // 3
    upper, guesses, fold = rng.integers(0, 2, 60), rng.integers(0, 5, 60) / 5, person % 4
    wins = [
        (np.sign((guesses[a] - guesses[b]) * (upper[a] - upper[b])) + 1) / 2
        for a, b in combinations(range(60), 2)
        if fold[a] == fold[b] and person[a] != person[b] and upper[a] != upper[b]
    ]
    rows = table(upper * 1.0, guesses, fold=fold, group=person, **CLASSIFIER)
    assert value(score(rows, 0), "auc") == pytest.approx(np.mean(wins))


@pytest.mark.parametrize("photos_each", [1, 3])
def test_folds_of_one_person_have_no_faces_to_compare(photos_each):
    (ratings, guesses), person = related(60), np.arange(60) // photos_each
    folds = {"fold": person, "group": person}
    classes = table((ratings > 4) * 1.0, guesses / 8, **folds, **CLASSIFIER)
    scores = score(stacked(table(ratings, guesses, **folds), classes))
    known = scores.dropna(subset=["value", "low", "high"], how="all")
    assert set(known.metric) == {"r2", "mae", "rmse", "euclidean", "accuracy"}


def test_a_fold_with_one_class_adds_nothing_to_the_auc():
    rows = table([0, 1, 1, 1.0], [0.6, 0.7, 0.1, 0.2], fold=[0, 0, 1, 1], **CLASSIFIER)
    assert value(score(rows), "auc") == 1
    assert np.isnan(value(score(rows.assign(rating=rows.fold * 1.0)), "auc"))


def test_an_interval_stays_within_what_the_metric_can_be():
    ratings, _ = related(20)
    scores = score(table((ratings > 4) * 1.0, ratings / 8 + 0.02, **CLASSIFIER))
    assert scores.high.max() == 1 and scores.low.min() < 1


def test_a_coin_does_not_beat_a_floor_that_each_test_face_tips_the_wrong_way():
    upper, fold = np.arange(100) % 2 * 1.0, np.arange(100)
    about = {"fold": fold, "threshold": 4} | CLASSIFIER
    floor = table(upper, (50 - upper) / 99, **about, **FLOOR)
    rows = stacked(floor, table(upper, fold // 2 % 2 * 1.0, **about))
    assert value(score(floor), "accuracy") == 0.5
    assert compare(rows)[["difference", "verdict"]].to_numpy().tolist() == [
        [pytest.approx(0), UNCLEAR]
    ]
    regressor = table(3 + 2 * upper, 4, fold=fold, threshold=4, **FLOOR)
    for one in (floor, regressor):
        assert accuracy_by_fold(one).accuracy.mean() == 0.5
    pd.testing.assert_series_equal(rows.prediction[:100], floor.prediction)


@pytest.mark.parametrize(("people", "signal"), [(30, 0), (100, 0), (100, 0.2), (400, 0.7)])
def test_the_interval_of_r2_covers_the_true_value_of_weak_and_good_models(people, signal):
    found = coverage.summary([coverage.study(people, signal, seed) for seed in range(80)])
    assert found.covered >= 0.9 and found["true value above"] <= 0.07


def test_the_interval_of_a_good_model_on_many_people_is_hardly_widened():
    ratings, noise = np.random.default_rng(0).normal(size=(2, 2000))
    row = score(table(ratings + 0.6 * noise, ratings), only=["r2"]).iloc[0]
    # The large-sample standard error of R² for normal data
    error = (4 * row.value * (1 - row.value) ** 2 / 2000) ** 0.5
    assert (row.high - row.low) / 2 == pytest.approx(1.96 * error, rel=0.12)


def test_no_two_seeds_share_a_fold_in_any_repeat():
    people = np.arange(100).astype(str)
    folds = [
        tuple(test)
        for seed in range(4)
        for repeat in range(3)
        for _, test in outer_folds(people, 5, seed, repeat)
    ]
    assert len(set(folds)) == 60
