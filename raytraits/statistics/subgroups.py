"""Computes each arm's error and mean offset in every subgroup that the user's tables name."""

import numpy as np
import pandas as pd

from raytraits.data.ratings.entries import SUBGROUP
from raytraits.data.text import as_number, loose_id
from raytraits.statistics.metrics import mean
from raytraits.statistics.scores import ARM, resample_people, with_interval

MOST_VALUES = 12
NOT_GIVEN = "(not given)"
FEWEST_PEOPLE = 5  # for an interval; resampling fewer gives one that is far too narrow
COLUMNS = [
    *(*ARM, "subgroup", "value", "trait", "faces", "people"),
    *("error", "offset", "offset_low", "offset_high"),
]


def by_subgroup(predictions: pd.DataFrame, faces: pd.DataFrame) -> pd.DataFrame:
    """`faces` is the target's table, indexed by image. The offset is prediction minus rating."""
    rated = predictions.dropna(subset="rating")
    person, counts = resample_people(rated.group)
    rated = rated.assign(position=person, offset=rated.prediction - rated.rating)
    rows = []
    for column in faces.columns[faces.columns.str.startswith(SUBGROUP)]:
        if (faces[column] == "").all():  # a column of a pretraining set
            continue
        named = rated.assign(value=rated.image.map(levels(faces[column])))
        named = named.sort_values("value", kind="stable")
        for (*arm, value, trait), part in named.groupby([*ARM, "value", "trait"], sort=False):
            people = part.group.nunique()
            weights = counts[: None if people >= FEWEST_PEOPLE else 1, part.position.to_numpy()]
            with np.errstate(invalid="ignore"):
                offset = with_interval(mean(part.offset.to_numpy(), weights))
            about = column.removeprefix(SUBGROUP), value, trait, part.image.nunique(), people
            rows.append((*arm, *about, part.offset.abs().mean(), *offset))
    return pd.DataFrame(rows, columns=COLUMNS)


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
