"""Asks which rows belong together, so that answers to different questions are never averaged."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pandas as pd

from raytraits.data import text
from raytraits.data.photos import file_name_in
from raytraits.data.ratings.directions import end_columns
from raytraits.data.ratings.exports import written_by_a_tool
from raytraits.data.ratings.responses import marked_responses
from raytraits.data.ratings.table import FILE, PER_SLOT, Table
from raytraits.data.ratings.tables import chosen_rows
from raytraits.data.starter.columns import is_rating_name, plain_trait
from raytraits.data.starter.draft import FEW, Choice, Draft, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.starter.traits import MOST_TRAITS, choose_traits, of_values, trait_keys
from raytraits.data.text import as_number, says, traits_in
from raytraits.study.tables import TableOptions

EVENT = r"type|zone|screen|task|event|display|phase|part|block|component|object|sender|routine"
CONDITION = (
    rf"{EVENT}|cond(ition)?|question|prompt|instructions?|measure|variable|scale|exp(eriment)?"
    r"|version|group|trait|judge?ment|adjective"
)
ABOUT_RATERS = rf"{text.RATER}|age|sex|gender|browser|device|os|monitor|viewport|psychopy|tree"
COUNTER = r"this|row|order"
LAST_EVENT = r"response|.*endValue"  # as Gorilla marks the answer among a slider's movements
MOST_CHOICES = 24
MOST_CODES = 4  # numbers that may stand for questions
MOSTLY = 0.75  # of the rows
RETESTED = 0.1  # up to this share of the rows, a second showing needs no explanation


def ask_events(naming: Naming, rated: list[int], draft: Draft) -> Keys:
    """Return the `where` that skips the rows between responses, such as a screen's start."""
    if naming.column is None or draft.has("where"):
        return {}
    table, names = naming.table, naming.table.texts(naming.column)
    faces = [n for n in names.unique() if n in naming.found or file_name_in(n) or n.isalnum()]
    numbers = pd.concat([table.has_number(at) for at in rated], axis=1).any(axis=1)
    responses = numbers & names.isin(faces)
    events = table.has_answer(rated) & ~responses
    where, skipped = {}, pd.Series(False, events.index)
    columns = [column for column in table.unique_columns if says(column, EVENT)]
    for column in sorted(columns, key=lambda column: not says(column, "type")):
        values = list(table.texts(column)[responses].unique())
        others = events & ~table.texts(column).isin(values)
        if 0 < len(values) <= FEW and others.sum() > skipped.sum():
            where, skipped = {column: values}, others
    if (events & ~skipped & (names == "")).any() and written_by_a_tool(table.header):
        draft.write({"where_not": {naming.column: [""]}}, "Skips answers that are about no photo.")
    return where


@dataclass(frozen=True)
class Ratings:
    """The rows that hold ratings, and the columns by which they are already told apart."""

    table: Table
    apart: list[str]  # the columns that say what was rated: the photo and the trait
    rater: str | None
    rated: list[int]
    taken: list[str]
    is_wide: bool  # whether each row is a rater's, with a column per face
    is_named: bool  # whether the table itself says which trait was rated

    def repeated(self, *further: str) -> pd.Series:
        """Mark the rows that share their photo, their trait and, if known, their rater."""
        columns = [*self.apart, *filter(None, [self.rater]), *further]
        if self.is_wide and not self.rater:
            return pd.Series(False, self.table.cells.index)
        return self.table.cells.duplicated(list(map(self.table.position, columns)), keep=False)

    @property
    def are_norms(self) -> bool:
        """Tell whether most photos have several rows, which only repeat the photo's mean."""
        if self.is_wide:
            return False
        cells, apart = self.table.cells, list(map(self.table.position, self.apart))
        repeats = cells.duplicated(apart)
        return 2 * repeats.sum() >= len(cells) and repeats.equals(
            cells.duplicated(apart + self.rated)
        )

    @property
    def are_single(self) -> bool:
        # A table of means may list some photos twice.
        return not (self.is_wide or self.are_norms) and (
            bool(self.rater) or self.repeated().mean() > MOSTLY
        )

    def splitting_column(self) -> str | None:
        """Find a column whose values may stand for different questions about the same photo."""
        known, repeated = {*self.apart, *self.taken, self.rater}, self.repeated()
        others = [column for column in self.table.unique_columns if column not in known]
        # A trait is named after the high end of its scale.
        others.sort(key=end_columns(self.table)[:1].__contains__)
        ranks = {column: rank for column in others if (rank := self._rank(column, repeated))}
        return min(ranks, key=ranks.__getitem__, default=None)

    def _rank(self, column: str, repeated: pd.Series) -> tuple[bool, ...] | None:
        texts = self.table.texts(column)
        values = texts.unique()
        is_number = as_number(values[0]) is not None
        if not 1 < len(values) <= max(FEW, 0 if is_number else min(MOST_TRAITS, len(texts) / 4)):
            return None
        if says(column, f"{text.TIMING}|corr(ect)?|mouse") or (
            is_rating_name(column) and is_number
        ):
            return None
        # Means by the raters' sex have one row for each sex and photo, and single ratings many.
        if says(column, ABOUT_RATERS) and (self.rater or self.repeated(column).any()):
            return None
        if column == FILE and self.rater and not self.table.varies(self.rater, FILE):
            return None  # a participant's file is no question, and its name may be their id
        if text.fold(column) == "name" and self.rater and not self.table.varies(column, self.rater):
            return None  # the participant's own
        asks = column != FILE and any(plain_trait(one) or one.endswith("?") for one in values)
        telling = asks or says(column, CONDITION)
        faces = [*map(self.table.texts, self.apart)] or [pd.Series(0, texts.index)]
        may_tell = self._may_tell(column, values)
        if not (telling or may_tell or repeated.any()):
            return None
        if (self.is_named or not asks) and texts.groupby(faces).nunique().max() < 2:
            return None
        by_rater = [*faces, *map(self.table.texts, filter(None, [self.rater]))]
        within = repeated & (texts.groupby(by_rater).transform("nunique") > 1)
        if telling or may_tell or within.mean() > RETESTED:
            return not within.any(), not says(column, "type"), not telling, is_number
        return None

    def _may_tell(self, column: str, values: Collection[str]) -> bool:
        """Tell whether a column may say what was asked or shown, whatever its name."""
        if says(column, f"{text.BOOKKEEPING}|id") or is_rating_name(column) or column == FILE:
            return False
        are_codes = not (self.is_named or self.is_wide) and len(values) <= MOST_CODES
        if not (are_codes or all(re.fullmatch(r"\D+", value) for value in values)):
            return False
        if self.is_wide:  # there may be a row of means for each question
            return not self.is_named and len(values) == len(self.table.cells)
        if not any(self.table.varies(rated, self.apart[0]) for rated in self.rated):
            return False  # each row only repeats its photo's mean
        return not self.is_named or bool(self.rater and self.table.varies(column, self.rater))

    def choices(self, keys: Keys, as_traits: Keys | None, label: str = "") -> Iterator[Choice]:
        """Yield each way to leave only ratings that can be averaged, the most cautious first."""
        if (column := self.splitting_column()) is None:
            yield self.averaged(keys, label.removeprefix("; "))
            return
        texts = self.table.texts(column)
        values = sorted(texts.value_counts().index, key=lambda v: not re.fullmatch(LAST_EVENT, v))
        if as_traits is not None and not says(column, "type"):
            own = keys | {"trait_column": column} | as_traits
            said = f"{label}; each {column!r} is a trait of its own: {some(values)}"
            yield from replace(self, apart=[*self.apart, column]).choices(own, None, said)
        for value in values[:FEW]:
            own = keys | {"where": keys["where"] | {column: [value]}}
            said = f"{label}; only where {column!r} is {some([value]) or 'empty'}"
            part = replace(self, table=self.table.only(texts == value))
            yield from part.choices(own, as_traits, said)
        if not (self.rater or self.is_wide or column in end_columns(self.table)):
            own = keys | {"rater_column": column}
            said = f"{label}; each {column!r} is a rater: {some(values)}"
            yield from replace(self, rater=column).choices(own, as_traits, said)
        # Counters, and columns that only repeat this one, need no question of their own.
        columns = self.table.unique_columns
        alike = [one for one in columns if says(one, COUNTER) or not self.table.varies(one, column)]
        rest = replace(self, taken=[*self.taken, *alike])
        yield from rest.choices(keys, as_traits, f"{label}; average over {column!r}")

    def averaged(self, keys: Keys, label: str) -> Choice:
        if column := keys.get("trait_column"):  # only the traits that these rows still have
            keys = keys | trait_keys(of_values(self.table.texts(column)))
        return Choice(label, keys | ({"single_ratings": True} if self.are_single else {}))


def ask_rows(ratings: Ratings, where: Keys, draft: Draft) -> None:
    if draft.has("where"):
        return
    if column := ratings.splitting_column():
        _ask_split(ratings, column, where, draft)
    elif ratings.rater and ratings.repeated().mean() > 0.5:
        question = "Raters rated most photos more than once. Was it the same question each time?"
        draft.choose(question, [Choice("yes, so average them", {"where": where})], ["where"])
    elif where:
        draft.write({"where": where}, "Skips the rows between the responses.")


def _ask_split(ratings: Ratings, column: str, where: Keys, draft: Draft) -> None:
    traits = draft.keys["traits"]
    source, *others = traits.values()
    is_settled = others or traits_in(source) or draft.has("traits") or "rating_column" in draft.keys
    as_traits = None if is_settled else {} if ratings.is_wide else {"rating_column": source}
    choices = list(islice(ratings.choices({"where": where}, as_traits), MOST_CHOICES))
    if len(choices) == MOST_CHOICES:
        choices[-1] = ratings.averaged({"where": where}, "average over all of these")
    if all("single_ratings" in choice.keys for choice in choices):  # so it is written only once
        choices = [one.without(["single_ratings"]) for one in choices]
    if not (is_settled or draft.can_ask):
        # Some choices replace the traits, so each must bring its own.
        draft.drop("traits")
        choices = [Choice(one.label, {"traits": traits} | one.keys) for one in choices]
    question = f"The rows differ in {column!r}. Which ratings belong together?"
    # If the user has named the trait, only rows that name it too are a guess.
    own = [one for one in choices if _names_a_trait(one.keys["where"].get(column, []), traits)]
    choices = [*own, *(one for one in choices if one not in own)]
    has_guess = bool(own) or says(column, "type") or not draft.has("traits")
    chosen = choices[draft.choose(question, choices, ["where"], has_guess=has_guess)]
    if "trait_column" in chosen.keys and not draft.is_open("where"):
        rows = chosen_rows(ratings.table, TableOptions(where=chosen.keys["where"]))
        choose_traits(of_values(rows.texts(chosen.keys["trait_column"])), draft)


def _names_a_trait(values: list[str], traits: Collection[str]) -> bool:
    return any((plain_trait(value) or value) in traits for value in values)


def ask_marked(table: Table, draft: Draft) -> None:
    key = "leave_out_responses"
    marked = marked_responses(table).items()
    counts = {kind: (rows.index[rows] % PER_SLOT).nunique() for kind, rows in marked if rows.any()}
    if not counts or draft.has(key):
        return
    found = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
    if not draft.can_ask:
        draft.suggest({key: [*counts]}, f"All rows are used. To leave out {found}:")
        return
    kinds = dict.fromkeys([(), *((kind,) for kind in counts), tuple(counts)])
    choices = [Choice(f"leave out {' and '.join(own) or 'none'}", {key: [*own]}) for own in kinds]
    draft.choose(f"Some rows are marked: {found}. Leave them out?", choices, [key])
