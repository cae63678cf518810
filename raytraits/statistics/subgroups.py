"""Scores each arm within every subgroup, and against what the subgroups alone predict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from raytraits.data.ratings.entries import SUBGROUP
from raytraits.data.text import as_number, loose_id
from raytraits.statistics.folds import Floats
from raytraits.statistics.metrics import HEADLINE, METRICS, RANGES, mean
from raytraits.statistics.scores import (
    ARM,
    r2_and_pearson,
    resample_people,
    widened,
    with_interval,
)
from raytraits.study.schema import FLOOR

MOST_VALUES = 12
NOT_GIVEN = "(not given)"
FEWEST_PEOPLE = 5  # for a score or an interval; resampling fewer gives one that is far too narrow
KEYS = [*ARM, "subgroup", "value", "trait"]
ERRORS = ["faces", "people", "error", "offset", "offset_low", "offset_high"]
SCORES = ["r2", "r2_low", "r2_high", "pearson", "pearson_low", "pearson_high"]
GAINS = ["alone", "alone_low", "alone_high", "score", "added", "added_low", "added_high"]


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


def beyond_subgroups(predictions: pd.DataFrame, faces: pd.DataFrame) -> pd.DataFrame:
    """Return what each subgroup column scores `alone`, each arm's `score`, and what that `added`.

    The column is fitted on the training faces of the study's own folds.
    """
    rated = predictions.dropna(subset="rating")
    person, counts = resample_people(rated.group)
    rows = []
    for (task, trait), own in rated.assign(position=person).groupby(["task", "trait"], sort=False):
        metric, arms = HEADLINE[str(task)], dict(iter(own.groupby(["model", "regime"], sort=False)))
        floor = arms.pop((FLOOR, FLOOR))  # it has the folds even if no arm finished
        scores = {arm: _resampled(part, counts) for arm, part in arms.items()}
        for name, values in _columns(faces):
            alone = _resampled(floor.assign(prediction=_from_column(floor, values)), counts)
            of_column = widened(with_interval(alone), RANGES[metric])
            for (model, regime), score in scores.items():
                added = widened(with_interval(score - alone))
                rows.append(
                    (model, task, regime, name, trait, metric, *of_column, score[0], *added)
                )
    return pd.DataFrame(rows, columns=[*ARM, "subgroup", "trait", "metric", *GAINS])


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


def _from_column(rows: pd.DataFrame, values: pd.Series) -> Floats:
    """Predict each fold from the others, by a mean for each level and a slope for many numbers."""
    design = pd.get_dummies(levels(values), dtype=float)
    numbers = values[values != ""].map(as_number).astype(float)
    if numbers.notna().all() and numbers.nunique() > MOST_VALUES:
        design[0] = numbers.reindex(values.index).fillna(numbers.mean())
    inputs, ratings = design.loc[rows.image].to_numpy(), rows.rating.to_numpy()
    repeats, folds, predicted = rows["repeat"].to_numpy(), rows.fold.to_numpy(), np.empty(len(rows))
    for repeat, fold in set(zip(repeats, folds, strict=True)):
        test, training = (
            (repeats == repeat) & (folds == fold),
            (repeats == repeat) & (folds != fold),
        )
        if not training.any():  # a trait that was rated in one fold only
            predicted[test] = rows.prediction.to_numpy()[test]
            continue
        centre, level = inputs[training].mean(0), ratings[training].mean()
        weights = np.linalg.lstsq(inputs[training] - centre, ratings[training] - level, 1e-10)[0]
        predicted[test] = level + (inputs[test] - centre) @ weights
    return predicted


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
