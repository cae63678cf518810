"""Finds rows of means, deviations or totals, which would count as a rater or as a face."""

import re
from collections.abc import Callable

import pandas as pd

from raytraits.data.ratings.exports import written_by_a_tool
from raytraits.data.ratings.table import Table
from raytraits.data.text import as_number, fold
from raytraits.errors import RaytraitsError

SUMMARY = (
    r"((grand|overall) )?(mean|average|avg|median|std|st\.? ?dev|standard dev\w*|variance|overall)"
    r"s?( (rating|score)s?)?:?"
)
# These can also be a sex or a state, so they count only in rows whose ratings have fractions.
SHORT_SUMMARY = r"(m|sd|se|sem):?"
# These may also name a condition or a rater, so they count only in the last rows.
TOTAL = r"((grand )?total|sum|count)s?:?"
FEWEST_RATERS, MOST_SUMMARIES = 5, 3


def summary_rows(table: Table, image_column: str, is_photo: Callable[[str], bool]) -> pd.Series:
    """Mark the rows that have a summary's label in place of a photo's name."""
    names, label = table.texts(image_column), f"{SUMMARY}|{SHORT_SUMMARY}|{TOTAL}|min|max|n"
    return names.isin(
        [n for n in names.unique() if re.fullmatch(label, fold(n)) and not is_photo(n)]
    )


def refuse_summaries(table: Table, rated: list[int], skipped: list[int]) -> None:
    """Look for a summary's label in all columns but `rated`, the ratings, and `skipped`."""
    fractions = [_is_fraction(table.texts(column)) for column in rated]
    fractional = pd.concat(fractions, axis=1).any(axis=1)
    whole_scale = fractional.mean() <= 0.5
    others = sorted(set(range(len(table.header))) - {*rated, *skipped})
    suspects = table.cells[others]
    if written_by_a_tool(table.header):
        # In a row that the tool filled, 'Average' is the answer to some other question.
        suspects = suspects[(suspects != "").sum(axis=1) <= 2]
    for column in others:
        texts = table.texts(column)
        for text in suspects[column].unique():
            label = fold(text)
            short = whole_scale and re.fullmatch(SHORT_SUMMARY, label)
            short = short and fractional[texts == text].all()
            total = re.fullmatch(TOTAL, label) and not (texts.iloc[:-MOST_SUMMARIES] == text).any()
            if short or total or re.fullmatch(SUMMARY, label):
                _refuse(table, (texts == text).idxmax(), f"{text!r} marks a summary")
    count = int(fractional.sum())
    few_at_the_end = 0 < count <= MOST_SUMMARIES and fractional.iloc[-count:].all()
    if few_at_the_end and len(fractional) - count >= FEWEST_RATERS:
        _refuse(table, fractional.idxmax(), "fractions under whole ratings look like a summary")


def _is_fraction(texts: pd.Series) -> pd.Series:
    return texts.isin([text for text in texts.unique() if (as_number(text) or 0) % 1])


def _refuse(table: Table, row: object, finding: str) -> None:
    raise RaytraitsError(
        f"{table.place(row)}: {finding}, which would be averaged as one more rater. "
        "Remove that row, or skip it with where_not."
    )
