"""Reads the rows of a ratings table that a study wants, each with the name of its photo."""

from pathlib import Path

import pandas as pd

from raytraits.data.photos import file_name_in
from raytraits.data.ratings.directions import with_reversed_rows
from raytraits.data.ratings.exports import MARKS
from raytraits.data.ratings.face_columns import IsPhoto, as_pattern
from raytraits.data.ratings.summaries import summary_rows
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.ratings.tables import chosen_rows, read_all_rows
from raytraits.data.text import loose_id
from raytraits.errors import RaytraitsError
from raytraits.study.base import ANY_PHOTO
from raytraits.study.dataset import Dataset, Response


def read_responses(path: Path, columns: list[str], dataset: Dataset, is_photo: IsPhoto) -> Table:
    pattern = dataset.face_columns or dataset.rater_columns
    by_name = ANY_PHOTO in (pattern or "")
    table = read_all_rows(
        path, columns, dataset, pattern and as_pattern(pattern), is_photo if by_name else None
    )
    shown = None
    if dataset.photo_above and dataset.image_column:
        table, shown = with_photos_above(
            table, dataset.image_column, dataset.rater_column, is_photo
        )
    if dataset.reversed_where:
        table = with_reversed_rows(table, dataset.reversed_where)
    table = chosen_rows(table, dataset)
    if dataset.image_column:
        summaries = summary_rows(table, dataset.image_column, is_photo)
        table = table.without(summaries, "it sums up the other rows")
    marked = marked_responses(table)
    for kind in dataset.leave_out_responses:
        if kind not in marked:
            raise RaytraitsError(
                f"leave_out_responses: {table.origin} does not say which are {kind}; that needs "
                f"the column {' or '.join(MARKS[kind])}. Use where_not for a column of your own."
            )
        table = table.without(marked[kind], f"leave_out_responses skips {kind}")
    if table.cells.empty:
        raise RaytraitsError(f"{table.origin}: leave_out_responses leaves no row.")
    return table if shown is None else _one_answer_each(table, shown, dataset)


def marked_responses(table: Table) -> dict[Response, pd.Series]:
    """Mark the rows of each kind that the table tells apart, such as previews."""
    marked: dict[Response, pd.Series] = {}
    for kind, columns in MARKS.items():
        for column, pattern in columns.items():
            # A Status column of anyone but Qualtrics means something else.
            if table.has(column) and (column != "Status" or table.has("ResponseId")):
                texts = table.texts(column)
                values = texts.map({text: loose_id(text) for text in texts.unique()}).astype(str)
                marked[kind] = values.str.fullmatch(pattern) | marked.get(kind, False)
    return marked


def with_photos_above(
    table: Table, column: str, rater_column: str | None, is_photo: IsPhoto
) -> tuple[Table, pd.Series]:
    """Give each row the photo that was shown last. Also return the row that showed it."""
    texts, sessions = table.texts(column), _sessions(table, rater_column)
    shows = texts.isin([text for text in texts.unique() if file_name_in(text) or is_photo(text)])
    names = texts.where(shows).groupby(sessions).ffill().fillna(texts)
    shown = texts.index.to_series().where(shows).groupby(sessions).ffill()
    return table.with_columns({column: names}), shown


def _one_answer_each(table: Table, shown: pd.Series, dataset: Dataset) -> Table:
    """Refuse a second answer to one showing, which may be to another question."""
    last = shown == shown.groupby(_sessions(table, dataset.rater_column)).transform("max")
    asked = [table.texts(dataset.trait_column)] if dataset.trait_column else []
    for column in [dataset.rating_column] if dataset.rating_column else dataset.traits.values():
        answers = table.has_number(column)
        again = answers & (answers.groupby([shown, *asked]).cumsum() > 1)
        if (early := again & ~last.reindex(again.index)).any():
            raise RaytraitsError(
                f"{table.place(early.idxmax())} is a second answer in {column!r} after one photo. "
                "Choose the rows of one question with where, or give trait_column."
            )
        table = table.without(again, "it follows the answer to the last photo")
    return table


def _sessions(table: Table, rater_column: str | None) -> list[pd.Series]:
    columns = [column for column in (FILE, rater_column) if column and table.has(column)]
    return [*map(table.texts, columns)] or [pd.Series(0, table.cells.index)]
