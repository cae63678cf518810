"""Turns round the ratings of rows whose scale ran the other way, as when it is counterbalanced."""

import pandas as pd

from raytraits.data.ratings.table import Table
from raytraits.data.text import as_number, says, words
from raytraits.errors import RaytraitsError

REVERSED = "(reversed)"  # a column that is filled in the rows to turn round
OPPOSITES = {"left": "right", "low": "high", "lower": "upper", "min": "max", "bottom": "top"}
END = r"text|txt|label|anchor|pole|end|word|adj(ective)?"


def end_columns(table: Table) -> list[str]:
    """Return the columns with the labels of the scale's low and high end, if there are two."""
    named = {tuple(words(name)): name for name in table.unique_columns if says(name, END)}
    filled = {}
    for own, low in named.items():
        high = named.get(tuple(OPPOSITES.get(word, word) for word in own), low)
        if high != low and all(as_number(one) is None for one in table.texts(low).unique()):
            filled[low, high] = int(((table.texts(low) != "") & (table.texts(high) != "")).sum())
    return list(max(filter(filled.get, filled), key=filled.__getitem__, default=()))


def end_labels(table: Table) -> list[tuple[str, str]]:
    """Return each pair of labels that rows have at their low and high end."""
    ends = list(map(table.texts, end_columns(table)))
    pairs = dict.fromkeys(zip(*ends, strict=True))
    return [(low, high) for low, high in pairs if low and high and low != high]


def with_reversed_rows(table: Table, rules: dict[str, tuple[str, ...]]) -> Table:
    """Mark the rows that fit all `rules`. Their labels trade ends, to fit the turned ratings."""
    rows = pd.concat([table.holds(*rule) for rule in rules.items()], axis=1).all(axis=1)
    ends = end_columns(table)
    columns = {
        one: table.texts(one).mask(rows, table.texts(other))
        for one, other in zip(ends, reversed(ends), strict=True)
    }
    return table.with_columns(columns | {REVERSED: rows.map({True: "yes", False: ""})})


def refuse_both_directions(table: Table) -> None:
    pairs = end_labels(table)
    for low, high in (pair for pair in pairs if pair[::-1] in pairs):
        column = end_columns(table)[1]
        raise RaytraitsError(
            f"{table.origin}: the scale runs from {low!r} to {high!r} in some rows and the other "
            f"way in others, so their ratings would cancel out. If {high!r} is to be high, set "
            f"reversed_where: {{{column!r}: [{low!r}]}}. If the numbers have been turned round "
            "already, set reversed_where: {}"
        )
