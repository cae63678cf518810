"""Asks which rows belong together, so that answers to different questions are never averaged."""

import re
from collections import Counter
from itertools import islice

import pandas as pd

from raytraits.data import text
from raytraits.data.photos import fits
from raytraits.data.ratings.directions import REVERSED, end_columns
from raytraits.data.ratings.exports import written_by_a_tool
from raytraits.data.ratings.table import FILE, SHOWN_IN
from raytraits.data.starter.draft import FEW, Choice, Draft, Keys, some
from raytraits.data.starter.options import of_values
from raytraits.data.starter.reading import Reader, Reading
from raytraits.data.starter.traits import MOST_TRAITS, choose_traits, spellings, trait_keys
from raytraits.data.text import as_number, fold, is_rating_name, plain_trait, says, words

CONDITION = (
    r"type|zone|screen|task|event|display|phase|part|block|component|object|sender|routine|group"
    r"|cond(ition)?|question|prompt|instructions?|measure|variable|scale|version|trait|adjective"
    r"|direction|orientation|polarity|revers\w+|flip(ped)?|mirror(ed)?|inverted"
)
ABOUT_RATERS = rf"{text.RATER}|age|sex|gender|browser|device|os|monitor|viewport|psychopy|tree"
NO_CONDITION, COUNTER = rf"{text.TIMING}|(in)?corr(ect)?|mouse|status", r"this|row|order|id"
MOST_COLUMNS, MOST_CODES = 3, 4  # the codes are numbers that may stand for questions
RETESTED = 0.1  # up to this share of the ratings, a second showing needs no explanation
UNIT = ["question", "photo", "rater"]


def ask_rows(reader: Reader, draft: Draft) -> None:
    if reader.table.has(FILE) and "sheet" not in draft.keys and not _is_named(reader, draft.keys):
        _ask_files(reader, draft)
    reading, column = reader.read(draft.keys), draft.keys.get("image_column")
    if column and reading.has_nameless and written_by_a_tool(reader.table.header):
        draft.write({"where_not": {column: [""]}}, "Skips answers that are about no photo.")
    if draft.has("where"):
        return
    again = reading.ratings.duplicated(UNIT, keep=False) & reading.ratings.rater.notna()
    if columns := _telling_columns(reader, draft.keys, reading):
        _ask_split(reader, columns, draft.keys, draft)
    elif "shown" not in draft.keys and again.mean() > 0.5:
        question = "Raters rated most photos more than once. Was it the same question each time?"
        draft.choose(question, [Choice("yes, so average them", {"where": {}})], ["where"])


def _is_named(reader: Reader, keys: Keys) -> bool:
    """Tell whether the table itself says which trait was rated."""
    sources = [*keys["traits"].values(), keys.get("face_columns") or ""]
    named = any(map(text.traits_in, [*sources, *reader.table.questions.values()]))
    return named or "trait_column" in keys


def _telling_columns(reader: Reader, keys: Keys, reading: Reading) -> list[str]:
    """Find the columns whose values may stand for different questions, the likeliest first."""
    table, ratings, is_wide = reader.shaped(keys), reading.ratings, "face_columns" in keys
    if ratings.empty or (reading.are_norms and not is_wide):
        return []
    taken = [*ratings.column.unique(), *keys.get("shown", ()), *keys.get("worst", {}).values()]
    taken += [keys.get(key) for key in ("image_column", "rater_column", "trait_column")]
    taken += [SHOWN_IN, REVERSED, *keys.get("photos_by", ()), *end_columns(table)[:1]]
    if keys.get("reversed_where"):  # and whatever only repeats the direction
        rows = table.only(table.cells.index.to_series().isin(ratings.row))
        taken += [one for one in table.unique_columns if not rows.varies(one, REVERSED)]
    taken += [FILE] if ratings.rater.notna().all() else []
    found, is_named = [], _is_named(reader, keys)
    for column in table.unique_columns:
        values = table.texts(column)[ratings.row.unique()]
        is_taken = any(column == one or column.startswith(f"{one}.") for one in taken)
        if not (is_taken or says(column, NO_CONDITION)) and 1 < values.nunique() <= MOST_TRAITS:
            own = ratings.assign(value=values[ratings.row].to_numpy())
            found += [column] if _may_tell(column, own, is_named, is_wide) else []
    return sorted(found, key=lambda column: not says(column, CONDITION))


def _may_tell(column: str, ratings: pd.DataFrame, is_named: bool, is_wide: bool) -> bool:
    """The ratings' `value` is what the column holds in their row."""

    def varies(*within: str) -> pd.Series:
        return ratings.groupby([*within], dropna=False).value.transform("nunique") > 1

    values, known = ratings.value.unique(), ratings.rater.notna().all()
    are_words = all(as_number(value) is None for value in values)
    is_counter = says(column, COUNTER) and not says(column, CONDITION)
    is_other = is_counter or is_rating_name(column) or len(values) > FEW
    # Means by the raters' sex have one row for each sex and photo, and single ratings many.
    of_raters = says(column, ABOUT_RATERS) and (known or ratings.duplicated([*UNIT, "value"]).any())
    if of_raters or (is_other and not are_words) or 4 * len(values) > max(len(ratings), 4 * FEW):
        return False
    if varies(*UNIT).mean() > RETESTED:  # it tells a rater's answers about one photo apart
        return True
    if ratings.groupby("value").text.nunique().max() == 1:  # it only repeats the answer
        return False
    asks = any(plain_trait(value) or value.endswith("?") for value in values)
    if not varies("question", "photo").any():
        return asks and not is_named
    if known and len(values) == ratings.rater.nunique() and not varies("rater").any():
        # Each rater has a value of their own, unless there is a row of means for each question.
        return is_wide and not is_named and not re.search(r"\d", "".join(values))
    if asks or says(column, CONDITION):
        return True
    if is_wide or says(column, "trial|session|year|id") or len(values) > FEW:
        return False
    return (not is_named and (are_words or len(values) <= MOST_CODES)) or (
        are_words and bool(varies("rater").any())
    )


def _ask_split(reader: Reader, columns: list[str], keys: Keys, draft: Draft) -> None:
    source, *others = (traits := keys["traits"]).values()
    is_settled = others or text.traits_in(source) or "rating_column" in keys or "shown" in keys
    may_name = not (is_settled or draft.has("traits") or draft.is_open("traits"))
    table, reading, where = reader.shaped(keys), reader.read(keys), keys.get("where", {})
    proposed: dict[str, Keys] = {}
    for column in columns[:MOST_COLUMNS]:
        texts = table.texts(column)[reading.ratings.row.unique()]
        values = list(texts.value_counts().index)
        if may_name and not says(column, "type"):
            own = {"trait_column": column}
            own |= {} if "face_columns" in keys else {"rating_column": source}
            own |= trait_keys(of_values(spellings(texts), reader, keys | own))
            proposed[f"each {column!r} is a trait of its own ({some(values)})"] = own
        for value in values[:FEW]:
            label = f"only where {column!r} is {some([value]) or 'empty'}"
            proposed[label] = {"where": where | {column: [value]}}
        is_counterbalanced = len(values) == 2 and keys.keys().isdisjoint(
            ["shown", "reversed_where"]
        )
        for value in values if is_counterbalanced else ():
            label = f"the scale ran the other way where {column!r} is {some([value]) or 'empty'}"
            proposed[label] = {"reversed_where": {column: [value]}}
        if reading.ratings.rater.isna().all() and column not in end_columns(table):
            proposed[f"each {column!r} is a rater"] = {"rater_column": column}
    if may_name:  # some choices replace the traits, so each must bring its own
        draft.drop("traits")
    choices, is_long = [], "image_column" in keys and "rater_columns" not in keys
    for label, own in ({"average over all rows": {}} | proposed).items():
        own = ({"traits": traits} if may_name else {}) | {"where": where} | own
        reading = reader.read(keys | own)
        single = {"single_ratings": True} if is_long and reading.are_single else {}
        choices.append(Choice(f"{label}: {reading}", own | single))
    if all("single_ratings" in choice.keys for choice in choices):  # so it is written only once
        choices = [one.without(["single_ratings"]) for one in choices]
    question = f"The rows differ in {some(map(repr, columns), FEW)}. Which ratings belong together?"
    if number := draft.choose(question, choices, ["where"]):
        if "trait_column" in (chosen := choices[number].keys):
            choose_traits(of_values(chosen["traits"].values(), reader, draft.keys), draft)
        # Another column may still tell two questions apart.
        if left := _telling_columns(reader, draft.keys, reader.read(draft.keys)):
            _ask_split(reader, left, draft.keys, draft)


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
