"""Checks the long table's ratings, turns reversed ones round, and leaves out unwanted raters."""

from dataclasses import replace

import numpy as np
import pandas as pd

from raytraits.data.ratings.entries import COUNT, LABEL, VARIANCE, is_label, place
from raytraits.data.ratings.numbers import Numbers
from raytraits.data.text import loose_id
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.study.dataset import Dataset


def checked(entries: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Give the matched entries their final values, in each trait's own units."""
    values = entries.value.to_numpy(copy=True)
    for trait in () if dataset.shown else dataset.traits:
        numbers, own = Numbers.of(dataset, trait), (entries.question == LABEL + trait).to_numpy()
        _require_numbers(entries[own & entries.found], numbers)
        backwards = (entries.turned == "yes").to_numpy() if dataset.reversed_where else False
        turned = own & (backwards ^ (trait in dataset.reversed))
        values[turned] = sum(numbers.scale or ()) - values[turned]
        if trait in dataset.norms:
            _require_norms(entries, trait, replace(numbers, are_ratings=False))
            values[entries.question == VARIANCE + trait] **= 2
    if (
        dataset.rater_column
        and (nobody := entries.rater.isna() & is_label(entries) & entries.found).any()
    ):
        row = place(entries[nobody].iloc[0])
        raise RaytraitsError(f"{row} has a rating, but {dataset.rater_column!r} names no rater.")
    return entries.assign(value=values)


def with_names(entries: pd.DataFrame, column: str) -> pd.DataFrame:
    """Drop the entries of rows that name no photo, which must then hold nothing."""
    nameless = entries[entries["name"] == ""]
    facts = nameless.text.notna() & ~nameless.question.str.startswith((LABEL, COUNT, VARIANCE))
    if len(filled := nameless[is_label(nameless) | facts]):
        first = filled.sort_values("row", kind="stable").iloc[0]
        content = "a rating" if first.question.startswith(LABEL) else "values"
        raise RaytraitsError(
            f"{place(first)} has {content}, but {column!r} is empty. Fill it in, or "
            f"skip such rows with where_not: {{{column!r}: ['']}}"
        )
    return entries[entries["name"] != ""]


def of_unwanted_raters(entries: pd.DataFrame, dataset: Dataset) -> pd.Series:
    known, raters = list(entries.rater.dropna().unique()), []
    for listed in dataset.leave_out_raters:
        if not (found := [rater for rater in known if loose_id(rater) == loose_id(listed)]):
            hint = nearest_hint(listed, known[:5000]) if known else "give rater_column"
            raise RaytraitsError(f"leave_out_raters: there is no rater {listed!r}; {hint}.")
        raters += found
    unwanted = entries.rater.isin(raters)
    if raters and not is_label(entries[~unwanted]).any():
        raise RaytraitsError("leave_out_raters leaves no rater.")
    return unwanted


def _require_numbers(entries: pd.DataFrame, numbers: Numbers) -> None:
    if problem := numbers.problem(entries.text):
        raise _refused(entries[entries.text == problem[0]], problem[1])


def _require_norms(entries: pd.DataFrame, trait: str, numbers: Numbers) -> None:
    sd, count = (entries[entries.question == prefix + trait] for prefix in (VARIANCE, COUNT))
    span = np.ptp(numbers.scale or (0, np.inf))
    for own, wrong, what in (
        (sd, (sd.value < 0) | (sd.value > span), "a standard deviation on this scale"),
        (count, (count.value < 1) | (count.value % 1 > 0), "a number of raters"),
    ):
        _require_numbers(own, replace(numbers, scale=None))
        if wrong.any():
            raise _refused(own[wrong], f"cannot be {what}. Check norms.")


def _refused(entries: pd.DataFrame, problem: str) -> RaytraitsError:
    one = entries.iloc[0]
    return RaytraitsError(f"{place(one)}, column {one['column']!r}: {one.text[:80]!r} {problem}")
