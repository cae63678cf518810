"""Asks which rows belong together, so that answers to different questions are never averaged."""

import re
from collections import Counter
from itertools import islice

import pandas as pd

from raytraits.data import text
from raytraits.data.photos import fits
from raytraits.data.ratings.directions import REVERSED, end_columns
from raytraits.data.ratings.exports import written_by_a_tool
from raytraits.data.ratings.table import FILE, SHOWN_IN, Table
from raytraits.data.starter.direction import direction_columns
from raytraits.data.starter.draft import FEW, Choice, Draft, Keys, some
from raytraits.data.starter.options import of_values
from raytraits.data.starter.reading import Reader, Reading
from raytraits.data.starter.traits import MOST_TRAITS, choose_traits, spellings, trait_keys
from raytraits.data.text import as_number, fold, is_rating_name, plain_trait, says, words

EVENT = r"type|zone|screen|task|event|display|phase|part|block|component|object|sender|routine"
CONDITION = (
    rf"{EVENT}|cond(ition)?|question|prompt|instructions?|measure|variable|scale|exp(eriment)?"
    r"|version|group|trait|judge?ment|adjective"
)
ABOUT_RATERS = rf"{text.RATER}|age|sex|gender|browser|device|os|monitor|viewport|psychopy|tree"
NO_CONDITION = rf"{text.TIMING}|start|(in)?corr(ect)?|mouse|this|row|order|status"
MOST_COLUMNS, MOST_CODES = 3, 4  # the codes are numbers that may stand for questions
RETESTED = 0.1  # up to this share of the ratings, a second showing needs no explanation


def ask_rows(reader: Reader, draft: Draft) -> None:
    if reader.table.has(FILE) and "sheet" not in draft.keys and not _is_named(reader, draft.keys):
        _ask_files(reader, draft)
    if draft.has("where"):
        return
    table = reader.shaped(draft.keys)
    where = _without_events(table, reader.read(draft.keys), draft)
    reading = reader.read(keys := draft.keys | {"where": where})
    if columns := _telling_columns(table, reading, keys, _is_named(reader, keys)):
        _ask_split(reader, columns, keys, draft)
    elif "shown" not in keys and _repeats(reading.ratings).mean() > 0.5:
        question = "Raters rated most photos more than once. Was it the same question each time?"
        draft.choose(question, [Choice("yes, so average them", {"where": where})], ["where"])
    elif where:
        draft.write({"where": where}, "Skips the rows between the responses.")


def _without_events(table: Table, reading: Reading, draft: Draft) -> Keys:
    """Find a `where` that skips answers about no photo, and words, but not one rating."""
    rated = reading.ratings.row[reading.ratings.value.notna()].unique()
    events = reading.answers[~reading.answers.row.isin(rated)]
    where, left = {}, events
    for column in (one for one in table.unique_columns if says(one, EVENT) and len(rated)):
        values = list(table.texts(column)[rated].unique())
        kept = events[table.texts(column)[events.row].isin(values).to_numpy()]
        if len(values) <= FEW and len(kept) < len(left) and "image_column" in draft.keys:
            where, left = {column: values}, kept
    if (
        (left["name"] == "").any()
        and written_by_a_tool(table.header)
        and "image_column" in draft.keys
    ):
        skip = {"where_not": {draft.keys["image_column"]: [""]}}
        draft.write(skip, "Skips answers that are about no photo.")
    return where


def _is_named(reader: Reader, keys: Keys) -> bool:
    """Tell whether the table itself says which trait was rated."""
    sources = [*keys["traits"].values(), keys.get("face_columns") or ""]
    return any(map(text.traits_in, [*sources, *reader.table.questions.values()]))


def _repeats(ratings: pd.DataFrame) -> pd.Series:
    return ratings.duplicated(["question", "photo", "rater"], keep=False) & ratings.rater.notna()


def _telling_columns(table: Table, reading: Reading, keys: Keys, is_named: bool) -> list[str]:
    """Find the columns whose values may stand for different questions, the likeliest first."""
    ratings, is_wide, ranks = reading.ratings, "face_columns" in keys, {}
    if ratings.empty or (reading.are_norms and not is_wide):
        return []
    taken = [*ratings.column.unique(), SHOWN_IN, REVERSED, *keys.get("photos_by", ())]
    taken += [keys.get(key) for key in ("image_column", "rater_column", "trait_column")]
    taken += [
        *keys.get("shown", ()),
        *(direction_columns(table) if "reversed_where" in keys else ()),
    ]
    taken += keys.get("worst", {}).values()
    taken += end_columns(table)[:1]  # a trait is named after the high end of its scale
    rows, known = table.cells.loc[ratings.row.unique()], bool(ratings.rater.notna().all())
    for column in table.unique_columns:
        values = rows[table.position(column)].unique()
        are_words = all(re.fullmatch(r"\D+", value) for value in values)
        most = (
            FEW if as_number(values[0]) is not None else max(FEW, min(MOST_TRAITS, len(rows) / 4))
        )
        is_other = (
            any(column == one or column.startswith(f"{one}.") for one in taken)
            or says(column, NO_CONDITION)
            or (is_rating_name(column) and not are_words)
        )
        if is_other or not 1 < len(values) <= most:
            continue
        own, unit = (
            ratings.assign(value=table.texts(column)[ratings.row].to_numpy()),
            ["question", "photo", "rater"],
        )
        by_photo, by_rater = (
            own.groupby(one).value.nunique().max() > 1 for one in (unit[:2], "rater")
        )
        apart = bool(
            (own.groupby(unit, dropna=False).value.transform("nunique") > 1).mean() > RETESTED
        )
        # Means by the raters' sex have one row for each sex and photo, and single ratings many.
        of_raters = says(column, ABOUT_RATERS) and (known or own.duplicated([*unit, "value"]).any())
        repeats_the_answer = not apart and own.groupby("value").text.nunique().max() == 1
        if of_raters or repeats_the_answer:
            continue
        asks = column != FILE and any(plain_trait(one) or one.endswith("?") for one in values)
        is_id = known and not by_rater and len(values) == ratings.rater.nunique()
        coded = len(values) <= MOST_CODES and not says(column, rf"{text.BOOKKEEPING}|id")
        may_tell = not is_id and (
            (are_words and by_rater) or ((are_words or coded) and not is_named)
        )
        if is_wide:  # there may be a row of means for each question
            may_tell = bool(is_id) and are_words and not is_named
        telling = asks or (says(column, CONDITION) and not (is_id and is_named))
        explains = apart and not (column == FILE and known) and "shown" not in keys
        if explains or (
            (telling or may_tell) and column != FILE and (by_photo or (asks and not is_named))
        ):
            ranks[column] = not apart, not says(column, "type"), not telling, not are_words
    return sorted(ranks, key=ranks.__getitem__)


def _ask_split(reader: Reader, columns: list[str], keys: Keys, draft: Draft) -> None:
    source, *others = (traits := keys["traits"]).values()
    is_settled = others or text.traits_in(source) or "rating_column" in keys or "shown" in keys
    may_name = not (is_settled or draft.has("traits") or draft.is_open("traits"))
    table, reading, where = reader.shaped(keys), reader.read(keys), keys["where"]
    proposed: dict[str, Keys] = {}
    for column in columns[:MOST_COLUMNS]:
        texts = table.texts(column)[reading.ratings.row.unique()]
        values = list(texts.value_counts().index)
        if may_name and not says(column, "type"):
            own = {"trait_column": column} | (
                {} if "face_columns" in keys else {"rating_column": source}
            )
            own |= trait_keys(of_values(spellings(texts), reader, keys | own))
            proposed[f"each {column!r} is a trait of its own ({some(values)})"] = own
        for value in values[:FEW]:
            label = f"only where {column!r} is {some([value]) or 'empty'}"
            proposed[label] = {"where": where | {column: [value]}}
        if reading.ratings.rater.isna().all() and column not in end_columns(table):
            proposed[f"each {column!r} is a rater"] = {"rater_column": column}
    if may_name:  # some choices replace the traits, so each must bring its own
        draft.drop("traits")
    choices = []
    for label, own in ({"average over all rows": {}} | proposed).items():
        own = ({"traits": traits} if may_name else {}) | {"where": where} | own
        reading, is_long = (
            reader.read(keys | own),
            "image_column" in keys and "rater_columns" not in keys,
        )
        single = {"single_ratings": True} if is_long and reading.are_single else {}
        choices.append(Choice(f"{label}: {reading}", own | single))
    if all("single_ratings" in choice.keys for choice in choices):  # so it is written only once
        choices = [one.without(["single_ratings"]) for one in choices]
    question = f"The rows differ in {some(map(repr, columns), FEW)}. Which ratings belong together?"
    if number := draft.choose(question, choices, ["where"]):
        if "trait_column" in (chosen := choices[number].keys):
            choose_traits(of_values(chosen["traits"].values(), reader, draft.keys), draft)
        # Another column may still tell two questions apart.
        reading = reader.read(keys := draft.keys)
        if left := _telling_columns(
            table, reading, keys, _is_named(reader, keys) or "trait_column" in keys
        ):
            _ask_split(reader, left, keys, draft)


def _ask_files(reader: Reader, draft: Draft) -> None:
    """Words in which the files' names differ may be raters' names, or may say what was asked."""
    files, globs = list(reader.table.texts(FILE).unique()), {}
    paths = [fold(file.rpartition(".")[0]) for file in files]
    counts = Counter(word for path in paths for word in dict.fromkeys(words(path)))
    for word, count in counts.most_common():
        if count < len(files) and len(word) > 2 and not re.fullmatch("[a-f]+", word):
            is_first = any(path.startswith(word) for path in paths)
            glob = f"{word}[!a-z]*" if is_first else f"*[!a-z]{word}[!a-z]*"
            globs[glob] = f"only those named {word} ({some(f for f in files if fits(f, glob))})"
    if globs:
        every = {"*": f"all {len(files):,}, since they answer one question"}
        labels = islice((every | globs).items(), FEW)
        choices = [
            Choice(f"{label}: {reader.read(draft.keys | {'sheet': glob})}", {"sheet": glob})
            for glob, label in labels
        ]
        draft.choose(
            f"The files are named {some(files)}. Which belong together?", choices, ["sheet"]
        )
