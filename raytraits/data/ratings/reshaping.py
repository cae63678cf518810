"""Joins the files of a table, and gives each answer a column and each shown photo a row."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

import pandas as pd

from raytraits.data.ratings.table import FILE, PER_FILE, PER_SLOT, LeftOut, Table
from raytraits.data.text import RATER, fold, says, words
from raytraits.errors import RaytraitsError

EACH_SLOT = "{n}"  # in a column's name, the number of one of several photos in the row
MOST_SLOTS = 9000  # so that a row's number, which counts its slot too, fits 64 bits
TELLS_SESSIONS_APART = rf"{RATER}|subj(ect)?|rt|time|timestamp|date"


def joined_files(origin: str, parts: dict[str, Table], others: dict[str, int]) -> Table:
    """Put files under one another. `others` counts the rows of files that lack the columns."""
    places: dict[tuple[str, int], int] = {}  # by a name, and how often it has come before
    header, questions, frames, left_out = list[str](), dict[int, str](), [], []
    numbers = {name: number for number, name in enumerate(sorted([*parts, *others]), 1)}
    for name, part in parts.items():
        offset, seen, columns = numbers[name] * PER_FILE, Counter[str](), []
        for at, column in enumerate([*part.header, FILE]):
            seen[fold(column)] += 1
            columns.append(places.setdefault((fold(column), seen[fold(column)]), len(places)))
            header += [column] if columns[-1] == len(header) else []
            question = part.questions.get(at)
            if question and questions.setdefault(columns[-1], question) != question:
                # The same column may show another photo in another survey.
                columns[-1] = places.setdefault((fold(column) + question, 0), len(places))
                header += [column] if columns[-1] == len(header) else []
                questions[columns[-1]] = question
        cells = part.cells.assign(file=name).set_axis(columns, axis=1)
        frames.append(cells.set_axis(cells.index + offset))
        for rows in part.left_out:
            left_out.append(replace(rows, cells=rows.cells.set_axis(rows.cells.index + offset)))
    for name, count in others.items():
        rows_of_file = pd.Series("", numbers[name] * PER_FILE + pd.RangeIndex(2, count + 2))
        left_out.append(LeftOut("its file lacks the columns", rows_of_file))
    files = tuple(f"{origin} ({name})" for name in numbers)
    cells = pd.concat(frames).fillna("")
    table = Table(origin, header, cells, questions, files, left_out=_by_reason(left_out))
    _refuse_copies(table)
    return table


def _by_reason(left_out: list[LeftOut]) -> tuple[LeftOut, ...]:
    reasons = dict.fromkeys(rows.reason for rows in left_out)
    return tuple(
        LeftOut(reason, pd.concat([rows.cells for rows in left_out if rows.reason == reason]))
        for reason in reasons
    )


def _refuse_copies(table: Table) -> None:
    """Refuse a file whose rows are all in other files too, where that cannot be chance."""
    if not any(says(name, TELLS_SESSIONS_APART) for name in table.header):
        return
    files = table.texts(FILE)
    contents = pd.util.hash_pandas_object(table.cells.drop(columns=files.name), index=False)
    elsewhere = files.groupby(contents).transform("nunique") > 1
    copied = elsewhere.groupby(files).all() & (files.value_counts() > 1)
    for name in copied.index[copied]:
        other = files[(contents == contents[files == name].iloc[0]) & (files != name)].iloc[0]
        raise RaytraitsError(
            f"{table.origin}: the rows of {name} are also in {other}, so they would count twice. "
            "Move one of them away, or choose the files with a pattern, as in sheet: 'p*.csv'."
        )


def with_inner_columns(table: Table, wanted: Collection[str] | None = None) -> Table:
    """Add the `wanted` columns, or all, that lie inside JSON cells or across radio buttons."""
    columns: dict[str, pd.Series] = {}
    for name in table.unique_columns:
        starts = (
            re.escape(fold(name)) + r"\.",
            re.sub(r"\d+", r"\\{n\\}", re.escape(fold(name))) + r"\.",
        )
        if wanted is None or any(re.match("|".join(starts), fold(one)) for one in wanted):
            columns |= _json_columns(table, name, strict=wanted is not None)
    buttons: dict[str, dict[str, pd.Series]] = {}
    for name in table.unique_columns:
        question, _, choice = name.rpartition(".")
        if fold(question).startswith("answer.") and not table.has(question):  # MTurk's
            buttons.setdefault(question, {})[choice] = table.texts(name).str.lower() == "true"
    for question, choices in buttons.items():
        if (chosen := pd.DataFrame(choices)).sum(axis=1).max() == 1:
            columns[question] = chosen.idxmax(axis=1).where(chosen.any(axis=1))
    columns = {name: cells for name, cells in columns.items() if not table.has(name)}
    return table.with_columns(columns) if columns else table


def _json_columns(table: Table, column: str, strict: bool) -> dict[str, pd.Series]:
    texts, answers = table.texts(column), {}
    for text in (distinct := texts.drop_duplicates())[distinct.str.match(r"\[?\s*\{")]:
        try:
            answers[text] = dict(_flattened(column, json.loads(text)))
        except (ValueError, RecursionError) as error:
            if strict:
                place = f"{table.place((texts == text).idxmax())}, column {column!r}"
                raise RaytraitsError(f"{place}: the JSON cannot be read ({error}).") from None
    names = dict.fromkeys(name for answer in answers.values() for name in answer)
    return {n: texts.map({text: one.get(n) for text, one in answers.items()}) for n in names}


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and len(value) == 1:
        yield from _flattened(name, value[0])
    elif not isinstance(value, dict):
        yield name, value.strip() if isinstance(value, str) else json.dumps(value)
    elif len(value) > 1 and all(isinstance(one, bool) for one in value.values()):
        yield name, " and ".join(choice for choice, chosen in value.items() if chosen)
    else:
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)


def slots(header: list[str]) -> dict[str, dict[int, int]]:
    """For each name with {n} in place of a number, give the position of each number's column."""
    found: dict[str, dict[int, int]] = {}
    for at, name in enumerate(header):
        for digits in re.finditer(r"[0-9]{1,4}", name):
            template = name[: digits.start()] + EACH_SLOT + name[digits.end() :]
            found.setdefault(template, {})[int(digits[0])] = at
    return found


def with_row_per_slot(table: Table, image_column: str) -> Table:
    """Split rows that show several photos, as image1, rating1, image2, rating2."""
    found = slots(table.header)
    numbers = next((at for name, at in found.items() if fold(name) == fold(image_column)), {})
    per_slot = {name: at for name, at in found.items() if numbers and at.keys() == numbers.keys()}
    split = {at for positions in per_slot.values() for at in positions.values()}
    shared = [at for at in range(len(table.header)) if at not in split]
    header = [*(table.header[at] for at in shared), *per_slot]
    frames, asked = [], list[list[str]]()
    for slot, number in enumerate(numbers):
        columns = [*shared, *(positions[number] for positions in per_slot.values())]
        cells = table.cells[columns].set_axis(range(len(header)), axis=1)
        frames.append(cells.set_axis(cells.index + slot * PER_SLOT))
        asked.append([table.questions.get(at, "") for at in columns])
    # A column has a question only if it was the same for every photo.
    questions = {
        at: own[-1]
        for at, own in enumerate(zip(*asked, strict=True))
        if own[-1] and len({tuple(words(question)) for question in own}) == 1
    }
    if not frames:
        raise RaytraitsError(f"{table.origin} has no columns like {image_column!r}.")
    return replace(table, header=header, cells=pd.concat(frames), questions=questions)


def with_row_per_item(table: Table, image_column: str, rated: list[str], separator: str) -> Table:
    """Split rows in which one cell lists the photos, and other cells list as many answers."""
    lists: dict[int, pd.Series] = {
        at: table.texts(at).str.strip("[]").str.split(separator, regex=False)
        for at in range(len(table.header))
    }
    counts = lists[table.position(image_column)].str.len()
    if counts.max() > MOST_SLOTS:
        raise RaytraitsError(f"{table.place(counts.idxmax())} lists over {MOST_SLOTS:,} photos.")
    cells = table.cells.loc[counts.index.repeat(counts)].copy()
    slot = cells.groupby(level=0).cumcount().to_numpy()
    for at, items in lists.items():
        filled, fits = table.texts(at) != "", items.str.len() == counts
        is_list = (items.str.len() > 1)[filled].mean() > 0.5 and fits[filled].mean() >= 0.5
        if is_list or at in map(table.position, rated):
            for row in fits.index[filled & ~fits]:
                raise RaytraitsError(
                    f"{table.place(row)} lists {counts[row]} photos, but "
                    f"{len(items[row])} values in {table.header[at]!r}. If raters chose among "
                    "them, give each photo a column, and list those under shown."
                )
            own = items.where(filled, counts.map(lambda count: [""] * count)).explode()
            cells[at] = own.astype(str).str.strip(" '\"").to_numpy()
    return replace(table, cells=cells.set_axis(cells.index + slot * PER_SLOT))
