"""Writes tables that a spreadsheet shows as they are, and reads them back."""

from pathlib import Path
from typing import Any

import pandas as pd

from raytraits.files import atomically

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    texts = table.select_dtypes(include=["object", "str"]).columns
    safe = table.assign(**{column: table[column].map(_as_text) for column in texts})
    # With the byte-order mark, Excel reads accented names as UTF-8.
    with atomically(path) as scratch:
        safe.rename(columns=_as_text).to_csv(scratch, index=False, encoding="utf-8-sig")


def _as_text(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
