"""Accounts for every row of a ratings table: it was used, or it was left out for a reason.

The outcomes are a frame with the columns table, row, reason and example. If a row has several, the
first one counts. A row that rates a photo has an empty reason, and that photo as its example.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from raytraits.data.ratings.table import PER_SLOT, SHOWN_IN, LeftOut, Table, row_name
from raytraits.data.text import BOOKKEEPING, RATER, says
from raytraits.study.dataset import Dataset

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
    first_rows: str
    examples: str  # quotes the table's cells, so it is for the terminal only


def outcomes_of(left_out: LeftOut, table: str) -> pd.DataFrame:
    cells = left_out.cells
    example = cells if left_out.column else pd.Series(None, cells.index, str)
    rows = cells.index % PER_SLOT
    return pd.DataFrame(
        {"table": table, "row": rows, "reason": left_out.reason, "example": example}
    )


def unread_columns(table: Table, dataset: Dataset, read: set[int]) -> list[str]:
    """Name the other columns whose cells could be ratings on a scale of the study's."""
    read = read | {table.position(one) for one in dataset.columns if table.has(one)}
    rules, found = {dataset.scale_of(trait) for trait in dataset.traits}, []
    for at, name in enumerate(table.header):
        if at not in read and name != SHOWN_IN and not says(name, rf"{BOOKKEEPING}|{RATER}|id"):
            texts = table.texts(at).drop_duplicates()[:1000]
            fits = any(not replace(table.numbers, scale=scale).problem(texts) for scale in rules)
            found += [name] if fits and table.numbers.values(texts).nunique() > 1 else []
    return found


def tally(outcomes: pd.DataFrame, kept: Iterable[str]) -> list[Tally]:
    """Count the rows of each table that rate a `kept` photo, and then the others by reason."""
    rates = outcomes.reason == ""
    used = rates & outcomes.example.isin(set(kept))
    final = pd.concat([outcomes[used], outcomes[~used]]).drop_duplicates(["table", "row"])
    tallies = []
    for table, own in final.groupby("table", sort=False):
        if count := int(used[own.index].sum()):
            tallies.append(Tally(str(table), USED, count, "", ""))
        for reason, rows in own[count:].groupby("reason", sort=False):
            first = _listed(list(map(row_name, rows.row[:EXAMPLES])), len(rows))
            shown = first, _examples(rows) or first
            tallies.append(Tally(str(table), str(reason) or DROPPED, len(rows), *shown))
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
    some = [
        f"{str(value)[:LONGEST]!r}" + (f" in {count:,} rows" if count > 1 else "")
        for value, count in counts[:EXAMPLES].items()
    ]
    return _listed(some, len(counts))


def _listed(some: list[str], among: int) -> str:
    return ", ".join(some) + (f" and {among - len(some):,} more" if among > len(some) else "")
