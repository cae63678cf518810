"""Tells from a column's name and cells what it may hold."""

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
# Any other word may change a question, as in 'How old is this attractive person?'.
ASKING = (
    r"how|to|what|extent|degree|please|indicate|is|are|was|be|do(es)?|did|would|you|think|find"
    r"|looks?|seems?|appears?|the|this|that|these|each|following|of|in|on|for|above|below|shown"
    r"|person|people|individual|(wo)?m[ae]n|s?he|him|her|they|them|photos?|pictures?|images?"
    r"|very|extremely|highly"
)
NOT_ANSWERS = r"rt|timing|click|submit|order|started|stopped|duration"


def plain_trait(name: str) -> str | None:
    """Return the trait that a column's name or a question plainly stands for."""
    known = f"{FILLERS}|{ASKING}" if " " in name else FILLERS
    is_plain = all(traits_in(word) or says(word, known) for word in words(name))
    return traits[0] if len(traits := traits_in(name)) == 1 and is_plain else None


def is_rating_name(name: str) -> bool:
    return bool(traits_in(name) or says(name, text.RATING)) and not says(name, text.NOT_A_RATING)


def rating_columns(table: Table, rows: pd.Series, taken: Collection[str | None]) -> list[str]:
    """Return the columns that hold numbers in these rows, or a few answers under a fitting name."""
    columns = (column for column in table.unique_columns if column not in (*taken, FILE))
    return [column for column in columns if _holds_answers(table, column, rows)]


def _holds_answers(table: Table, column: str, rows: pd.Series) -> bool:
    read = {cell: table.read(cell) for cell in table.texts(column)[rows].unique()[:1000]}
    numbers = {cell: number for cell, number in read.items() if pd.notna(number)}
    worded = {fold(cell) for cell, number in read.items() if number is None}
    # 'Block 1' and 'Block 2' are no answers with labels, since the label is the same.
    labels = {tuple(words(cell)) if as_number(cell) is None else () for cell in numbers}
    varies = len(set(numbers.values())) > 1 and (len(labels) > 1 or labels <= {(), ("num",)})
    if not is_rating_name(column):
        return varies and len(numbers) > len(worded)
    has_inner = any(other.startswith(f"{column}.") for other in table.header)
    return varies or (1 < len(worded) <= FEW and worded != {"true", "false"} and not has_inner)


def may_be_ratings(table: Table, columns: list[int]) -> bool:
    """Tell a run of ratings from one of times, comments or photos' names."""
    first = min(columns)
    parts = table.questions.get(first, "").split(" - ")
    about = f"{table.header[first]} {parts[-1]}"
    if "Display Order" in parts or says(about, NOT_ANSWERS):
        return False
    cells = set(table.cells[columns].to_numpy().ravel()) - {""}
    numbers = sum(pd.notna(table.read(cell)) for cell in cells)
    return len(cells) > 1 and (len(cells) <= FEW or 2 * numbers >= len(cells))


def column_beside(table: Table, mean: str, kind: str, may_be_bare: bool) -> str | None:
    """Find the column of this kind that is named after a mean's, as Trust_sd after Trust_mean."""

    def stem(name: str) -> list[str]:
        return [word for word in words(name) if not says(word, f"{kind}|{FILLERS}|of|number")]

    of_kind = [
        one for one in table.unique_columns if says(one, kind) and table.has_number(one).any()
    ]
    named = [column for column in of_kind if stem(column) == stem(mean)]
    named = named or [column for column in of_kind if may_be_bare and not stem(column)]
    return named[0] if len(named) == 1 else None
