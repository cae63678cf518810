"""A table's cells as text, with the place of each row and the rows that were left out."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from raytraits.data.ratings.numbers import Numbers
from raytraits.data.text import MISSING, fold, loose_id
from raytraits.errors import RaytraitsError, nearest_hint

# A row's number in its file is added to these times the numbers of its file and its photo's slot.
PER_FILE, PER_SLOT = 10**9, 10**15
FILE = "(file)"  # the column that says from which of several files a row came
NO_VALUE = "=(no saved value)"  # stands for a workbook's formula that was never calculated
SHOWN_IN = "(shown in)"  # with photo_above, the row that showed each row's photo


@dataclass(frozen=True)
class LeftOut:
    reason: str
    cells: pd.Series  # by row number
    column: str | None = None  # whose cells these are, if they show the reason


@dataclass(frozen=True)
class Table:
    origin: str
    header: list[str]
    cells: pd.DataFrame  # text, by row number and column position
    questions: dict[int, str] = field(default_factory=dict)  # a survey's text, by column position
    files: tuple[str, ...] = ()  # the origin of each file, if there are several
    numbers: Numbers = field(default_factory=Numbers)
    left_out: tuple[LeftOut, ...] = ()

    def origin_of(self, row: Any) -> str:
        return self.files[row % PER_SLOT // PER_FILE - 1] if self.files else self.origin

    def origins(self) -> pd.Series | str:
        return self.cells.index.to_series().map(self.origin_of) if self.files else self.origin

    def place(self, row: Any) -> str:
        return f"{self.origin_of(row)}, row {row % PER_FILE}"

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        by_question: dict[str, list[int]] = {}
        by_name: dict[str, list[int]] = {}
        for at, question in self.questions.items():
            by_question.setdefault(fold(question), []).append(at)
        for at, name in enumerate(self.header):
            by_name.setdefault(fold(name), []).append(at)
        return by_question | by_name

    def has(self, column: str) -> bool:
        return fold(column) in self._positions

    def position(self, column: str | int) -> int:
        if isinstance(column, int):
            return column
        if not (found := self._positions.get(fold(column))):
            hint = nearest_hint(column, self.header)
            raise RaytraitsError(f"{self.origin} has no column {column!r}; {hint}.")
        found = [at for at in found if self.header[at] == column] or found
        if len(found) > 1:
            raise RaytraitsError(f"{self.origin} has {len(found)} columns named {column!r}.")
        return found[0]

    @property
    def unique_columns(self) -> list[str]:
        return [name for name, count in Counter(self.header).items() if count == 1]

    def matching(self, pattern: str) -> dict[int, re.Match[str]]:
        return matching(pattern, self.header, self.questions)

    def varies(self, column: str | int, within: str) -> bool:
        return bool(self.texts(column).groupby(self.texts(within)).nunique().max() > 1)

    def texts(self, column: str | int) -> pd.Series:
        return self.cells[self.position(column)]

    def has_number(self, column: str | int) -> pd.Series:
        return self.numbers.values(self.texts(column)).notna()

    def require_values(self, columns: Sequence[str | int]) -> None:
        for column in columns:
            if (unsaved := self.texts(column) == NO_VALUE).any():
                raise RaytraitsError(
                    f"{self.place(unsaved.idxmax())}, column {self.header[self.position(column)]!r}"
                    ": its formula was never calculated. Open the file in Excel, and save it."
                )

    def holds(self, column: str, values: Sequence[str]) -> pd.Series:
        """Mark the rows that hold one of `values`. A value that no row holds is refused."""
        texts = self.texts(column)
        spelt = {text: loose_id(text) for text in texts.unique()}
        for value in values:
            if loose_id(value) not in spelt.values():
                hint = nearest_hint(value, sorted(spelt)[:1000])
                raise RaytraitsError(f"{self.origin}: {column!r} is never {value!r}; {hint}.")
        wanted = set(map(loose_id, values))
        for text, loose in spelt.items():
            if loose not in wanted and loose.rstrip(".,;:") in wanted:
                place = self.place((texts == text).idxmax())
                raise RaytraitsError(f"{place}: {text!r} has a stray mark at its end.")
        return texts.isin([text for text, loose in spelt.items() if loose in wanted])

    def only(self, rows: pd.Series) -> "Table":
        return replace(self, cells=self.cells[rows])

    def without(self, rows: pd.Series, reason: str, column: str | None = None) -> "Table":
        """Drop `rows` and record the reason. `rows` may include rows that were dropped before."""
        rows = rows.reindex(self.cells.index)
        left_out = LeftOut(reason, self.texts(column or 0)[rows], column)
        return replace(self.only(~rows), left_out=(*self.left_out, left_out))

    def with_columns(self, columns: dict[str, pd.Series]) -> "Table":
        """Add columns, or replace those that have the same name."""
        header = [*self.header, *(name for name in columns if not self.has(name))]
        new = {self.position(n) if self.has(n) else header.index(n): columns[n] for n in columns}
        cells = pd.DataFrame(dict(self.cells.items()) | new).astype(str).fillna("")
        return replace(self, header=header, cells=cells)


def matching(pattern: str, names: list[str], questions: dict[int, str]) -> dict[int, re.Match[str]]:
    """Find the columns whose names match or, if there are none, those whose questions do."""
    for texts in (enumerate(names), questions.items()):
        found = {at: m for at, text in texts if (m := re.fullmatch(pattern, text, re.IGNORECASE))}
        if found:
            break
    return found


def known_texts(texts: pd.Series, categories: Set[str] = frozenset()) -> pd.Series:
    """Replace the texts that mark a missing value by NA, unless they are among `categories`."""
    missing = [text for text in texts.unique() if fold(text) in MISSING - categories]
    return texts.mask(texts.isin(missing))


def row_name(row: int) -> str:
    """Name a row without its file's name, which may be a rater's id."""
    file, number = divmod(row % PER_SLOT, PER_FILE)
    return f"row {number} of file {file}" if file else f"row {number}"
