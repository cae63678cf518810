"""Opens a table file of any format as rows of text, numbered as a spreadsheet would show them."""

import codecs
import csv
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from raytraits.data.photos import fits
from raytraits.data.ratings.exports import plain_question
from raytraits.data.ratings.table import NO_VALUE
from raytraits.data.text import fold
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.study.tables import Delimiter, TableOptions

# Space comes last, since it also splits names; a comma may be a decimal mark.
DELIMITERS: dict[Delimiter, str] = {
    "semicolon": ";",
    "tab": "\t",
    "bar": "|",
    "comma": ",",
    "space": " ",
}
# UTF-32 comes first, since one of its marks begins with one of UTF-16's.
BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json")
WORKBOOK_SUFFIXES, SPSS_SUFFIXES = (".xlsx", ".xlsm"), (".sav", ".zsav")
BINARY_SUFFIXES = (*WORKBOOK_SUFFIXES, *SPSS_SUFFIXES, ".parquet", ".pq")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *BINARY_SUFFIXES, ".zip")
FEWEST_ITEMS = 4
MOST_ROWS = 2**20  # of a worksheet
TOP_ROWS = 50  # searched for the header
MAX_BYTES, MAX_CELLS = 500_000_000, 100_000_000
CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Sheet:
    """One way to read a file: a sheet of a workbook, or a text file split at one delimiter."""

    path: Path
    top: dict[int, list[str]]
    # Reads from the given row on. A cell that a short row lacks is NA, and an empty one "".
    read: Callable[[int], pd.DataFrame]
    length: int  # in rows, roughly
    delimiter: Delimiter | None = None
    name: str | None = None  # within a workbook
    file: str | None = None  # within a folder or a zip file
    labels: Sequence[str] = ()  # of SPSS's variables

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.file, self.name]))

    @property
    def origin(self) -> str:
        return f"{self.path} ({self.title})" if self.title else str(self.path)


def table_files(path: Path) -> list[Path]:
    """Return the files of a table, which may be a folder with a file per participant."""
    if not path.is_dir():
        return [path]
    return [
        f for f in sorted(path.rglob("*")) if f.suffix.lower() in TABLE_SUFFIXES and f.is_file()
    ]


def open_sheets(path: Path, options: TableOptions) -> list[Sheet]:
    if path.is_dir():
        files = {f.relative_to(path).as_posix(): f for f in path.rglob("*") if f.is_file()}
        sizes = {name: file.stat().st_size for name, file in files.items()}
        return _members(path, sizes, lambda name: files[name].read_bytes(), options)
    if not path.is_file():
        raise RaytraitsError(f"There is no table {path}. Relative paths start from --data.")
    _limit(path, size=path.stat().st_size)
    suffix = path.suffix.lower()
    if options.sheet and suffix not in (*WORKBOOK_SUFFIXES, ".zip"):
        raise RaytraitsError(f"{path} has no sheets; remove sheet: {options.sheet}.")
    if suffix in (".xls", ".ods", ".numbers", ".psydat", ".qsf", ".rds", ".rdata", ".mat"):
        raise RaytraitsError(f"{path} is not a table that can be read. Save it as CSV or xlsx.")
    for key, stated in (("delimiter", options.delimiter), ("encoding", options.encoding)):
        if stated and suffix in BINARY_SUFFIXES:
            raise RaytraitsError(f"{path} is not a text file; remove {key}: {stated}.")
    if suffix != ".zip":
        return _sheets(path, path.read_bytes(), options)
    with _plain_errors(path), zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        return _members(path, sizes, archive.read, options)


def _members(
    path: Path, sizes: dict[str, int], read: Callable[[str], bytes], options: TableOptions
) -> list[Sheet]:
    """Open the tables in a folder or a zip file."""
    suffixes = (*TEXT_SUFFIXES, *BINARY_SUFFIXES)
    visible = (name for name in sorted(sizes) if not re.search(r"(^|/)(\.[^./]|~\$)", name))
    if not (names := [name for name in visible if name.lower().endswith(suffixes)]):
        raise RaytraitsError(f"{path} holds no table ({', '.join(suffixes)}).")
    names = _chosen(path, names, options.sheet)
    # A program may save the same table in several formats.
    texts = {name.rpartition(".")[0] for name in names if name.lower().endswith(".csv")}
    copies = (".json", *BINARY_SUFFIXES)
    names = [n for n in names if not (n.lower().endswith(copies) and n.rpartition(".")[0] in texts)]
    _limit(path, size=sum(sizes[name] for name in names))
    whole = options.model_copy(update={"sheet": None})
    opened = ((name, _sheets(path / name, read(name), whole)) for name in names)
    return [
        replace(sheet, path=path, file=", ".join(filter(None, [name, sheet.file])))
        for name, sheets in opened
        for sheet in sheets
    ]


def _sheets(path: Path, content: bytes, options: TableOptions) -> list[Sheet]:
    suffix = path.suffix.lower()
    if suffix not in BINARY_SUFFIXES:
        text = _decoded(path, content, options.encoding)
        if suffix == ".json" or re.match(r'\s*\[\s*\{\s*"', text):
            return _json(path, text)
        return list(_delimited(path, text, options))
    with _plain_errors(path):
        if suffix in WORKBOOK_SUFFIXES:
            return list(_workbook(path, content, options.sheet))
        return [_spss(path, content) if suffix in SPSS_SUFFIXES else _parquet(path, content)]


def _decoded(path: Path, content: bytes, stated: str | None) -> str:
    marked = [name for name, marks in BYTE_ORDER_MARKS.items() if content.startswith(marks)]
    encodings = marked[:1] or ([stated] if stated else ["utf-8", "cp1252"])
    for encoding in encodings:
        with suppress(UnicodeError):
            if "\0" not in (text := content.decode(encoding)):  # which only binary files hold
                return text
    raise RaytraitsError(
        f"{path} is not a table that can be read: it holds bytes that are not text in "
        f"{' or '.join(encodings)}. Save it as CSV UTF-8 or xlsx, or name its encoding, as in "
        "encoding: shift_jis."
    )


def _delimited(path: Path, text: str, options: TableOptions) -> Iterator[Sheet]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    length = text.strip().count("\n") + 1
    for delimiter in [options.delimiter] if options.delimiter else DELIMITERS:
        lines = (found[0] for found in re.finditer(r".*\n|.+", text))
        # The reader is lenient here, since the wrong delimiter makes quoted cells look malformed.
        reader = csv.reader(lines, delimiter=DELIMITERS[delimiter], skipinitialspace=True)
        top, lines_before = {}, {1: 0}
        with suppress(csv.Error):  # an overlong cell is reported later, when the rows are read
            for row, cells in enumerate(islice(reader, TOP_ROWS), 1):
                top[row], lines_before[row + 1] = [cell.strip() for cell in cells], reader.line_num
        read = partial(_read_delimited, path, text, DELIMITERS[delimiter], lines_before)
        yield Sheet(path, top, read, length, delimiter)


def _read_delimited(
    path: Path, text: str, delimiter: str, lines_before: dict[int, int], first: int
) -> pd.DataFrame:
    _limit(path, cells=text.count("\n") + (0 if delimiter == " " else text.count(delimiter)))
    lines = text.split("\n")[lines_before[first] :]
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    cells = pd.concat(_chunks(path, lines, delimiter, first))
    if len(cells) < len(lines):
        _refuse_swallowed_rows(path, cells, delimiter)
    return cells


def _chunks(path: Path, lines: list[str], delimiter: str, first: int) -> Iterator[pd.DataFrame]:
    """Parse the rows in chunks. read_csv cannot tell a short row from one with empty cells."""
    ended = (f"{line}\n" for line in lines)
    rows: list[tuple[str, ...]] = []  # tuples, since many lists slow the garbage collector down
    width = 1

    def chunk() -> pd.DataFrame:
        padded = [row + (None,) * (width - len(row)) for row in rows]
        return pd.DataFrame(padded, range(first, first + len(rows)), range(width), dtype=str)

    try:
        for row in csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True):
            rows.append(tuple(row))
            if len(row) > width:
                _limit(path, cells=(width := len(row)) * len(lines))
            if len(rows) * width >= CELLS_AT_ONCE:
                yield chunk()
                first, rows = first + len(rows), []
    except csv.Error as error:
        raise RaytraitsError(
            f"{path}, row {first + len(rows)}: a quote is left open or is out of place ({error})."
        ) from None
    yield chunk()


def _refuse_swallowed_rows(path: Path, cells: pd.DataFrame, delimiter: str) -> None:
    """Refuse a quoted cell whose lines look like whole rows, as after an unclosed quote."""
    lengths = cells.notna().sum(axis=1)
    others = int(lengths[lengths > 0].median()) - 1
    whole_row = rf"\n(?:[^\n]*?{re.escape(delimiter)}(?! )){{{others}}}"
    for column in cells if others > 0 and delimiter != " " else ():
        if (swallowing := cells[column].str.contains(whole_row, flags=re.M)).any():
            raise RaytraitsError(
                f"{path}, row {swallowing.idxmax()}: a quote is left open, and takes in the rows "
                "below it."
            )


def _workbook(path: Path, content: bytes, wanted: str | None) -> Iterator[Sheet]:
    with zipfile.ZipFile(BytesIO(content)) as archive:  # a workbook is a zip file too
        _limit(path, size=sum(member.file_size for member in archive.infolist()))
    with _opened(content) as book:
        for name in _chosen(path, [sheet.title for sheet in book.worksheets], wanted):
            length = book[name].max_row or 0
            top = dict(islice(_filled_rows(book[name], book[name]), TOP_ROWS))
            read = partial(_read_worksheet, path, content, name)
            yield Sheet(path, top, read, min(length, MOST_ROWS), name=name)


def _read_worksheet(path: Path, content: bytes, name: str, first: int) -> pd.DataFrame:
    # read_excel would fill the whole rectangle up to one stray cell, and hide #REF! as NaN.
    rows, width = {}, 0
    with _plain_errors(path), _opened(content) as book, _opened(content, False) as formulas:
        for row, cells in _filled_rows(book[name], formulas[name]):
            rows[row], width = cells, max(width, len(cells))
            _limit(path, cells=width * len(rows))
    padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    return pd.DataFrame(padded, list(rows), dtype=str).loc[first:]


@contextmanager
def _opened(content: bytes, values: bool = True) -> Iterator[Any]:
    from openpyxl import load_workbook

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with closing(load_workbook(BytesIO(content), read_only=True, data_only=values)) as book:
            yield book


def _filled_rows(worksheet: Any, formulas: Any) -> Iterator[tuple[int, list[str]]]:
    def text(cell: Any, written: Any) -> str:
        # A formula whose saved value is an empty text has that type.
        if cell.value is None:
            return NO_VALUE if written.data_type == "f" and cell.data_type == "n" else ""
        return str(cell.value).strip()

    for one in (worksheet, formulas):
        one.reset_dimensions()  # some programs state them wrongly
    for row, both in enumerate(zip(worksheet.rows, formulas.rows, strict=True), 1):
        if any(cells := list(map(text, *both))):
            yield row, cells


def _parquet(path: Path, content: bytes) -> Sheet:
    with pyarrow.parquet.ParquetFile(BytesIO(content)) as file:
        _limit(path, cells=file.metadata.num_rows * file.metadata.num_columns)
        unpacked = 0
        # Measured in pieces, since the file states the size of a repeated text only once.
        for batch in file.iter_batches(1000):
            _limit(path, size=(unpacked := unpacked + batch.nbytes))
    frame = pd.read_parquet(BytesIO(content), dtype_backend="numpy_nullable")
    frame = frame.reset_index(drop=not set(frame.index.names) - {None, *frame.columns})
    return _of_frame(path, frame)


def _spss(path: Path, content: bytes) -> Sheet:
    """Read an SPSS file. The library turns its codes for missing values into NaN."""
    import pyreadstat

    about = pyreadstat.read_sav(BytesIO(content), metadataonly=True)[1]
    _limit(path, cells=(about.number_rows or 0) * (about.number_columns or 0))
    frame, about = pyreadstat.read_sav(BytesIO(content))
    # Labels that many columns share are a scale's. Others may name a photo, a trait or a group.
    uses = Counter(str(labels) for labels in about.variable_value_labels.values())
    named = {
        f"{name} (label)": frame[name].map(labels)
        for name, labels in about.variable_value_labels.items()
        if uses[str(labels)] < FEWEST_ITEMS
    }
    sheet = _of_frame(path, frame.convert_dtypes().assign(**named))
    return replace(sheet, labels=[plain_question(text or "") for text in about.column_labels])


def _json(path: Path, text: str) -> list[Sheet]:
    """Read a list of trials, as jsPsych saves it. JATOS puts each participant's on a line."""
    lines = [line for line in text.splitlines() if line.strip()]
    one_each = len(lines) > 1 and all(re.fullmatch(r"\s*\[.*\]\s*", line) for line in lines)
    with _plain_errors(path):
        sessions = [json.loads(part) for part in (lines if one_each else [text])]
    if not all(isinstance(s, list) and all(isinstance(one, dict) for one in s) for s in sessions):
        return []
    sheets = []
    for number, trials in enumerate(sessions, 1):
        _limit(path, cells=len(trials) * len({key for trial in trials for key in trial}))
        rows = [
            {k: v if isinstance(v, str) else json.dumps(v) for k, v in t.items()} for t in trials
        ]
        sheet = _of_frame(path, pd.DataFrame(rows).replace("null", ""))
        sheets.append(replace(sheet, file=f"line {number}") if one_each else sheet)
    return sheets


def _of_frame(path: Path, frame: pd.DataFrame) -> Sheet:
    header = pd.DataFrame([list(map(str, frame.columns))])
    body = frame.astype(str).set_axis(header.columns, axis=1).fillna("")
    cells = pd.concat([header, body]).set_axis(range(1, len(frame) + 2))
    top = {row: list(cells.loc[row]) for row in cells.index[:TOP_ROWS]}
    return Sheet(path, top, lambda first: cells.loc[first:], len(cells))


def _chosen(path: Path, names: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return names
    exact = [name for name in names if fold(name) == fold(wanted)]
    if found := exact or [name for name in names if fits(name, wanted)]:
        return found
    raise RaytraitsError(f"{path} has no sheet {wanted!r}; {nearest_hint(wanted, names)}.")


def _limit(path: Path, size: int = 0, cells: int = 0) -> None:
    if size > MAX_BYTES or cells > MAX_CELLS:
        raise RaytraitsError(
            f"{path} is larger than a table may be: {MAX_BYTES:,} bytes once unpacked, and "
            f"{MAX_CELLS:,} cells."
        )


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (RaytraitsError, PermissionError):
        raise
    except Exception as error:  # each format's library has many of its own
        raise RaytraitsError(
            f"{path} is damaged, locked by a password, or not a {path.suffix} file ({error})."
        ) from None
