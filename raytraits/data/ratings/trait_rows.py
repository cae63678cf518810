"""Selects the traits' rows by trait_column, and refuses a rating with a blank or misspelt trait."""

import re
from difflib import SequenceMatcher

import pandas as pd

from raytraits.data.ratings.table import Table
from raytraits.data.text import MISSING, loose_id, words
from raytraits.errors import RaytraitsError

# A typing error is similar to its trait, rare and not much longer. Another trait, such as
# 'unattractive', may be similar too, but has about as many rows.
MIN_SIMILARITY, MAX_SHARE, MAX_LENGTH_RATIO = 0.75, 0.2, 1.5


def rows_of_traits(table: Table, column: str, wanted: list[str], rated: list[int]) -> Table:
    """Keep the rows of the `wanted` traits. `rated` holds the positions of the rating columns."""
    others = ~table.holds(column, wanted)
    texts = table.texts(column)
    blank = others & texts.isin([text for text in texts.unique() if loose_id(text) in MISSING])
    for position in rated if blank.any() else ():
        if (ratings := table.only(blank).has_number(position)).any():
            row = ratings.index[ratings][0]
            raise RaytraitsError(
                f"{table.place(row)} has a rating, but {column!r} names no trait. Fill it "
                f"in, or skip such rows with where_not: {{{column!r}: [{texts[row]!r}]}}"
            )
    counts = texts[others & ~blank].value_counts(sort=False)
    for trait in wanted:
        for text in misspellings(trait, table.holds(column, [trait]).sum(), counts):
            raise RaytraitsError(
                f"{table.place((texts == text).idxmax())}: {text!r} looks like a misspelt "
                f"{trait!r}. Correct it or, if it is another trait, skip it with "
                f"where_not: {{{column!r}: [{text!r}]}}"
            )
    table = table.without(blank, f"{column!r} names no trait")
    return table.without(others & ~blank, f"{column!r} names another trait", column)


def misspellings(trait: str, rows: int, counts: pd.Series) -> list[str]:
    """Return the values in `counts` that look like typing errors for a trait with `rows` rows."""
    return [
        text
        for text in counts.index[counts <= MAX_SHARE * rows]
        if len(text) <= MAX_LENGTH_RATIO * len(trait)
        and SequenceMatcher(None, loose_id(text), loose_id(trait)).ratio() >= MIN_SIMILARITY
        and not _is_variant(text, trait)
    ]


def _is_variant(text: str, trait: str) -> bool:
    """Tell whether `text` adds a word, as in trust_retest, or has another number, as Q11 for Q1."""
    if words(text) == words(trait):
        return re.findall(r"\d+", text) != re.findall(r"\d+", trait)
    return set(words(text)) > set(words(trait))
