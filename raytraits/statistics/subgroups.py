"""Scores each arm within every subgroup, and against what the subgroups alone predict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from raytraits.data.ratings.entries import SUBGROUP
from raytraits.data.text import as_number, loose_id
from raytraits.statistics.column_fit import from_column
from raytraits.statistics.folds import Floats
from raytraits.statistics.intervals import (
    Estimate,
    difference,
    of_r2,
    of_score,
    resample_people,
    with_interval,
)
from raytraits.statistics.metrics import HEADLINE, METRICS, mean, r2
from raytraits.statistics.panels import Panels
from raytraits.statistics.scores import ARM, r2_and_pearson, spread_of, with_steady_floor
from raytraits.study.schema import FLOOR

MOST_VALUES = 12
NOT_GIVEN = "(not given)"
FEWEST_PEOPLE = 5  # for a score or an interval; resampling fewer gives one that is far too narrow
KEYS = [*ARM, "subgroup", "value", "trait"]
ERRORS = ["faces", "people", "error", "offset", "offset_low", "offset_high"]
SCORES = ["r2", "r2_low", "r2_high", "pearson", "pearson_low", "pearson_high"]
GAINS = ["alone", "alone_low", "alone_high", "score", "added", "added_low", "added_high"]
TOGETHER = ["both", "both_low", "both_high", "overlap", "overlap_share"]


def by_subgroup(predictions: pd.DataFrame, faces: pd.DataFrame) -> pd.DataFrame:
    """`faces` is the target's table, indexed by image. The offset is prediction minus rating."""
    rated = predictions.dropna(subset="rating")
    person, counts = resample_people(rated.group)
    rated = rated.assign(position=person, offset=rated.prediction - rated.rating)
    rows, scores = [], {}
    for name, values in _columns(faces):
        for value, own in rated.groupby(rated.image.map(levels(values))):
            enough = own.groupby("trait").group.transform("nunique") >= FEWEST_PEOPLE
            if enough.any():
                for row in r2_and_pearson(own[enough]).to_numpy().tolist():
                    scores[*row[:3], name, value, row[3]] = row[4:]
            for (*arm, trait), part in own.groupby([*ARM, "trait"], sort=False):
                people = part.group.nunique()
                weights = counts[: None if people >= FEWEST_PEOPLE else 1, part.position.to_numpy()]
                with np.errstate(invalid="ignore"):
                    offset = with_interval(mean(part.offset.to_numpy(), weights))
                key, error = (*arm, name, value, trait), part.offset.abs().mean()
                within = scores.get(key, [np.nan] * len(SCORES))
                rows.append((*key, part.image.nunique(), people, error, *offset, *within))
    return pd.DataFrame(rows, columns=[*KEYS, *ERRORS, *SCORES])


def beyond_subgroups(
    predictions: pd.DataFrame, faces: pd.DataFrame, panels: Panels
) -> pd.DataFrame:
    """Score each subgroup column `alone`, each arm, and `both` together, on the study's folds."""
    rated = predictions.dropna(subset="rating")
    person, counts = resample_people(rated.group)
    rated, rows = with_steady_floor(rated.assign(position=person)), []
    for (task, trait), own in rated.groupby(["task", "trait"], sort=False):
        metric, arms = HEADLINE[str(task)], dict(iter(own.groupby(["model", "regime"], sort=False)))
        floor = arms.pop((FLOOR, FLOOR))  # it has the folds even if no arm finished
        chance, people = _resampled(floor, counts), own.group.nunique()
        for name, values in _columns(faces):
            design = _design(values)
            column = panels.credited(floor.assign(regime="", prediction=from_column(floor, design)))
            alone = _steady(column, counts, chance)
            for (model, regime), raw in arms.items():
                joined = raw.assign(prediction=from_column(raw, design, with_model=True))
                arm, joined = panels.credited(raw), panels.credited(joined)
                both = _steady(joined, counts, chance)
                gains = *_estimate(column, alone), _resampled(arm, counts[:1])[0]
                together = *difference(both, alone, people), *_estimate(joined, both)
                scores = *gains, *together, *_overlap(arm, column, joined)
                rows.append((model, task, regime, name, trait, metric, *scores))
    return pd.DataFrame(rows, columns=[*ARM, "subgroup", "trait", "metric", *GAINS, *TOGETHER])


def _columns(faces: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    for column in faces.columns[faces.columns.str.startswith(SUBGROUP)]:
        if (faces[column] != "").any():  # or else it is a column of a pretraining set
            yield column.removeprefix(SUBGROUP), faces[column]


def _resampled(rows: pd.DataFrame, counts: Floats) -> Floats:
    """R² or accuracy. Every repeat has the same faces, so pooling them gives the repeats' mean."""
    task = rows.task.iloc[0]
    truth, weights = rows.rating.to_numpy(), counts[:, rows.position.to_numpy()]
    with np.errstate(invalid="ignore", divide="ignore"):
        return METRICS[task][HEADLINE[task]](truth, rows.prediction.to_numpy(), weights)


def _estimate(rows: pd.DataFrame, resampled: Floats) -> Estimate:
    if rows.task.iloc[0] == "regression":
        return of_r2(resampled, rows.group.nunique(), spread_of(rows))
    return of_score("accuracy", resampled, rows.group.nunique())


def _steady(rows: pd.DataFrame, counts: Floats, chance: Floats) -> Floats:
    """A fit that finds nothing guesses each fold's majority, so it gets the floor's correction."""
    score = _resampled(rows, counts)
    return chance if rows.task.iloc[0] == "classification" and score[0] < chance[0] else score


def _overlap(*fits: pd.DataFrame) -> tuple[float, float]:
    """Return the R² that the model and the column have in common, and its share of the model's.

    Classifiers get the R² of their probabilities, since unrelated accuracies do not add up.
    """
    model, column, both = (
        r2(fit.rating.to_numpy(), fit.prediction.to_numpy(), np.ones((1, len(fit))))[0]
        for fit in fits
    )
    overlap = np.min([model + column - both, model, column]).clip(min=0)
    return overlap, overlap / model if model > 0 else np.nan


def _design(values: pd.Series) -> pd.DataFrame:
    """Return a column for each level, and one for a slope if there are many numbers."""
    design = pd.get_dummies(levels(values), dtype=float)
    numbers = values[values != ""].map(as_number).astype(float)
    if numbers.notna().all() and numbers.nunique() > MOST_VALUES:
        design[0] = ((numbers - numbers.mean()) / numbers.std()).reindex(values.index).fillna(0)
    return design


def levels(values: pd.Series) -> pd.Series:
    """If there are many values, cut numbers into quartiles, or combine the rarest words."""
    known = values[values != ""]
    known = known.groupby(known.map(loose_id)).transform("first")  # one spelling for each
    if known.nunique() > MOST_VALUES:
        if (numbers := known.map(as_number)).notna().all():
            quarters = numbers.groupby((numbers.rank(method="min") - 1) * 4 // len(numbers))
            known = quarters.transform(lambda part: f"{part.min():g} to {part.max():g}")
        else:
            known = known.where(known.isin(known.value_counts().index[:MOST_VALUES]), "(others)")
    return known.reindex(values.index).fillna(NOT_GIVEN)
