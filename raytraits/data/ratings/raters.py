"""Finds who gave each single rating. Their ids are for the terminal only, and never stored."""

import re
from collections import Counter

import pandas as pd

from raytraits.data.ratings.reshaping import EACH_SLOT
from raytraits.data.ratings.table import FILE, Table, known_texts, row_name
from raytraits.data.text import MISSING, RATER, fold, loose_id, words
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import Dataset

# In an experiment's export these are raters too, though a subject may also be who is pictured.
OTHER_WORDS = r"subj(ect)?|sub|user|ppt|pid|prolific"
ID = r"( private| public)?( ?(p?id|number|num|no|nr|code|name))?"
RATER_ID = rf"({RATER}|{OTHER_WORDS}){ID}|response ?id"


def rater_id_columns(table: Table) -> list[str]:
    return [one for one in table.unique_columns if re.fullmatch(RATER_ID, " ".join(words(one)))]


def guess_rater_column(table: Table, image_column: str) -> str | None:
    """Find a column that is named like a rater's id and varies among the rows of one face."""
    found = {
        column: table.texts(column).nunique()
        for column in rater_id_columns(table)
        if table.varies(column, image_column)
    }
    if table.has(FILE) and not any(table.varies(column, FILE) for column in found):
        return FILE
    # Exports often have two ids for each rater. If their counts differ, the user must choose.
    return next(iter(found)) if len(set(found.values())) == 1 else None


def raters_of_rows(table: Table, dataset: Dataset, prefix: str) -> dict[str, pd.Series]:
    """Return each row's rater, and under `prefix` the groups that the rater is in."""
    column, photos = dataset.rater_column, dataset.image_column or next(iter(dataset.shown), "")
    if (dataset.single_ratings or dataset.shown) and photos and not column:
        column = guess_rater_column(table, photos)
    rows = table.cells.index
    if column:
        ids = rater_ids(table.texts(column))
    else:
        row_each = dataset.face_columns or dataset.list_separator or EACH_SLOT in photos
        ids = pd.Series(rows.map(row_name) if row_each else None, rows, str)
    for name in dataset.rater_groups:  # the names of groups go into the report
        if fold(name) in map(fold, [FILE, *rater_id_columns(table)]):
            raise RaytraitsError(f"rater_groups: {name!r} holds the raters' own ids.")
    if dataset.rater_groups and ids.isna().all():
        raise RaytraitsError("rater_groups needs to know who gave each rating; give rater_column.")
    groups = {prefix + one: known_texts(table.texts(one), {"none"}) for one in dataset.rater_groups}
    return {"rater": ids} | groups


def rater_ids(texts: pd.Series) -> pd.Series:
    """Write each rater's id in one way. The result is NA where no rater is named."""
    named = [text for text in texts.unique() if fold(text) not in MISSING]
    spelling = {loose_id(text): text for text in sorted(named)}
    return texts.map({text: spelling[loose_id(text)] for text in named}).astype(str)


def raters_of_columns(columns: dict[int, re.Match[str]]) -> dict[int, str]:
    """Name the raters. Each column is a new rater, unless a group named `rater` joins some."""
    headers = Counter(loose_id(found[0]) for found in columns.values())
    own = {
        at: found[0] if headers[loose_id(found[0])] == 1 else f"column {at + 1}"
        for at, found in columns.items()
    }
    joined = rater_ids(
        pd.Series([found.groupdict().get("rater") or "" for found in columns.values()])
    )
    return dict(zip(columns, joined.fillna(pd.Series(own.values())), strict=True))
