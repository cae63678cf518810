"""Accounts for every row of a ratings table: it was used, or it was left out for a reason.

The outcomes are a frame with the columns table, row, reason and example. If a row has several, the
first one counts. A row that rates a photo has an empty reason, and that photo as its example.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from raytraits.data.ratings.raters import may_identify_raters
from raytraits.data.ratings.table import PER_SLOT, LeftOut, row_name

USED, DROPPED = "used", "its photo was dropped"
NO_SUCH_PHOTO, NO_RATING = "no photo has its name", "it holds no rating"
RATER_LEFT_OUT = "leave_out_raters names its rater"
OUTCOME = ["table", "row", "reason", "example"]
EXAMPLES, LONGEST = 5, 60


@dataclass(frozen=True)
class Tally:
    table: str
    reason: str
    rows: int
    examples: str


def outcomes_of(left_out: LeftOut, table: str, rater_column: str | None) -> pd.DataFrame:
    cells, column = left_out.cells, left_out.column
    shown = column is not None and not may_identify_raters(column, rater_column)
    outcomes = {"table": table, "row": cells.index % PER_SLOT, "reason": left_out.reason}
    return pd.DataFrame(
        outcomes | {"example": cells if shown else pd.Series(None, cells.index, str)}
    )


def tally(outcomes: pd.DataFrame, kept: Iterable[str]) -> list[Tally]:
    """Count the rows of each table that rate a `kept` photo, and then the others by reason."""
    rates = outcomes.reason == ""
    used = rates & outcomes.example.isin(set(kept))
    final = pd.concat([outcomes[used], outcomes[~used]]).drop_duplicates(["table", "row"])
    tallies = []
    for table, own in final.groupby("table", sort=False):
        if count := int(used[own.index].sum()):
            tallies.append(Tally(str(table), USED, count, ""))
        for reason, rows in own[count:].groupby("reason", sort=False):
            tallies.append(Tally(str(table), str(reason) or DROPPED, len(rows), _examples(rows)))
    return tallies


def account_lines(tallies: list[Tally]) -> list[str]:
    lines = []
    for table in dict.fromkeys(one.table for one in tallies):
        own = [one for one in tallies if one.table == table]
        used = sum(one.rows for one in own if one.reason == USED)
        lines.append(f"{table}: {used:,} of {sum(one.rows for one in own):,} rows used")
        lines += [
            f"  {one.rows:,} left out: {one.reason} ({one.examples})"
            for one in own
            if one.reason != USED
        ]
    return lines


def _examples(rows: pd.DataFrame) -> str:
    """List the rarest values first, since a misspelling is rare."""
    counts = rows.groupby("example", sort=False).size().sort_values(kind="stable")
    if counts.empty:
        some, others = list(map(row_name, rows.row[:EXAMPLES])), len(rows) - EXAMPLES
    else:
        some = [
            f"{str(value)[:LONGEST]!r}" + (f" in {count:,} rows" if count > 1 else "")
            for value, count in counts[:EXAMPLES].items()
        ]
        others = len(counts) - EXAMPLES
    return ", ".join(some) + (f" and {others:,} more" if others > 0 else "")
