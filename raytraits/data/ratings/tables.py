"""Finds a table's header among title rows, sheets and files, and reads the rows under it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from raytraits.data.ratings.exports import LAST_ROW, may_stop_short, qualtrics_rows
from raytraits.data.ratings.reshaping import (
    EACH_SLOT,
    joined_files,
    slots,
    with_inner_columns,
)
from raytraits.data.ratings.sheets import Sheet, open_sheets
from raytraits.data.ratings.table import FILE, Table, matching
from raytraits.data.text import as_number, fold
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.study.tables import TableOptions

DEFAULTS = TableOptions()
TITLE_ROWS = 5  # the most that are expected above a survey's header
Accepts = Callable[[str], bool]  # whether a pattern's id counts as a match


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    row: int | None  # None if the table has no header
    names: list[str]
    questions: dict[int, str] = field(default_factory=dict)
    further_rows: Sequence[int] = ()

    @cached_property
    def _folded(self) -> set[str]:
        return {FILE, *map(fold, [*self.names, *self.questions.values()])}

    def offers(self, column: str) -> bool:
        """Tell whether the column is there, or may be once the table has been reshaped."""
        if (name := fold(column)) in self._folded:
            return True
        outer = (name[: dot.start()] for dot in re.finditer(r"\.", name))
        buttons = (one.rpartition(".")[0] for one in self._folded if one.startswith("answer."))
        known = [*self._folded, *buttons]
        return (
            name in known
            or any(one in self._folded for one in outer)
            or (EACH_SLOT in name and name in slots(known))
        )


def read_table(path: Path, columns: Sequence[str], options: TableOptions = DEFAULTS) -> Table:
    return chosen_rows(read_all_rows(path, columns, options), options)


def read_all_rows(
    path: Path,
    columns: Sequence[str],
    options: TableOptions,
    pattern: str | None = None,
    accepts: Accepts | None = None,
) -> Table:
    columns = [*columns, *options.where, *options.where_not]
    sheets = open_sheets(path, options)
    headers = _headers(path, sheets, columns, options, pattern, accepts)
    table = read_together(path, sheets, headers, options.first_row)
    last = len(table.header) - 1
    is_spare = table.header[last] == _unnamed(last) and _unnamed(last) not in map(fold, columns)
    may_split = headers[0].row and headers[0].sheet.delimiter == "comma" and is_spare
    if may_split and (digits := table.texts(last).str.isdigit()).any():
        raise RaytraitsError(
            f"{table.place(digits.idxmax())} ends in digits under no column's name, as when "
            "a decimal comma splits a number. Write decimal points, or name the column."
        )
    inner = [column for column in columns if not table.has(column)]
    return with_inner_columns(table, inner) if inner else table


def chosen_rows(table: Table, options: TableOptions) -> Table:
    kept = table
    for column, values in options.where.items():
        kept = kept.without(~table.holds(column, values), f"where skips its {column!r}", column)
    for column, values in options.where_not.items():
        kept = kept.without(table.holds(column, values), f"where_not skips its {column!r}", column)
    if kept.cells.empty:
        raise RaytraitsError(f"{table.origin}: where and where_not leave no row.")
    return kept


def read_together(
    path: Path, sheets: list[Sheet], headers: list[Header], first_row: int | None
) -> Table:
    """Read the rows under all these headers as one table."""
    # A participant who left at once leaves a file with only its header.
    headers = [header for header in headers if _has_rows(header)] or headers[:1]
    if len(headers) == 1 and not path.is_dir():
        return read_under(headers[0], first_row)
    parts = {header.sheet.title: read_under(header, first_row) for header in headers}
    used = {header.sheet.file for header in headers}
    others = {sheet.title: sheet.length - 1 for sheet in sheets if sheet.file not in used}
    return joined_files(str(path), parts, others)


def _has_rows(header: Header) -> bool:
    last = max([header.row or 0, *header.further_rows])
    return any(row > last and any(cells) for row, cells in header.sheet.top.items())


def find_header(path: Path, columns: Sequence[str], options: TableOptions = DEFAULTS) -> Header:
    return _headers(path, open_sheets(path, options), columns, options, None, None)[0]


def _headers(
    path: Path,
    sheets: list[Sheet],
    columns: Sequence[str],
    options: TableOptions,
    pattern: str | None,
    accepts: Accepts | None,
) -> list[Header]:
    """In each file, find the first row that holds all `columns` and any match of `pattern`."""

    def matches(header: Header) -> int:
        found = matching(pattern, header.names, header.questions).values() if pattern else []
        return sum(not accepts or accepts(one[1]) for one in found) if pattern else 1

    def has_all(header: Header) -> bool:
        return all(map(header.offers, columns)) and matches(header) > 0

    def has_some(header: Header) -> bool:
        """Participants who rated different traits have files with different columns."""
        own = [column for column in columns if header.offers(column)]
        return bool(header.sheet.file and not pattern and own[1:] and own[0] == columns[0])

    for fits in (has_all, has_some):
        firsts = (next(filter(fits, possible_headers(s, options.header)), None) for s in sheets)
        if fitting := list(filter(None, firsts)):
            break
    found: dict[str, Header] = {}
    # A loose pattern matches a whole line too, under the wrong delimiter.
    for header in sorted(fitting, key=lambda header: -matches(header)):
        found.setdefault(header.sheet.title, header)
    headers = [found[title] for title in sorted(found)]
    if len({header.sheet.file for header in headers}) < len(headers) and not options.sheet:
        first, second, *_ = found
        raise RaytraitsError(
            f"{path} has these columns in both {first!r} and {second!r}. Choose with sheet: "
            f"{first}, or read them all with sheet: '*'"
        )
    if headers:
        return headers
    candidates = [header for sheet in sheets for header in possible_headers(sheet, options.header)]
    if not candidates:
        detail = "" if options.header else " whose rows have the same number of cells"
        raise RaytraitsError(f"{path} holds no table{detail}.")
    closest = max(candidates, key=lambda header: _closeness(header, set(map(fold, columns))))
    for column in columns:
        if not closest.offers(column):
            numbered = options.header and re.fullmatch(r"column \d+", fold(column))
            hint = nearest_hint(column, closest.names)
            advice = " If no row names the columns, set header: false." if numbered else ""
            raise RaytraitsError(f"{path} has no column {column!r}; {hint}.{advice}")
    some, named = ", ".join(closest.names[:8]), " with a photo's name" if accepts else ""
    raise RaytraitsError(f"No column of {path} matches {pattern!r}{named}; it has {some}.")


def possible_headers(sheet: Sheet, has_header: bool) -> list[Header]:
    rows = {row: cells for row, cells in sheet.top.items() if any(cells)}
    if sheet.delimiter == "space":  # a space at the end of a line makes an empty cell
        rows = {row: cells if cells[-1] else cells[:-1] for row, cells in rows.items()}
    if not has_header:
        widths = list(map(len, rows.values()))
        width = max(widths, key=widths.count, default=0)
        return [Header(sheet, None, _named([""] * width))] if width > 1 else []
    headers: list[Header] = []
    for row, cells in rows.items():
        below = {number: other for number, other in rows.items() if number > row}
        # R and CelebA leave the column of row names out of the header, so it is a cell short.
        unnamed = sheet.delimiter in ("space", "tab") and all(
            len(other) == len(cells) + 1 and other[-1] for other in below.values()
        )
        names = _named(["", *cells] if below and unnamed else cells)
        questions, further = qualtrics_rows(names, below) if len(headers) < TITLE_ROWS else ([], [])
        asked = {at: text for at, text in enumerate(questions or sheet.labels) if text}
        headers.append(Header(sheet, row, names, asked, further))
    return headers


def read_under(header: Header, first_row: int | None = None) -> Table:
    """Read the rows under a header. Skip empty rows, and refuse rows with shifted cells."""
    origin, names = header.sheet.origin, header.names
    start = header.row or 1
    raw = header.sheet.read(start).loc[start + bool(header.row) :]
    raw = raw.drop(index=list(header.further_rows))
    lengths = raw.notna().sum(axis=1)
    cells = raw.reindex(columns=range(max(len(names), raw.shape[1]))).astype(str).fillna("")
    cells = pd.DataFrame({column: cells[column].str.strip() for column in cells})
    filled = cells != ""
    named = [index for index, name in enumerate(names) if name != _unnamed(index)]
    written = filled.any(axis=1) & (cells[0] != LAST_ROW)
    notes = written & (cells.index < (first_row or 1))
    repeated = written & cells.index.isin(_repeated_headers(header, cells[written & ~notes], named))
    rows = written & ~notes & ~repeated
    if not rows.any():
        raise RaytraitsError(f"{origin} has no rows under its header.")
    if header.sheet.delimiter:
        # Some programs end every row with a delimiter. If only some rows do, they are shifted.
        most = max(len(names), lengths[rows].min())
        least = 1 if may_stop_short(names) else max(named, default=len(names) - 1) + 1
        uneven = ~lengths.between(least, most)
        if (shifted := rows & (uneven | filled.iloc[:, len(names) :].any(axis=1))).any():
            row = shifted[shifted].index[0]
            raise RaytraitsError(
                f"{origin}, row {row} has {lengths[row]} cells, but the table has {len(names)} "
                "columns. Look for a stray or missing delimiter, or a note under the table; "
                "first_row skips notes above it."
            )
    table = Table(origin, names, cells.loc[written, : len(names) - 1], header.questions)
    return table.without(notes, "it is above first_row").without(repeated, "it repeats the header")


def _repeated_headers(header: Header, cells: pd.DataFrame, named: list[int]) -> list[int]:
    """Find the headers that joined files repeat. Refuse one that begins a different table."""
    names = [header.names[index] for index in named]
    if not (word := next((name for name in names if as_number(name) is None), None)):
        return []
    repeated = []
    for row in cells.index[(cells[named] == word).any(axis=1)]:
        if sorted(own := list(cells.loc[row, named])) == sorted(names):
            above = cells.loc[: row - 1].tail(1)
            if own != names or (len(names) > 2 and (above != "").to_numpy().sum() == 1):
                raise RaytraitsError(
                    f"{header.sheet.origin}, row {row} begins a second table. Give each table a "
                    "sheet or a file of its own."
                )
            repeated.append(row)
    return repeated


def _named(cells: list[str]) -> list[str]:
    return [cell or _unnamed(index) for index, cell in enumerate(cells)]


def _unnamed(index: int) -> str:
    return f"column {index + 1}"


def _closeness(header: Header, wanted: set[str]) -> tuple[int, bool, int]:
    names = [name for index, name in enumerate(header.names) if name != _unnamed(index)]
    split = len(names) > 1 and header.sheet.delimiter != "space"
    return len(wanted & set(map(fold, names))), split, sum(as_number(n) is None for n in names)
