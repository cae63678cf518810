"""Tells from a column's name and cells what it may hold."""

import re
from collections.abc import Collection

import pandas as pd

from raytraits.data import text
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.starter.draft import FEW
from raytraits.data.text import as_number, fold, says, traits_in, words

# Words that leave a trait's name what it is, as in Trust_mean or trust_slider.response.
FILLERS = (
    rf"{text.RATING}|m|avg|average|perceived|slider|key|task(answers)?"
    r"|q|raw|rated?|likert|scale|faces?"
)
CHANGES_A_QUESTION = r"not|confiden\w+|sure|certain\w*|yourself|why"
SHORTEST_SENTENCE = 3  # words


def plain_trait(name: str) -> str | None:
    """Return the trait that a column's name or a question plainly stands for."""
    if len(traits := traits_in(name)) != 1:
        return None
    others = [word for word in words(name) if not (traits_in(word) or says(word, FILLERS))]
    is_question = len(name.split()) >= SHORTEST_SENTENCE and says(
        name, "how|rate|indicate|extent|is|looks?"
    )
    return traits[0] if not others or (is_question and not says(name, CHANGES_A_QUESTION)) else None


def is_rating_name(name: str) -> bool:
    return bool(traits_in(name) or says(name, text.RATING)) and not says(name, text.NOT_A_RATING)


def rating_columns(table: Table, rows: pd.Series, taken: Collection[str | None]) -> list[str]:
    """Return the columns that hold numbers in these rows, or a few answers under a fitting name."""
    found = []
    for column in table.unique_columns:
        if column in taken or column == FILE:
            continue
        cells = table.texts(column)[rows].unique()
        read = {cell: table.read(cell) for cell in cells[:1000]}
        numbers = {cell: number for cell, number in read.items() if pd.notna(number)}
        worded = [cell for cell, number in read.items() if number is None]
        if {*map(fold, worded)} == {"true", "false"}:
            continue
        # 'Block 1' and 'Block 2' are no answers with labels, since the label is the same.
        labels = {re.sub(r"\d", "", cell) for cell in numbers}
        is_count = (
            len(labels) == 1
            and words(*labels) not in ([], ["num"], ["e"])
            and all(as_number(n) is None for n in numbers)
        )
        numeric = len(set(numbers.values())) > 1 and not is_count
        if is_rating_name(column):
            has_inner = any(other.startswith(f"{column}.") for other in table.header)
            found += [column] if numeric or (1 < len(worded) <= FEW and not has_inner) else []
        elif numeric and len(numbers) > len(worded):
            found.append(column)
    return found
