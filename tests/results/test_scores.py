import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn import metrics as reference

from raytraits.results.folder import write_csv
from raytraits.results.metrics import METRICS
from raytraits.results.scores import score

RNG = np.random.default_rng(0)
RATINGS = RNG.uniform(1, 7, 60)
GUESSES = (RATINGS + RNG.normal(0, 1, 60)).round()  # rounded, so that there are ties
REFERENCES = {
    "r2": reference.r2_score,
    "pearson": lambda truth, guess: pearsonr(truth, guess).statistic,
    "mae": reference.mean_absolute_error,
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


def table(ratings=RATINGS, guesses=GUESSES):
    arm = {"model": "cnn", "task": "regression", "regime": "baseline", "trait": "warmth"}
    return pd.DataFrame(arm | {"group": np.arange(60), "rating": ratings, "prediction": guesses})


def test_more_photos_of_the_same_people_do_not_narrow_the_interval():
    pd.testing.assert_frame_equal(score(pd.concat([table()] * 5)), score(table()))
    row = score(table()).iloc[0]
    assert row.low < row.value < row.high


def test_unrated_faces_are_left_out():
    ratings = np.where(np.arange(60) < 40, RATINGS, np.nan)
    assert score(table(ratings)).value[0] == pytest.approx(
        reference.r2_score(RATINGS[:40], GUESSES[:40])
    )


def test_a_constant_prediction_has_no_correlation():
    assert score(table(guesses=3.3)).query("metric == 'pearson'").value.isna().all()


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(
        pd.DataFrame({"=name": ["=1+1", "@x", "é.jpg"], "value": [-1.5, 2, 3]}), tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text(
        "utf-8-sig"
    ) == "'=name,value\n'=1+1,-1.5\n'@x,2.0\né.jpg,3.0\n"
