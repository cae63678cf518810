"""Replaces the cells that a study file quotes by codes, and finds those cells again.

A study is stored with its results, and a cell may hold a rater's name or remark. The table's own
bytes are the key, so whoever has the table can run the stored study, and nobody else can test
whether a code stands for a given name.
"""

import hashlib
import hmac
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from raytraits.data.ratings.sheets import table_files
from raytraits.data.text import fold, loose_id
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import Dataset
from raytraits.study.tables import TableOptions
from raytraits.workspace import HOME_VARIABLE

DIGITS = 12  # of a code, for each of the data set's tables
CODE = re.compile(rf"(cell|rater):((?:[0-9a-f]{{{DIGITS}}})+)")
NAME = r"(?:[^.^$*+?{}\[\]\\|()]|\\\W)+"  # in a pattern, a text that matches only itself
LISTED_NAMES = re.compile(rf"(?:(?<=\()|(?<=<rater>)){NAME}(?:\|{NAME})+(?=\))")
LONGEST_HEADER = 80


@dataclass(frozen=True)
class Codes:
    tables: tuple[Path, ...] = ()

    def hide(self, dataset: Dataset) -> Dataset:
        def names(listed: re.Match[str]) -> str:
            return re.sub(NAME, lambda n: self._code(re.sub(r"\\(.)", r"\1", n[0])), listed[0])

        changes = self._rules(dataset, "where", "where_not", "reversed_where")
        changes["leave_out_raters"] = self._codes(dataset.leave_out_raters)
        if dataset.rater_columns:
            changes["rater_columns"] = LISTED_NAMES.sub(names, dataset.rater_columns)
        if info := dataset.info:
            changes["info"] = info.model_copy(update=self._rules(info, "where", "where_not"))
        return dataset.model_copy(update=changes)

    def values(self, stated: Sequence[str], cells: Iterable[str]) -> list[str]:
        """Replace each code by the cell that it stands for."""
        codes = [one for one in stated if CODE.fullmatch(one)]
        found = self._find(codes, cells, loose_id)
        if lost := [code for code in codes if code not in found]:
            raise _unknown(lost[0])
        return [found.get(one, one) for one in stated]

    def pattern(self, stated: str, headers: Iterable[str]) -> str:
        """Replace each code by the part of a header that it stands for."""
        codes = [one[0] for one in CODE.finditer(stated)]
        parts = (
            header[start:end]
            for header in headers
            for start, end in combinations(range(min(len(header), LONGEST_HEADER) + 1), 2)
        )
        if not (found := self._find(codes, parts, fold)) and codes:
            raise _unknown(codes[0])
        return CODE.sub(lambda code: re.escape(found.get(code[0], code[0])), stated)

    def _rules(self, options: TableOptions, *keys: str) -> dict[str, Any]:
        return {
            key: {column: self._codes(values) for column, values in rules.items()}
            for key in keys
            if (rules := getattr(options, key))
        }

    def _codes(self, values: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(self._code(loose_id(one)) if one else one for one in values))

    def _code(self, text: str) -> str:
        if CODE.fullmatch(text):
            return text
        # A data set that the study never read has no key, so its codes stand for nothing.
        return "cell:" + ("".join(_signed(key, fold(text)) for key in self._keys) or "0" * DIGITS)

    def _find(
        self, codes: list[str], texts: Iterable[str], plain: Callable[[str], str]
    ) -> dict[str, str]:
        wanted = {part: code for code in codes for part in re.findall(rf"\w{{{DIGITS}}}", code)}
        earlier = _key_of_format_1() if any(code.startswith("rater") for code in codes) else []
        found: dict[str, str] = {}
        for text in dict.fromkeys(texts) if codes else ():
            signs = [_signed(key, plain(text)) for key in self._keys]
            signs += [_signed(key, plain(text).lstrip("0")) for key in earlier]
            found = {wanted[sign]: text for sign in signs if sign in wanted} | found
        return found

    @cached_property
    def _keys(self) -> list[bytes]:
        """These are another kind of checksum than those in provenance.json, which is shared."""
        keys = []
        for table in self.tables:
            key = hashlib.sha512()
            for file in table_files(table):
                key.update(file.read_bytes())
            keys.append(key.digest())
        return sorted(keys)


def _signed(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256").hex()[:DIGITS]


def _key_file() -> Path:
    folder = Path(os.environ.get(HOME_VARIABLE) or user_config_path("raytraits")).expanduser()
    return folder / "rater-key"


def _key_of_format_1() -> list[bytes]:
    """Its codes begin with "rater:", and were made with a secret key of the user's."""
    return [_key_file().read_bytes().strip()] if _key_file().is_file() else []


def _unknown(code: str) -> RaytraitsError:
    remedy = "Restore the table as it was when the study ran"
    if code.startswith("rater"):
        remedy = f"Copy the key of the user who ran the study to {_key_file()}"
    return RaytraitsError(
        f"The study has the code {code}, which fits no cell of the table. A stored study.yaml has "
        f"such codes in place of the table's cells. {remedy}, or write the cells in place of the "
        "codes, as in the study file that was first run."
    )
