"""Reads a delimited text table as people save it, and keeps each row's line number for messages."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from raytraits.errors import RaytraitsError, nearest_hint

DELIMITERS = ",;\t|"
MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", ".", "-"}
MAX_TITLE_ROWS = 50
MAX_BYTES = 500_000_000


def fold(text: str) -> str:
    """Text as it is compared: case, spacing and Unicode spelling do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: dict[int, list[str]]  # by line number

    def position(self, column: str) -> int:
        found = [index for index, name in enumerate(self.header) if fold(name) == fold(column)]
        if len(found) > 1:
            raise RaytraitsError(f"{self.path} has {len(found)} columns named {column!r}.")
        return found[0]

    def texts(self, column: str) -> dict[int, str]:
        position = self.position(column)
        return {line: cells[position] for line, cells in self.rows.items()}

    def numbers(self, column: str, scale: tuple[float, float] | None = None) -> dict[int, float]:
        """NaN for a missing value. Text, and numbers outside `scale`, are refused."""
        low, high = scale or (-math.inf, math.inf)
        numbers = {}
        for line, text in self.texts(column).items():
            if fold(text) in MISSING:
                numbers[line] = math.nan
                continue
            where = f"{self.path}, line {line}, column {column!r}: {text!r}"
            digits = text.replace("\N{MINUS SIGN}", "-")
            if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", digits):
                raise RaytraitsError(f"{where} is not a number. Leave a missing value empty.")
            if high >= 1000 and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", digits):
                raise RaytraitsError(
                    f"{where} could mean thousands or decimals. Drop the comma, or write a point."
                )
            numbers[line] = float(digits.replace(",", "."))
            if not low <= numbers[line] <= high:
                raise RaytraitsError(f"{where} is outside the stated scale [{low:g}, {high:g}].")
        return numbers


def read_table(path: Path, columns: Sequence[str], pattern: str | None = None) -> Table:
    """The header is the first row that holds all `columns`, and a match of `pattern` if given."""
    text = _read_text(path)
    wanted = {fold(column) for column in columns}
    closest: list[str] = []
    for delimiter in DELIMITERS:
        # Leniently, since under the wrong delimiter any quoted cell looks malformed.
        for line, cells in islice(_rows(path, text, delimiter, strict=False), MAX_TITLE_ROWS):
            matches = pattern is None or any(re.fullmatch(pattern, cell, re.I) for cell in cells)
            if matches and wanted <= set(map(fold, cells)):
                body = _rows(path, text, delimiter, strict=True, after=line)
                return Table(path, cells, _squared(path, cells, body))
            closest = max(closest, cells, key=lambda row: _likeness(row, wanted))
    for column in columns:
        if fold(column) not in map(fold, closest):
            raise RaytraitsError(
                f"{path} has no column {column!r}; {nearest_hint(column, closest)}."
            )
    raise RaytraitsError(
        f"No column of {path} matches {pattern!r}; it has {', '.join(closest[:8])}."
    )


def _rows(
    path: Path, text: str, delimiter: str, strict: bool, after: int = 0
) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text, newline=""), after, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = after
    try:
        for row in reader:
            line = after + reader.line_num
            yield line, [cell.strip() for cell in row]
    except csv.Error as error:
        raise RaytraitsError(
            f"{path}, line {line + 1}: a quote is left open or is out of place ({error})."
        ) from None


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise RaytraitsError(f"There is no table {path}. Relative paths start from --data.")
    if path.stat().st_size > MAX_BYTES:
        raise RaytraitsError(f"{path} is larger than a table may be ({MAX_BYTES:,} bytes).")
    text = charset_normalizer.from_path(path).best()
    if text is None or path.suffix.lower() in (".xls", ".xlsx", ".ods", ".zip", ".parquet"):
        raise RaytraitsError(f"{path} is not a text table. Save it as CSV.")
    return str(text)


def _likeness(cells: list[str], wanted: set[str]) -> tuple[int, int]:
    return len(wanted & set(map(fold, cells))), sum(map(bool, cells))


def _squared(
    path: Path, header: list[str], rows: Iterable[tuple[int, list[str]]]
) -> dict[int, list[str]]:
    """Drop empty rows and repeated headers; refuse a row whose cells may have slipped sideways."""
    width = max(index for index, name in enumerate(header) if name) + 1
    kept = {line: cells for line, cells in rows if any(cells) and cells != header}
    if not kept:
        raise RaytraitsError(f"{path} has no rows under its header.")
    # Some programs end every row with a delimiter; one such row among others has slipped.
    most = max(len(header), min(map(len, kept.values())))
    for line, cells in kept.items():
        if any(cells[len(header) :]) or not width <= len(cells) <= most:
            raise RaytraitsError(
                f"{path}, line {line} has {len(cells)} cells, but the header has {len(header)}. "
                "Look for a stray or missing delimiter, or a note under the table."
            )
    return kept
