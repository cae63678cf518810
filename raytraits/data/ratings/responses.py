"""Opens a ratings table, gives each answer a row beside its photo, and chooses among the rows."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from raytraits.data.photos import file_name_in
from raytraits.data.ratings.directions import with_reversed_rows
from raytraits.data.ratings.exports import EVENT_TYPES, MARKS
from raytraits.data.ratings.face_columns import IsPhoto, as_pattern
from raytraits.data.ratings.numbers import Numbers
from raytraits.data.ratings.reshaping import EACH_SLOT, with_row_per_item, with_row_per_slot
from raytraits.data.ratings.summaries import summary_rows
from raytraits.data.ratings.table import FILE, SHOWN_IN, Table
from raytraits.data.ratings.tables import chosen_rows, read_all_rows
from raytraits.data.text import fold, loose_id
from raytraits.errors import RaytraitsError
from raytraits.study.base import ANY_PHOTO
from raytraits.study.dataset import Dataset, Response

LEFT_OUT_UNASKED: tuple[Response, ...] = ("previews", "spam", "rejected")
MARKED = "leave_out_responses skips "


def open_ratings(path: Path, dataset: Dataset, is_photo: IsPhoto) -> Table:
    pattern = dataset.face_columns or dataset.rater_columns
    accepts = is_photo if ANY_PHOTO in (pattern or "") else None
    return read_all_rows(path, dataset.columns, dataset, pattern and as_pattern(pattern), accepts)


def shaped(table: Table, dataset: Dataset, is_photo: IsPhoto) -> Table:
    # To tell answers from other cells, any trait's words will do.
    each = [Numbers.of(dataset, trait) for trait in dataset.traits or [""]]
    answers = {text: number for own in each for text, number in own.answers.items()}
    table = replace(table, numbers=replace(each[0], answers=answers, scale=None))
    column = dataset.image_column or ""
    rated = [*dataset.traits.values()] if dataset.has_column_per_trait else []
    rated += filter(None, [dataset.rating_column])
    if EACH_SLOT in column and not table.has(column):
        for one in filter(table.has, rated):
            raise RaytraitsError(
                f"{table.origin}: {one!r} holds one answer for several photos, so all would get "
                "the same number. If raters chose among them, list their columns under shown, in "
                "place of image_column."
            )
        table = with_row_per_slot(table, column)
    if dataset.list_separator:
        table = with_row_per_item(table, column, rated, dataset.list_separator)
    if dataset.photo_above:
        texts, sessions = table.texts(column), _sessions(table, dataset.rater_column)
        shows = texts.isin([one for one in texts.unique() if file_name_in(one) or is_photo(one)])
        rows = pd.Series(range(len(texts)), texts.index)
        filled = {column: texts, SHOWN_IN: rows.astype(str)}
        filled = {key: own.where(shows).groupby(sessions).ffill() for key, own in filled.items()}
        table = table.with_columns(filled | {column: filled[column].fillna(texts)})
    return with_reversed_rows(table, dataset.reversed_where) if dataset.reversed_where else table


def chosen_responses(whole: Table, dataset: Dataset, is_photo: IsPhoto) -> Table:
    table = chosen_rows(whole, dataset)
    chosen = set(map(fold, [*dataset.where, *dataset.where_not]))
    for column in filter(table.has, EVENT_TYPES) if table.has("Event Index") else ():
        responses = table.texts(column).str.match("response(?!.*_changed)")  # a slider's movements
        if fold(column) not in chosen and responses.any():
            table = table.without(~responses, "Gorilla marks it as no response", column)
    if dataset.image_column:
        summaries = summary_rows(table, dataset.image_column, is_photo)
        table = table.without(summaries, "it sums up the other rows")
    marked, stated = marked_responses(table), dataset.leave_out_responses
    for kind in filter(marked.__contains__, LEFT_OUT_UNASKED) if stated is None else stated:
        if kind not in marked:
            raise RaytraitsError(
                f"leave_out_responses: {table.origin} does not say which are {kind}; that needs "
                f"the column {' or '.join(MARKS[kind])}. Use where_not for a column of your own."
            )
        table = table.without(marked[kind], MARKED + kind)
    if table.cells.empty:
        raise RaytraitsError(
            f"{table.origin}: all rows are marked as {' or '.join(stated or LEFT_OUT_UNASKED)}. "
            "To use them, set leave_out_responses: []"
        )
    return _one_answer_each(table, whole, dataset) if dataset.photo_above else table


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


def _one_answer_each(table: Table, whole: Table, dataset: Dataset) -> Table:
    """Refuse a second answer to one showing, which may be to another question."""
    shown = pd.to_numeric(whole.texts(SHOWN_IN), errors="coerce")
    last = shown == shown.groupby(_sessions(whole, dataset.rater_column)).transform("max")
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
