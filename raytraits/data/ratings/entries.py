"""Converts tables of every shape to long format, with one entry per rating or row of labels.

Entries have the columns name, origin and row, and any of person, `subgroup:<name>` and
`label:<name>`. Traits are on 1-7, attributes are 0 or 1, and NaN is missing. Entries from a
ratings table also have table, which is a short form of origin, rater, an id or NA, and any of
kind, `group:<name>`, `count:<trait>` and `variance:<trait>`.
"""

import os
from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path

import pandas as pd

from raytraits.data.ratings.codes import Locate
from raytraits.data.ratings.directions import REVERSED, refuse_both_directions
from raytraits.data.ratings.face_columns import IsPhoto, as_pattern, photos_of_columns
from raytraits.data.ratings.raters import (
    guess_rater_column,
    rater_id_columns,
    rater_ids,
    raters_of_columns,
)
from raytraits.data.ratings.reshaping import EACH_SLOT
from raytraits.data.ratings.responses import marked_responses, read_responses
from raytraits.data.ratings.row_account import NO_RATING, RATER_LEFT_OUT, outcomes_of
from raytraits.data.ratings.summaries import refuse_summaries
from raytraits.data.ratings.table import FILE, PER_FILE, PER_SLOT, LeftOut, Table, row_name
from raytraits.data.ratings.tables import read_table
from raytraits.data.ratings.trait_rows import rows_of_traits
from raytraits.data.text import MISSING, fold, loose_id
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.models.settings import SCALE
from raytraits.study.dataset import Attribute, Dataset
from raytraits.study.tables import Info

LABEL, SUBGROUP, GROUP = "label:", "subgroup:", "group:"
COUNT, VARIANCE = "count:", "variance:"
KIND = "kind"  # what `photos_by` asks of the row's photo, as a glob on each line


def rating_entries(
    dataset: Dataset, locate: Locate, is_photo: IsPhoto
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the entries, each row's reason if it rates no photo, and the marked responses."""
    sources = [(one, locate(one.ratings or "")) for one in dataset.each_table()]
    folder = os.path.commonpath([path.parent for _, path in sources]) + os.sep
    parts, unrated, skipped, marked = [], [], [], [pd.DataFrame(columns=["table", "row", "reason"])]
    for one, path in sources:
        table = _read_ratings(one, path, is_photo)
        name = table.origin.removeprefix(folder)
        parts += [part.assign(table=name) for part in _entries(table, one, is_photo)]
        for kind, rows in marked_responses(table).items():
            marked.append(outcomes_of(LeftOut(kind, table.texts(0)[rows]), name))
        unrated.append(outcomes_of(LeftOut(NO_RATING, table.texts(0)), name))
        skipped += [outcomes_of(rows, name) for rows in table.left_out]
    entries = pd.concat(parts, ignore_index=True)
    if dataset.rater_column and (nobody := entries.rater.isna() & has_label(entries)).any():
        row = place(entries[nobody].iloc[0])
        raise RaytraitsError(f"{row} has a rating, but {dataset.rater_column!r} names no rater.")
    unwanted = _of_raters_to_leave_out(entries, dataset)
    theirs = entries.loc[unwanted & has_label(entries), ["table", "row"]].drop_duplicates()
    outcomes = [theirs.assign(reason=RATER_LEFT_OUT), *unrated, *skipped]
    return entries[~unwanted], pd.concat(outcomes, ignore_index=True), pd.concat(marked)


def _of_raters_to_leave_out(entries: pd.DataFrame, dataset: Dataset) -> pd.Series:
    known, raters = entries.rater.dropna().unique(), []
    for listed in dataset.leave_out_raters:
        if not (found := [rater for rater in known if loose_id(rater) == loose_id(listed)]):
            hint = nearest_hint(listed, known[:5000]) if len(known) else "give rater_column"
            raise RaytraitsError(f"leave_out_raters: there is no rater {listed!r}; {hint}.")
        raters += found
    unwanted = entries.rater.isin(raters)
    if unwanted.all():
        raise RaytraitsError("leave_out_raters leaves no rater.")
    return unwanted


def place(entry: pd.Series) -> str:
    return f"{entry['origin']}, row {entry['row'] % PER_FILE}"


def has_label(rows: pd.DataFrame) -> pd.Series:
    return rows.filter(regex=f"^{LABEL}").notna().any(axis=1)


def info_entries(info: Info, locate: Locate) -> pd.DataFrame:
    key = info.image_column or info.person_column
    assert key is not None
    person = info.person_column if info.image_column else None
    table = read_table(locate(info.table), list(filter(None, [key, person, *info.subgroups])), info)
    return _with_names(table, key, _facts(table, person, info.subgroups)).reset_index(drop=True)


def label_columns(dataset: Dataset) -> list[str]:
    """Return the columns that the table needs, apart from those that name faces or raters."""
    columns = [*dataset.traits.values()] if dataset.has_column_per_trait else []
    columns += [rule.column for rule in dataset.attributes.values() if rule.column]
    others = dataset.trait_column, dataset.rating_column, dataset.person_column
    norms = (norm for trait, norm in dataset.norms.items() if trait in dataset.traits)
    columns += [column for norm in norms for column in (norm.sd, norm.count)]
    columns += [*dataset.photos_by, *dataset.rater_groups, *(dataset.reversed_where or {})]
    return [*columns, *filter(None, others), *dataset.subgroups]


def _read_ratings(dataset: Dataset, path: Path, is_photo: IsPhoto) -> Table:
    columns = [dataset.image_column, dataset.rater_column, *label_columns(dataset)]
    pattern = as_pattern(dataset.face_columns or dataset.rater_columns or "")
    table = read_responses(path, list(filter(None, columns)), dataset, is_photo)
    if dataset.trait_column is None:
        return table
    rated = table.matching(pattern) if pattern else [table.position(dataset.rating_column or "")]
    return rows_of_traits(table, dataset.trait_column, [*dataset.traits.values()], [*rated])


def _entries(table: Table, dataset: Dataset, is_photo: IsPhoto) -> Iterator[pd.DataFrame]:
    shape = partial(_column_per_face, is_photo=is_photo) if dataset.face_columns else _face_per_row
    parts = [(table, dataset.traits)]
    if column := dataset.trait_column:
        parts = [(table.only(table.holds(column, [v])), {t: v}) for t, v in dataset.traits.items()]
    for rows, traits in parts:
        if traits and dataset.reversed_where is None:
            refuse_both_directions(rows)
        yield from shape(rows, dataset, traits)


def _raters_of_rows(table: Table, dataset: Dataset) -> pd.DataFrame:
    """Return each row's rater, and the groups that the rater is in."""
    column = dataset.rater_column
    if dataset.single_ratings and dataset.image_column and not column:
        column = guess_rater_column(table, dataset.image_column)
    rows = table.cells.index
    if column:
        ids = rater_ids(table.texts(column))
    else:
        row_each = dataset.face_columns or EACH_SLOT in (dataset.image_column or "")
        ids = pd.Series(rows.map(row_name) if row_each else None, rows, str)
    groups = {GROUP + name: _mask_na(table.texts(name), {"none"}) for name in dataset.rater_groups}
    for name in dataset.rater_groups:  # the names of groups go into the report
        if fold(name) in map(fold, [FILE, *rater_id_columns(table)]):
            raise RaytraitsError(f"rater_groups: {name!r} holds the raters' own ids.")
    if groups and ids.isna().all():
        raise RaytraitsError("rater_groups needs to know who gave each rating; give rater_column.")
    return pd.DataFrame({"rater": ids} | groups)


def _kinds(table: Table, dataset: Dataset) -> dict[str, pd.Series]:
    globs = []
    for column, by_value in dataset.photos_by.items():
        texts, known = table.texts(column), {loose_id(v): glob for v, glob in by_value.items()}
        globs.append(texts.map({text: known.get(loose_id(text)) for text in texts.unique()}))
        if (unknown := globs[-1].isna() & (table.texts(dataset.image_column or 0) != "")).any():
            row = unknown.index[unknown][0]
            raise RaytraitsError(
                f"{table.place(row)}: photos_by does not say which photos {texts[row]!r} "
                f"in {column!r} stands for. Add it, or skip such rows with where_not."
            )
    return {KIND: reduce(lambda one, other: one + "\n" + other, globs)} if globs else {}


def _norms(table: Table, dataset: Dataset, trait: str, means: pd.Series) -> dict[str, pd.Series]:
    assert dataset.scale is not None
    norm, span = dataset.norms[trait], dataset.scale[1] - dataset.scale[0]
    sd, count = table.numbers(norm.sd), table.numbers(norm.count)
    for column, wrong, what in (
        (norm.sd, (sd < 0) | (sd > span), "a standard deviation on this scale"),
        (norm.count, (count < 1) | (count % 1 > 0), "a number of raters"),
    ):
        if (wrong := wrong & means.notna()).any():
            row = wrong.index[wrong][0]
            raise RaytraitsError(
                f"{table.place(row)}, column {column!r}: {table.texts(column)[row]!r} "
                f"cannot be {what}. Check norms."
            )
    variance = (sd * (SCALE[1] - SCALE[0]) / span) ** 2
    return {
        COUNT + trait: count.where(means.notna()),
        VARIANCE + trait: variance.where(means.notna()),
    }


def _face_per_row(table: Table, dataset: Dataset, traits: dict[str, str]) -> Iterator[pd.DataFrame]:
    assert dataset.image_column is not None
    facts = _facts(table, dataset.person_column, dataset.subgroups)
    kinds = pd.DataFrame(_kinds(table, dataset), table.cells.index)
    if dataset.rater_columns:
        (trait,) = traits
        for position, rater in raters_of_columns(table.matching(dataset.rater_columns)).items():
            rated = facts | {LABEL + trait: _ratings(table, position, dataset, trait)}
            yield (
                _with_names(table, dataset.image_column, rated, True)
                .join(kinds)
                .assign(rater=rater)
            )
        return
    positions = {t: table.position(dataset.rating_column or column) for t, column in traits.items()}
    if dataset.single_ratings:
        used = map(table.position, [dataset.image_column, *label_columns(dataset)])
        refuse_summaries(table, list(positions.values()), list(used))
    # Totals under a table may have no name, and would be blamed on the scale.
    nameless = table.only(table.texts(dataset.image_column) == "")
    for position in positions.values():
        numbers = nameless.texts(position).where(nameless.has_number(position))
        _with_names(nameless, dataset.image_column, {LABEL: numbers}, True)
    for trait, position in positions.items():
        facts[LABEL + trait] = _ratings(table, position, dataset, trait)
        if trait in dataset.norms:
            facts |= _norms(table, dataset, trait, facts[LABEL + trait])
    for name, rule in dataset.attributes.items():
        if rule.column:
            facts[LABEL + name] = _flags(table, rule)
    entries = _with_names(table, dataset.image_column, facts, bool(traits))
    yield entries.join([kinds, _raters_of_rows(table, dataset)])


def _column_per_face(
    table: Table, dataset: Dataset, traits: dict[str, str], is_photo: IsPhoto
) -> Iterator[pd.DataFrame]:
    assert dataset.face_columns is not None
    (trait,) = traits
    faces = photos_of_columns(table, dataset.face_columns, is_photo, dataset.scale)
    skipped = [table.position(dataset.trait_column)] if dataset.trait_column else []
    refuse_summaries(table, list(faces), skipped)
    raters = _raters_of_rows(table, dataset)
    origins = _origins(table)
    for position, name in faces.items():
        ratings = _ratings(table, position, dataset, trait)
        about = {"name": name, "origin": origins + f", column {table.header[position]!r}"}
        yield pd.DataFrame(about | {"row": ratings.index, **raters, LABEL + trait: ratings})


def _facts(table: Table, person: str | None, subgroups: tuple[str, ...]) -> dict[str, pd.Series]:
    facts = {SUBGROUP + name: _mask_na(table.texts(name), {"none"}) for name in subgroups}
    return facts | ({"person": _mask_na(table.texts(person), set())} if person else {})


def _with_names(
    table: Table, column: str, facts: dict[str, pd.Series], are_ratings: bool = False
) -> pd.DataFrame:
    names, values = table.texts(column), pd.DataFrame(facts, table.cells.index)
    if (nameless := (names == "") & values.notna().any(axis=1)).any():
        row = nameless.idxmax()
        content = "a rating" if are_ratings and has_label(values)[nameless].iloc[0] else "values"
        raise RaytraitsError(
            f"{table.place(row)} has {content}, but {column!r} is empty. Fill it in, or "
            f"skip such rows with where_not: {{{column!r}: ['']}}"
        )
    return values.assign(name=names, origin=_origins(table), row=names.index % PER_SLOT)[
        names != ""
    ]


def _origins(table: Table) -> pd.Series | str:
    return table.cells.index.to_series().map(table.origin_of) if table.files else table.origin


def _ratings(table: Table, column: str | int, dataset: Dataset, trait: str) -> pd.Series:
    assert dataset.scale is not None
    low, high = dataset.scale
    stretch = (SCALE[1] - SCALE[0]) / (high - low)
    ratings = table.numbers(column, dataset.scale)
    if dataset.reversed_where:
        ratings = ratings.where(table.texts(REVERSED) == "", low + high - ratings)
    return SCALE[0] + (high - ratings if trait in dataset.reversed else ratings - low) * stretch


def _flags(table: Table, rule: Attribute) -> pd.Series:
    assert rule.column is not None
    if rule.above is not None:
        numbers = table.numbers(rule.column)
        return (numbers > rule.above).astype(float).where(numbers.notna())
    wanted = rule.equals or ""
    known = _mask_na(table.texts(rule.column), {loose_id(wanted), "none"})
    return table.holds(rule.column, [wanted]).astype(float).where(known.notna())


def _mask_na(texts: pd.Series, categories: set[str]) -> pd.Series:
    """Replace the texts that mark a missing value by NA, unless they are among `categories`."""
    missing = [text for text in texts.unique() if fold(text) in MISSING - categories]
    return texts.mask(texts.isin(missing))
