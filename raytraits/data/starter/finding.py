"""Finds the sheets or files that hold the ratings, and where their header is."""

import json
import shlex
from collections import Counter
from itertools import groupby
from pathlib import Path

from raytraits.data.ratings.exports import written_by_a_tool
from raytraits.data.ratings.reshaping import with_inner_columns
from raytraits.data.ratings.sheets import Sheet, open_sheets
from raytraits.data.ratings.table import Table
from raytraits.data.ratings.tables import Header, possible_headers, read_together, read_under
from raytraits.data.starter.draft import Choice, Draft, some
from raytraits.data.starter.families import FEWEST_COLUMNS
from raytraits.data.starter.naming import Naming, namings
from raytraits.data.starter.stock import Stock
from raytraits.data.text import as_number, traits_in
from raytraits.errors import RaytraitsError
from raytraits.study.tables import TableOptions

Start = tuple[Header, int | None]  # with the first row of data, if notes stand above it
MOST_VERSIONS = 3  # so few files with different columns may hold the same data twice


def find_table(path: Path, stock: Stock, draft: Draft) -> tuple[Table, list[Naming]]:
    """Return the table, and the ways in which it may name the photos."""
    stated = {key: draft.given[key] for key in TableOptions.model_fields if draft.has(key)}
    options = TableOptions(**stated)
    sheets = open_sheets(path, options)
    versions = (list(same) for _, same in groupby(sheets, lambda sheet: sheet.title))
    starts = list(filter(None, (_start(same, stock, options) for same in versions)))
    if not starts:
        raise RaytraitsError(f"{path} holds no table with a header and rows under it.")
    starts = _with_photos(path, starts, stock)
    is_workbook = not starts[0][0].sheet.file
    differ = len({frozenset(header.names) for header, _ in starts}) > 1
    if len(starts) > 1 and (is_workbook or (differ and len(starts) <= MOST_VERSIONS)):
        starts = starts if draft.has("sheet") else _ask_for_sheets(starts, draft)
    elif is_workbook and len({sheet.name for sheet in sheets if sheet.name}) > 1:
        draft.write({"sheet": starts[0][0].sheet.name})
    header, first_row = starts[0]
    if header.row is None:
        delimiter = {"delimiter": header.sheet.delimiter} if header.sheet.delimiter else {}
        draft.write({"header": False} | delimiter, "No row names the columns; they are numbered.")
    if first_row:
        draft.write({"first_row": first_row}, "The rows under the header hold notes.")
    table = with_inner_columns(read_together(path, sheets, [one for one, _ in starts], first_row))
    return table, namings(table, stock)


def _with_photos(path: Path, starts: list[Start], stock: Stock) -> list[Start]:
    """Keep the sheets or files that name photos, the likeliest first."""
    found: dict[tuple[str, ...], list[Naming]] = {}
    problems = []
    for header, first_row in starts:
        if not found.get(names := tuple(header.names)):
            try:
                found[names] = namings(with_inner_columns(read_under(header, first_row)), stock)
            except RaytraitsError as problem:  # there may be sheets of notes
                problems.append(problem)
    # In a table about something else, a column of numbers may fit the photos by chance.
    surest = max((own[0].evidence for own in found.values() if own), default=0)
    found = {names: own for names, own in found.items() if own and own[0].evidence >= surest - 1}
    if not (starts := [start for start in starts if tuple(start[0].names) in found]):
        raise next(iter(problems), None) or RaytraitsError(
            f"No row or column of {path} names a photo in {stock.folder} (such as "
            f"{stock.photos[0]!r}). If it has other names for them, such as a survey's addresses "
            "or a loop's numbers, list those in a table with the columns name and image, and give "
            "it with --photo-names."
        )
    files = Counter(tuple(header.names) for header, _ in starts)
    best = max(files, key=lambda names: (files[names], len(found[names][0].found), len(names)))
    if len(starts) > MOST_VERSIONS and (column := found[best][0].column):
        starts = [(header, first_row) for header, first_row in starts if header.offers(column)]
    return sorted(starts, key=lambda start: tuple(start[0].names) != best)


def _ask_for_sheets(starts: list[Start], draft: Draft) -> list[Start]:
    sheets = [header.sheet for header, _ in starts]
    each = [
        Choice(f"only {sheet.title} ({some(header.names)})", {"sheet": sheet.file or sheet.name})
        for sheet, (header, _) in zip(sheets, starts, strict=True)
    ]
    traits = [tuple(traits_in(sheet.title)) for sheet in sheets]
    if all(traits) and len(set(traits)) == len(traits):
        return starts  # the question about the traits sorts them
    together = Choice("all of them together", {"sheet": "*"})
    choices = [*each, together]
    if not draft.can_ask:  # the further keys are worked out for the first table only
        for number, one in enumerate(choices[1:], 1):
            option = shlex.quote(f"sheet={json.dumps(one.keys['sheet'], ensure_ascii=False)}")
            choices[number] = Choice(f"for {one.label}, run init again with --set {option}", {})
    question = "Several tables name the photos. Which hold the ratings?"
    chosen = draft.choose(question, choices, ["sheet"])
    return starts[chosen : chosen + 1] or starts


def _start(versions: list[Sheet], stock: Stock, options: TableOptions) -> Start | None:
    """Find the header of one sheet, or of one text file under each delimiter."""
    for sheet in versions if options.header else ():
        for header in possible_headers(sheet, has_header=True):
            if header.further_rows or written_by_a_tool(header.names) or sheet.labels:
                return header, options.first_row
    sheet = max(versions, key=_regularity)
    rows = {header.row or 0: header for header in possible_headers(sheet, has_header=True)}
    if len(rows) < 2:
        return None
    filled = {row: sum(map(bool, sheet.top[row])) for row in rows}
    usual = Counter(filled.values()).most_common(1)[0][0]
    rows = {row: header for row, header in rows.items() if filled[row] >= min(usual, 2)}
    first, *_ = rows
    cells = sheet.top[first]
    if len(set(filter(stock.index.knows, cells))) >= max(FEWEST_COLUMNS, len(cells) / 2):
        return rows[first], options.first_row  # faces' names, which may be numbers
    data = next((row for row in rows if _is_data(sheet.top[row], stock)), first + 1)
    if not (above := [row for row in rows if row < data]) or not options.header:
        return next(((header, None) for header in possible_headers(sheet, has_header=False)), None)

    # Surveys put the names first. If codes come first, prefer the row that names traits.
    def merit(row: int) -> tuple[bool, int]:
        names = set(sheet.top[row]) - {""}
        return len(names) >= usual - 1, len({t for name in names for t in traits_in(name)})

    best = max(above, key=merit)
    return rows[best], options.first_row or (data if best != above[-1] else None)


def _regularity(sheet: Sheet) -> tuple[bool, float]:
    """Under the right delimiter, most rows have the same number of cells, and more than one."""
    widths = Counter(len(cells) for cells in sheet.top.values() if any(cells))
    width, rows = widths.most_common(1)[0] if widths else (0, 0)
    return width > 1, rows / max(1, widths.total())


def _is_data(cells: list[str], stock: Stock) -> bool:
    has_number = any(as_number(cell) is not None for cell in cells)
    return has_number or len(set(filter(stock.index.knows, cells))) == 1
