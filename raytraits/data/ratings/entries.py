"""Turns a table of any shape into one long table, with an entry for each cell that a study reads.

An entry has the `name` of a photo, a `question`, the cell's `text` and `value`, the `rater` if one
is known, and its place: `table`, `origin`, `row` and `column`. A question is `label:<trait>`, or a
fact such as `person`. Where photos were chosen among, the value is 1 for best and -1 for worst.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from raytraits.data.ratings.choices import places
from raytraits.data.ratings.directions import REVERSED, refuse_both_directions
from raytraits.data.ratings.face_columns import IsPhoto, photos_of_columns, refuse_cut_headers
from raytraits.data.ratings.numbers import Numbers
from raytraits.data.ratings.raters import raters_of_columns, raters_of_rows
from raytraits.data.ratings.responses import chosen_responses, marked_responses, shaped
from raytraits.data.ratings.row_account import NO_RATING, outcomes_of
from raytraits.data.ratings.summaries import refuse_summaries
from raytraits.data.ratings.table import PER_FILE, LeftOut, Table, known_texts
from raytraits.data.ratings.trait_rows import rows_of_traits
from raytraits.data.text import loose_id
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import Attribute, Dataset

LABEL, SUBGROUP, GROUP = "label:", "subgroup:", "group:"
COUNT, VARIANCE, PERSON = "count:", "variance:", "person"
KIND = "kind"  # what `photos_by` asks of the row's photo, as a glob on each line
Load = Callable[[Dataset], Table]  # opens the table of one of `Dataset.each_table`


@dataclass(frozen=True)
class Entries:
    cells: pd.DataFrame
    outcomes: pd.DataFrame  # each row's reason, if it rates no photo
    marked: pd.DataFrame  # the rows that are previews and the like, and were kept
    rated: list[tuple[Table, set[int]]]  # each table, with the positions of its traits' columns
    in_file: int  # the answers in the traits' columns, before any row was left out


def rating_entries(dataset: Dataset, load: Load, is_photo: IsPhoto) -> Entries:
    """Read the cells. Once they are matched, `checked` refuses those that are no ratings."""
    sources = [(one, shaped(load(one), one, is_photo)) for one in dataset.each_table()]
    folder = os.path.commonpath([Path(table.origin).parent for _, table in sources]) + os.sep
    parts, unrated, skipped, marked = [], [], [], [pd.DataFrame(columns=["table", "row", "reason"])]
    read: dict[str, tuple[Table, list[dict[int, str]]]] = {}
    in_file = 0
    for one, whole in sources:
        table, name = chosen_responses(whole, one, is_photo), whole.origin.removeprefix(folder)
        columns = {trait: _rated_columns(table, one, trait, is_photo) for trait in one.traits}
        rated = sorted({at for own in columns.values() for at in own})
        whole.require_values([*one.where, *one.where_not])
        table.require_values([*filter(table.has, one.columns), *rated])
        if one.trait_column:
            table = rows_of_traits(table, one.trait_column, [*one.traits.values()], rated)
        parts += [part.assign(table=name) for part in _entries(table, one, columns)]
        in_file += int(table.numbers.answered(whole.cells[rated].melt().value).sum())
        read.setdefault(name, (table, []))[1].extend(columns.values())
        for kind, rows in marked_responses(table).items():
            marked.append(outcomes_of(LeftOut(kind, table.texts(0)[rows]), name))
        unrated.append(outcomes_of(LeftOut(NO_RATING, table.texts(0)), name))
        skipped += [outcomes_of(rows, name) for rows in table.left_out]
    for table, by_trait in read.values() if dataset.face_columns else ():
        refuse_cut_headers(table, by_trait, is_photo)
    positions = [(table, set[int]().union(*by_trait)) for table, by_trait in read.values()]
    outcomes = pd.concat([*unrated, *skipped], ignore_index=True)
    return Entries(_joined(parts), outcomes, pd.concat(marked), positions, in_file)


def fact_entries(table: Table, key: str, facts: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Give each row's facts about what the column `key` names."""
    names = table.texts(key)
    parts = [
        _long(table, question, texts.to_frame(key), names) for question, texts in facts.items()
    ]
    return _joined(parts)


def facts_of(table: Table, person: str | None, subgroups: tuple[str, ...]) -> dict[str, pd.Series]:
    facts = {SUBGROUP + name: known_texts(table.texts(name), {"none"}) for name in subgroups}
    return facts | ({PERSON: known_texts(table.texts(person))} if person else {})


def place(entry: pd.Series) -> str:
    return f"{entry['origin']}, row {entry['row'] % PER_FILE}"


def is_label(entries: pd.DataFrame) -> pd.Series:
    """Mark the entries that hold a rating or an attribute."""
    return entries.question.str.startswith(LABEL) & entries.value.notna()


def _rated_columns(table: Table, dataset: Dataset, trait: str, is_photo: IsPhoto) -> dict[int, str]:
    """Find the columns with a trait's ratings, each with the photo or rater that it is about."""
    if dataset.face_columns:
        return photos_of_columns(table, dataset.face_columns, is_photo, dataset.scale_of(trait))
    if dataset.rater_columns:
        return raters_of_columns(table.matching(dataset.rater_columns))
    return {table.position(dataset.rating_column or dataset.traits[trait]): ""}


def _entries(
    table: Table, dataset: Dataset, columns: dict[str, dict[int, str]]
) -> Iterator[pd.DataFrame]:
    names = table.texts(dataset.image_column) if dataset.image_column else ""
    about = raters_of_rows(table, dataset, GROUP) | _kinds(table, dataset)
    if dataset.reversed_where:
        about["turned"] = table.texts(REVERSED)
    for trait, source in dataset.traits.items():
        rows = table
        if dataset.trait_column:
            rows = table.only(table.holds(dataset.trait_column, [source]))
        if dataset.reversed_where is None:
            refuse_both_directions(rows)
        if dataset.single_ratings or dataset.face_columns:
            others = [dataset.trait_column] if dataset.face_columns else dataset.columns
            every = [at for own in columns.values() for at in own]
            refuse_summaries(
                rows,
                every,
                [table.position(one) for one in {*others} - {dataset.rater_column} if one],
            )
        yield from _ratings(rows, dataset, trait, columns[trait], names, about)
    facts = facts_of(table, dataset.person_column, dataset.subgroups)
    if not (facts or dataset.traits):
        facts = {"listed": table.texts(0)}
    for question, texts in facts.items():
        yield _long(table, question, texts.to_frame(""), names, about)
    for name, rule in dataset.attributes.items():
        if rule.column:
            cells = table.texts(rule.column).to_frame(rule.column)
            flags = _flags(table, rule).to_numpy()
            yield _long(table, LABEL + name, cells, names, about).assign(value=flags)


def _ratings(
    table: Table,
    dataset: Dataset,
    trait: str,
    columns: dict[int, str],
    names: Any,
    about: dict[str, Any],
) -> Iterator[pd.DataFrame]:
    numbers, question = Numbers.of(dataset, trait), LABEL + trait
    cells = table.cells[[*columns]].set_axis([table.header[at] for at in columns], axis=1)
    if dataset.shown:
        for column, values in places(table, dataset, trait, numbers).items():
            part = _long(table, question, cells, table.texts(column), about)
            yield part.assign(value=values.to_numpy()).dropna(subset="value")
        return
    if dataset.face_columns:
        names = [*columns.values()]
    elif dataset.rater_columns:
        about = about | {"rater": [*columns.values()]}
    part = _long(table, question, cells, names, about)
    yield (part := part.assign(value=numbers.values(part.text)))
    if norm := dataset.norms.get(trait):
        rated = table.only(part.value.notna().set_axis(table.cells.index))
        for prefix, column in ((COUNT, norm.count), (VARIANCE, norm.sd)):
            own = _long(rated, prefix + trait, rated.texts(column).to_frame(column), names, about)
            yield own.assign(value=replace(numbers, are_ratings=False).values(own.text))


def _long(
    table: Table, question: str, cells: pd.DataFrame, names: Any, about: Mapping[str, Any] = {}
) -> pd.DataFrame:
    """Each of `names` and `about` is a Series by row, a list by column, or one text for all."""
    rows, columns = np.indices(cells.shape).reshape(2, -1)

    def spread(texts: Any) -> Any:
        if isinstance(texts, pd.Series):
            return pd.Categorical(texts.loc[cells.index].astype(str)).take(rows)
        own = texts if isinstance(texts, list) else [texts] * cells.shape[1]
        return pd.Categorical(pd.Series(own, dtype=str)).take(columns)

    stated = {"name": names, "question": question, "column": list(cells.columns)}
    stated |= {"origin": table.origins(), "rater": None, **about}
    texts = pd.Categorical(pd.Series(cells.to_numpy().ravel(), dtype=str))
    long = pd.DataFrame({key: spread(own) for key, own in stated.items()})
    return long.assign(row=cells.index[rows], text=texts, value=np.nan)


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Texts stay categories, since a table may have millions of entries."""
    numbers = pd.concat([part[["row", "value"]] for part in parts], ignore_index=True)
    texts = parts[0].columns.drop(numbers.columns)
    own = {key: union_categoricals([pd.Categorical(part[key]) for part in parts]) for key in texts}
    return numbers.assign(**own)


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


def _flags(table: Table, rule: Attribute) -> pd.Series:
    texts, wanted = table.texts(column := rule.column or ""), rule.equals or ""
    if rule.above is None:
        known = known_texts(texts, {loose_id(wanted), "none"})
        return table.holds(column, [wanted]).astype(float).where(known.notna())
    if problem := table.numbers.problem(texts):
        row = table.place((texts == problem[0]).idxmax())
        raise RaytraitsError(f"{row}, column {column!r}: {problem[0][:80]!r} {problem[1]}")
    numbers = table.numbers.values(texts)
    return (numbers > rule.above).astype(float).where(numbers.notna())
