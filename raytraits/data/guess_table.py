"""Guesses where a table's header is, and how the table names the photos."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from raytraits.data.guess_people import NAME_PATTERNS, RATER_WORDS
from raytraits.data.photos import Names, PhotoIndex, id_in_name, named_photos
from raytraits.data.sheets import Sheet, open_sheets
from raytraits.data.tables import AS_IT_IS, Header, Table, possible_headers, read_under
from raytraits.data.text import as_number, fold
from raytraits.errors import RaytraitsError
from raytraits.study.layouts import CFD_PERSON
from raytraits.study.starter import Line

IMAGE_WORDS = r"image|img|photo|pic|file|stim|face|target|model|^id$"
FEWEST_FACE_COLUMNS = 4


@dataclass(frozen=True)
class Naming:
    """Either a column of names, or a pattern for the faces' columns."""

    table: Table
    photos: frozenset[str]  # those that are named
    image_pattern: str | None
    image_column: str | None = None
    face_columns: str | None = None


def guess_naming(path: Path, photos: list[str], folder: Path) -> tuple[Naming, list[Line]]:
    """The sheet and way of naming that cover the most photos, and the keys that say so."""
    by_name: dict[str | None, list[Sheet]] = {}
    for sheet in open_sheets(path, AS_IT_IS):
        by_name.setdefault(sheet.name, []).append(sheet)
    finders: dict[str | None, PhotoIndex | Names] = {None: PhotoIndex(photos, None, folder.name)}
    for pattern in (CFD_PERSON, *NAME_PATTERNS):
        finders[pattern] = Names((id_in_name(pattern, photo), photo) for photo in photos)

    guesses, problems = [], []
    for readings in by_name.values():
        try:
            if header := _header(max(readings, key=_evenness), finders[None]):
                guesses.append((_naming(read_under(header), finders), header))
        except RaytraitsError as problem:  # a workbook may have sheets of notes
            problems.append(problem)
    if not any(naming.photos for naming, _ in guesses):
        raise next(iter(problems), None) or RaytraitsError(
            f"No row or column of {path} names a photo in {folder} (such as {photos[0]!r})."
        )
    naming, header = max(guesses, key=lambda guess: len(guess[0].photos))
    lines = []
    if len(by_name) > 1:
        lines.append(Line("sheet", header.sheet.name, f"Of: {', '.join(map(str, by_name))}."))
    if header.row is None:
        lines.append(Line("header", False, "No row names the columns, so they go by number."))
        lines += [Line("delimiter", header.sheet.delimiter, "")] * bool(header.sheet.delimiter)
    return naming, lines


def _evenness(sheet: Sheet) -> tuple[bool, float]:
    """Under the right delimiter, most rows have the same number of cells, and more than one."""
    widths = Counter(len(cells) for cells in sheet.top.values() if any(cells))
    width, rows = widths.most_common(1)[0] if widths else (0, 0)
    return width > 1, round(rows / max(1, widths.total()))


def _header(sheet: Sheet, index: PhotoIndex | Names) -> Header | None:
    rows = possible_headers(sheet, has_header=True)
    if len(rows) < 2:
        return None
    filled = {row.row: sum(map(bool, sheet.top[row.row or 0])) for row in rows}
    usual = Counter(filled.values()).most_common(1)[0][0]
    first = next(
        i for i, row in enumerate(rows) if filled[row.row] >= max(min(usual, 2), usual - 1)
    )
    # Of several full rows of text above the data, the last one names the columns.
    for above, row in zip(rows[first:], rows[first + 1 :], strict=False):
        if _is_data(sheet.top[row.row or 0], index) or filled[row.row] < filled[above.row]:
            cells = sheet.top[above.row or 0]
            many_faces = len(named_photos(cells, index)) >= max(FEWEST_FACE_COLUMNS, len(cells) / 2)
            if _is_data(cells, index) and not many_faces:
                return next(iter(possible_headers(sheet, has_header=False)), None)
            return above
        if len(named_photos(sheet.top[above.row or 0], index)) >= FEWEST_FACE_COLUMNS:
            return above
    return rows[first]


def _is_data(cells: list[str], index: PhotoIndex | Names) -> bool:
    return (
        any(as_number(cell) is not None for cell in cells) or len(named_photos(cells, index)) == 1
    )


def _naming(table: Table, finders: dict[str | None, PhotoIndex | Names]) -> Naming:
    across = []
    for columns in _column_patterns(table.header):
        ids = {found[1] for name in table.header if (found := re.fullmatch(columns, name, re.I))}
        across += [
            Naming(table, named_photos(ids, finder), pattern, face_columns=columns)
            for pattern, finder in finders.items()
            if sum(bool(named_photos([id_], finder)) for id_ in ids) >= FEWEST_FACE_COLUMNS
        ]
    if across:
        return max(across, key=lambda naming: len(naming.photos))
    down = []
    for position, column in enumerate(table.header):
        texts = list(table.texts(position).unique())
        for pattern, finder in finders.items():
            # A column of ratings can match ids by chance, but then only a few of them.
            hits = sum(bool(named_photos([text], finder)) for text in texts[:5000])
            hinted = bool(re.search(IMAGE_WORDS, fold(column)))
            rank = not re.search(RATER_WORDS, fold(column)), hits, hinted
            down += [(rank, column, pattern, texts)] * bool(hits)
    if not down:
        return Naming(table, frozenset(), None)
    _, column, pattern, texts = max(down, key=lambda guess: guess[0])
    return Naming(table, named_photos(texts, finders[pattern]), pattern, image_column=column)


def _column_patterns(header: list[str]) -> list[str]:
    """Such as X(\\d+), from the most common shape of the columns' names."""
    parts = (re.fullmatch(r"(\D*)\d+(\D*)", name) for name in header)
    shapes = Counter(rf"{re.escape(m[1])}(\d+){re.escape(m[2])}" for m in parts if m)
    shapes.pop(r"column\ (\d+)", None)
    files = r"(.+\.(?:jpe?g|png|webp|tiff?|bmp))"
    return [*(shape for shape, _ in shapes.most_common(1)), files]
