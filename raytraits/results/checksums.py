"""Tells whether the tables that all scores come from still hold what the study wrote."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from raytraits.errors import RaytraitsError
from raytraits.files import digest
from raytraits.results.format import plain_errors

FILE = "checksums.json"


def write_checksums(folder: Path, tables: Iterable[str], about: Mapping[str, object]) -> None:
    content = {name: _of_columns(folder / name) for name in tables}
    (folder / FILE).write_text(json.dumps({**about, "tables": content}))


def require_unchanged(folder: Path) -> None:
    """Refuse changed cells. New columns, quotes and line ends do no harm, and pass."""
    if not (folder / FILE).exists():
        return
    with plain_errors(folder / FILE) as path:
        written = json.loads(path.read_bytes())["tables"].items()
    for name, columns in written:
        with plain_errors(folder / name) as path:
            now = _of_columns(path)
        if changed := [column for column in columns if now.get(column) != columns[column]]:
            raise RaytraitsError(
                f"{path} has changed since the study wrote it, in the column {changed[0]!r}, so "
                "scores from it could be wrong. It was edited or sorted, or a spreadsheet saved "
                "it and rounded its numbers. Restore it from a copy, or run its study again with "
                "raytraits tune, which takes the fits from the cache."
            )


def _of_columns(path: Path) -> dict[str, str]:
    # The cells stay text, since the last digit of a parsed number may depend on pandas' version.
    table = pd.read_csv(path, dtype=str, na_filter=False)
    return {name: digest(table[name].tolist())[:16] for name in table.columns}
