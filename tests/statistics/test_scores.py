import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, pearsonr, spearmanr
from sklearn import metrics as reference
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from raytraits.results.answer import from_subgroups
from raytraits.results.csv_files import read_csv, write_csv
from raytraits.statistics import paper_scores
from raytraits.statistics.metrics import METRICS
from raytraits.statistics.panels import Panels
from raytraits.statistics.scores import score
from raytraits.statistics.subgroups import beyond_subgroups, by_subgroup

ONE_PANEL = Panels(pd.DataFrame(), {})
RNG = np.random.default_rng(0)
RATINGS = RNG.uniform(1, 7, 60)
GUESSES = (RATINGS + RNG.normal(0, 1, 60)).round()  # rounded, so that there are ties
REFERENCES = {
    "r2": reference.r2_score,
    "pearson": lambda truth, guess: pearsonr(truth, guess).statistic,
    "spearman": lambda truth, guess: spearmanr(truth, guess).statistic,
    "mae": reference.mean_absolute_error,
    "rmse": reference.root_mean_squared_error,
    "spread": lambda truth, guess: guess.std() / truth.std(),
    "accuracy": lambda truth, guess: reference.accuracy_score(truth, guess > 0.5),
    "balanced_accuracy": lambda truth, guess: reference.balanced_accuracy_score(truth, guess > 0.5),
    "auc": reference.roc_auc_score,
}


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in METRICS for name in METRICS[task]]
)
def test_metrics_match_the_reference_on_a_resample(task, name):
    truth, guess = (
        (RATINGS, GUESSES) if task == "regression" else ((RATINGS > 3) * 1.0, GUESSES / 9)
    )
    counts = np.random.default_rng(1).integers(0, 4, 60)
    expected = REFERENCES[name](truth.repeat(counts), guess.repeat(counts))
    assert METRICS[task][name](truth, guess, counts[None]) == pytest.approx([expected])


def table(ratings=RATINGS, guesses=GUESSES, **columns):
    arm = {"model": "cnn", "task": "regression", "regime": "baseline", "repeat": 0, "fold": 0}
    people = np.arange(len(ratings))
    faces = {"image": people, "group": people, "rating": ratings, "prediction": guesses}
    return pd.DataFrame(arm | {"trait": "warmth"} | faces | columns)


def stacked(*tables):
    return pd.concat(tables, ignore_index=True)


def value(scores, metric, trait="warmth"):
    return scores.value[(scores.metric == metric) & (scores.trait == trait)].item()


def test_more_photos_of_the_same_people_do_not_narrow_the_interval():
    photos = stacked(*(table(image=np.arange(60) + 60 * number) for number in range(5)))
    pd.testing.assert_frame_equal(score(photos), score(table()))
    row = score(table()).iloc[0]
    assert row.low < row.value < row.high


def test_repeats_are_scored_apart_and_averaged():
    both = score(stacked(table(), table(guesses=RATINGS + 5, repeat=1)))
    assert value(both, "pearson") == pytest.approx((pearsonr(RATINGS, GUESSES).statistic + 1) / 2)


def test_unrated_faces_are_left_out():
    ratings = np.where(np.arange(60) < 40, RATINGS, np.nan)
    expected = reference.r2_score(RATINGS[:40], GUESSES[:40])
    assert value(score(table(ratings)), "r2") == pytest.approx(expected)


def test_a_model_that_has_collapsed_has_no_correlation_and_no_spread():
    scores = score(table(guesses=3.3))
    assert np.isnan([value(scores, "pearson"), value(scores, "spearman")]).all()
    assert value(scores, "spread") == 0


def test_a_trait_that_varies_in_one_fold_only_has_no_correlation():
    ratings, fold = np.r_[5, [4.0] * 59], np.arange(60) % 5
    scores = score(table(ratings, np.where(fold == 0, 4, 4 + GUESSES / 100), fold=fold))
    assert scores[scores.metric == "pearson"][["value", "low", "high"]].isna().all(axis=None)


def test_a_score_that_resampling_cannot_move_has_no_interval():
    classes = (RATINGS > 4) * 1.0
    for rows in (table(guesses=RATINGS), table(classes, classes, task="classification")):
        headline = score(rows).iloc[0]
        assert headline.value == 1 and np.isnan([headline.low, headline.high]).all()


def test_distance_is_per_trait_and_over_the_vector_of_fully_rated_faces():
    rows = stacked(table([1, 1, 1], [4, 2, 7]), table([1, 1, np.nan], [5, 1, 1], trait="cold"))
    distances = paper_scores.distance_by_fold(rows)[["trait", "faces", "distance"]]
    assert distances.to_numpy().tolist() == [["warmth", 3, 10 / 3], ["cold", 2, 2], ["all", 2, 3]]
    assert value(score(rows), "euclidean", "all") == 3


def test_accuracy_is_by_fold_and_a_regressor_is_cut_at_the_threshold():
    folds = {"fold": [0, 0, 1, 1], "threshold": [3, 3, 5, 5]}
    rows = stacked(
        table([2, 4, 4, 6], [3.5, 3.5, 4.5, 5.5], **folds),
        table([0, 1, 0, 1], [0.6, 0.4, 0.1, 0.4], task="classification", **folds),
    )
    assert list(paper_scores.accuracy_by_fold(rows).accuracy) == [0.5, 1, 0, 0.5]


def test_a_regressors_floor_is_cut_as_the_majority_class():
    skewed = table([1, 1, 7] * 2, 3, regime="floor", fold=[0, 0, 0, 1, 1, 1], threshold=1)
    assert list(paper_scores.accuracy_by_fold(skewed).accuracy) == [2 / 3] * 2


def test_bins_count_hits_within_half_a_point_and_empty_ones_stay_empty():
    bins = paper_scores.binning_accuracy(table([1, 1.49, 1.5, 7], [1.5, 2, 1.2, 6.4]))
    assert list(bins.faces) == [2, 1, *[0] * 9, 1]
    np.testing.assert_equal(bins.accuracy.to_numpy(), [0.5, 1, *[np.nan] * 9, 0])


def test_subgroups_get_error_offset_and_counts():
    rows = table([4.0] * 16, [5, 2, 5, 2, 5, 2, 5, 2, 5, 2, 4.5, 4.5, 4.5, 4.5, 4.5, 7])
    faces = pd.DataFrame({"subgroup:sex": [*"fF" * 5, *"mmmmm", ""], "subgroup:age": range(20, 36)})
    found = by_subgroup(rows, faces.astype(str)).set_index("value")
    assert found.loc[
        ["f", "m", "(not given)"], ["faces", "error", "offset"]
    ].to_numpy().tolist() == [
        [10, 1.5, -0.5],
        [5, 0.5, 0.5],
        [1, 3, 3],
    ]
    assert found.offset_low["f"] < -0.5 < found.offset_high["f"]
    assert np.isnan(found.offset_low["(not given)"])
    assert found.faces["20 to 23"] == 4


def test_r2_and_pearson_within_a_subgroup_ignore_the_gap_between_subgroups():
    gap = np.arange(60) % 2 * 10
    faces = pd.DataFrame({"subgroup:smile": ["no", "yes"] * 28 + ["rare", "yes"] * 2})
    found = by_subgroup(table(RATINGS + gap, GUESSES + gap), faces).set_index("value")
    assert found.r2["yes"] == pytest.approx(reference.r2_score(RATINGS[1::2], GUESSES[1::2]))
    assert found.pearson["yes"] == pytest.approx(pearsonr(RATINGS[1::2], GUESSES[1::2]).statistic)
    assert found.r2_low["yes"] < found.r2["yes"] < found.r2_high["yes"]
    assert found.loc["rare", ["r2", "pearson"]].isna().all()


def test_a_subgroup_column_alone_is_scored_out_of_fold():
    folds, kind = np.arange(60) % 5, (GUESSES > 3) * 1 + (GUESSES > 5)
    faces = pd.DataFrame({"subgroup:kind": kind, "subgroup:age": 20 + 5 * RATINGS}).astype(str)
    faces["subgroup:fold"] = folds.astype(str)  # in training, it never has the test faces' value
    rows = stacked(table(guesses=4, model="floor", regime="floor", fold=folds), table(fold=folds))
    found = beyond_subgroups(rows, faces, ONE_PANEL).set_index("subgroup")
    split = PredefinedSplit(folds)
    guessed = cross_val_predict(LinearRegression(), np.eye(3)[kind], RATINGS, cv=split)
    assert found.alone["kind"] == pytest.approx(reference.r2_score(RATINGS, guessed), abs=0.005)
    assert found.alone["age"] == pytest.approx(1) and found.alone["fold"] < 0


def gains_of(ratings, guesses, column, task="regression"):
    folds = np.arange(len(ratings)) % 5
    means = [ratings[folds != fold].mean() for fold in folds]
    floor = table(ratings, means, model="floor", regime="floor", fold=folds, task=task)
    rows = stacked(
        floor, table(ratings, means if guesses is None else guesses, fold=folds, task=task)
    )
    return beyond_subgroups(rows, pd.DataFrame({"subgroup:c": column.astype(str)}), ONE_PANEL)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_column_accounts_only_for_the_score_that_it_shares_with_the_model(task):
    rng = np.random.default_rng(0)
    column, seen = np.arange(400) % 2, np.repeat(rng.normal(0, 0.6, 200), 2)
    told = 1.3 * (column - 0.5)
    ratings, guesses = told + seen + rng.normal(0, 0.45, 400), [seen, seen + told]
    if task == "classification":
        ratings, guesses = (ratings > 0) * 1.0, [norm.cdf(seen / 0.8), norm.cdf(guesses[1] / 0.45)]
    unrelated, related = (gains_of(ratings, one, column, task) for one in guesses)
    assert unrelated.added[0] > 0.03 and not list(from_subgroups(unrelated, task))
    assert unrelated.added[0] == pytest.approx(unrelated.both[0] - unrelated.alone[0])
    assert "knowing only c" in next(from_subgroups(related, task))
    if task == "regression":
        assert unrelated.added[0] == pytest.approx(unrelated.score[0], abs=0.03)
        assert related.overlap[0] == pytest.approx(related.alone[0], abs=0.02)


def test_a_column_of_noise_scores_the_floor_and_a_model_without_skill_adds_nothing():
    rng, lost, added = np.random.default_rng(0), [], []
    same_fold = np.equal.outer(*[np.arange(60) % 5] * 2)
    for _ in range(15):
        ratings, column, measures = (
            rng.normal(size=60),
            rng.integers(12, size=60),
            rng.normal(size=(60, 30)),
        )
        flat = gains_of(ratings, None, column)
        assert flat.added[0] == 0
        lost.append(flat.alone[0] - flat.score[0])
        trained = (measures @ measures.T * ~same_fold) @ ratings / 100  # on the other folds
        added.append(gains_of(ratings, trained, column).added[0])
    assert abs(np.mean(lost)) < 0.04 and abs(np.mean(added)) < 0.02


def test_names_stay_text_in_a_spreadsheet_and_read_back_whole(tmp_path):
    written = pd.DataFrame(
        {"=name": ["=1+1", "'x", "é", "007", "NA", ""], "n": [-1 / 3, *[np.nan] * 5]}
    )
    write_csv(written, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8-sig").startswith("'=name,n\n'=1+1,-0.33")
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv", ".*name"), written, check_exact=True)
