"""Encrypts the cells that a study file quotes, and finds those cells again.

A study is stored with its results, and a cell may hold a rater's name or remark. The table's own
bytes are the key, so whoever has the table can run the stored study, and nobody else can read it.
"""

import hashlib
import hmac
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from platformdirs import user_config_path

from raytraits.data.ratings.sheets import open_sheets, table_files
from raytraits.data.text import fold
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import EACH_TRAIT, Dataset
from raytraits.study.tables import TableOptions
from raytraits.workspace import HOME_VARIABLE

Locate = Callable[[str], Path]  # gives a local file for a table's location
CODE, FORMAT_1_CODE = re.compile(r"cell:([0-9a-f]+)"), re.compile(r"rater:[0-9a-f]{12}")
BLOCK = 16  # bytes, to which a cell is padded so that its length tells little
LONGEST_HEADER = 80
Change = Callable[[str, bool], str]  # of a text, which may be a pattern


def hidden(dataset: Dataset, locate: Locate | None) -> Dataset:
    """Without `locate` there is no key, and the codes stand for nothing."""

    def hide(table: str, _: TableOptions, text: str, is_pattern: bool) -> str:
        if not text or CODE.search(text):
            return text
        plain = text.encode() + b"\0" * (-len(text.encode()) % BLOCK)
        code = "cell:" + (cipher(table).encrypt(plain, None).hex() if locate else "00")
        return f"({code})" + EACH_TRAIT * (EACH_TRAIT in text) if is_pattern else code

    cipher = cache(lambda table: _cipher((locate or Path)(table)))
    return _changed(dataset, hide)


def revealed(dataset: Dataset, locate: Locate) -> Dataset:
    def reveal(table: str, options: TableOptions, text: str, is_pattern: bool) -> str:
        if FORMAT_1_CODE.search(text):
            return _of_format_1(text, is_pattern, locate(table), options)
        if not (code := CODE.search(text)):
            return text
        try:
            return cipher(table).decrypt(bytes.fromhex(code[1]), None).rstrip(b"\0").decode()
        except (InvalidTag, ValueError):
            raise _unknown(code[0], "Restore the table as it was when the study ran") from None

    cipher = cache(lambda table: _cipher(locate(table)))
    return _changed(dataset, reveal)


def _changed(dataset: Dataset, change: Callable[[str, TableOptions, str, bool], str]) -> Dataset:
    """Change every text that quotes a table of the user's. A corpus's own table is public."""

    def rules(options: TableOptions, own: Change) -> dict[str, Any]:
        return {
            key: {name: tuple(own(one, False) for one in values) for name, values in stated.items()}
            for key in ("where", "where_not", "reversed_where")
            if (stated := getattr(options, key, None))
        }

    changes: dict[str, Any] = {}
    if (first := dataset.each_table()[0]).ratings:
        own = partial(change, first.ratings, first)
        changes = rules(dataset, own)
        changes["leave_out_raters"] = tuple(own(one, False) for one in dataset.leave_out_raters)
        changes["rater_columns"] = dataset.rater_columns and own(dataset.rater_columns, True)
    if info := dataset.info:
        changes["info"] = info.model_copy(update=rules(info, partial(change, info.table, info)))
    return dataset.model_copy(update=changes)


def _cipher(table: Path) -> AESSIV:
    """The key is another kind of checksum than that in provenance.json, which is shared."""
    key = hashlib.sha512()
    for file in table_files(table):
        key.update(file.read_bytes())
    return AESSIV(key.digest())


def _of_format_1(text: str, is_pattern: bool, table: Path, options: TableOptions) -> str:
    """Its codes sign a rater's id with a secret key of the user's."""
    key = _key_file().read_bytes().strip() if _key_file().is_file() else b""
    ids = {
        "rater:" + hmac.digest(key, fold(one).lstrip("0").encode(), "sha256").hex()[:12]: one
        for one in {one.strip() for one in _possible_ids(table, options)}
    }
    if ids.keys().isdisjoint(FORMAT_1_CODE.findall(text)):
        remedy = f"Copy the key of the user who ran the study to {_key_file()}"
        raise _unknown(FORMAT_1_CODE.findall(text)[0], remedy)
    spelt: Callable[[str], str] = re.escape if is_pattern else str
    return FORMAT_1_CODE.sub(lambda code: spelt(ids.get(code[0], code[0])), text)


def _key_file() -> Path:
    folder = Path(os.environ.get(HOME_VARIABLE) or user_config_path("raytraits")).expanduser()
    return folder / "rater-key"


def _possible_ids(table: Path, options: TableOptions) -> Iterator[str]:
    sheets = open_sheets(table, options)
    for sheet in sheets:
        yield sheet.title
        for header in {cell[:LONGEST_HEADER] for row in sheet.top.values() for cell in row}:
            yield from (header[a:b] for a, b in combinations(range(len(header) + 1), 2))
        with suppress(RaytraitsError):  # under the wrong delimiter
            cells = sheet.read(1)
            yield from cells.melt().value.dropna().unique()
            yield from (f"column {at + 1}" for at in range(cells.shape[1]))
            files = ["", *(f" of file {n + 1}" for n in range(len({s.title for s in sheets})))]
            yield from (f"row {row}{file}" for row in cells.index for file in files)


def _unknown(code: str, remedy: str) -> RaytraitsError:
    return RaytraitsError(
        f"The study has the code {code}, which fits no cell of the table. A stored study.yaml has "
        f"such codes in place of the table's cells. {remedy}, or write the cells in place of the "
        "codes, as in the study file that was first run."
    )
