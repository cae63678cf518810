"""Asks which rows belong together, so that answers to different questions are never averaged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pandas as pd

from raytraits.data import text
from raytraits.data.photos import file_name_in
from raytraits.data.ratings.exports import written_by_a_tool
from raytraits.data.ratings.responses import marked_responses
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.starter.columns import is_rating_name, plain_trait
from raytraits.data.starter.draft import FEW, Choice, Draft, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.starter.traits import choose_traits, of_values, trait_keys
from raytraits.data.text import as_number, says, traits_in

EVENT = r"type|zone|screen|task|event|display|phase|part|block|component|object|sender|routine"
CONDITION = (
    rf"{EVENT}|cond(ition)?|question|prompt|instructions?|measure|variable|scale|exp(eriment)?"
    r"|version|trait|judge?ment"
)
ABOUT_RATERS = rf"{text.RATER}|age|sex|gender|browser|device|os|monitor|viewport|psychopy|tree"
MOST_CHOICES = 24
REPEATED = 0.25  # up to this share of a rater's faces, a second showing is taken for a retest


def ask_events(naming: Naming, table: Table, rated: list[int], draft: Draft) -> Keys:
    """Return the `where` that skips the rows between responses, such as a screen's start."""
    if naming.column is None or draft.has("where"):
        return {}
    names = table.texts(naming.column)
    about_face = names.isin(
        [n for n in names.unique() if n in naming.found or file_name_in(n) or n.isalnum()]
    )
    numbers = pd.concat([table.has_number(at) for at in rated], axis=1).any(axis=1)
    worded = pd.concat([_is_worded(table, at) for at in rated], axis=1).any(axis=1)
    good, junk = numbers & about_face, worded | (numbers & ~about_face)
    where, skipped = {}, pd.Series(False, junk.index)
    for column in table.unique_columns if junk.any() and good.any() else ():
        values = list(table.texts(column)[good].unique())
        others = junk & ~table.texts(column).isin(values)
        better = others.sum() > skipped.sum() or (
            others.sum() == skipped.sum() > 0 and len(values) == 1 and says(column, "type")
        )
        if says(column, EVENT) and len(values) <= FEW and better:
            where, skipped = {column: values}, others
    if (junk & ~skipped & (names == "")).any() and written_by_a_tool(table.header):
        draft.write({"where_not": {naming.column: [""]}}, "Skips answers that are about no photo.")
    return where


def _is_worded(table: Table, column: int) -> pd.Series:
    texts = table.texts(column)
    return texts.isin([cell for cell in texts.unique() if table.read(cell) is None])


@dataclass(frozen=True)
class Ratings:
    """The rows that hold ratings, and the columns by which they are already told apart."""

    table: Table
    apart: list[str]  # what was rated: the photo and the trait
    rater: str | None
    taken: list[str]
    row_each: bool  # whether each row is a rater

    def repeated(self) -> pd.Series:
        """Mark the rows that share their photo, their trait and, if known, their rater."""
        columns = [*self.apart, *filter(None, [self.rater])]
        if self.row_each or not columns:
            return pd.Series(False, self.table.cells.index)
        return self.table.cells.duplicated(list(map(self.table.position, columns)), keep=False)

    def splitting_column(self) -> str | None:
        """Find a column whose values may stand for different questions about the same photo."""
        table, repeated, found = self.table, self.repeated(), []
        faces = [*map(table.texts, self.apart)] or [pd.Series(0, table.cells.index)]
        by_rater = [*faces, *map(table.texts, filter(None, [self.rater]))]
        for column in table.unique_columns:
            texts = table.texts(column)
            values = texts.unique()
            if column in (*self.apart, *self.taken, self.rater) or not 1 < len(values) <= FEW:
                continue
            if says(column, f"{text.TIMING}|{ABOUT_RATERS}|corr(ect)?") or (
                is_rating_name(column) and not says(column, CONDITION)
            ):
                continue
            telling = says(column, CONDITION) or (
                column != FILE and any(plain_trait(v) or v.endswith("?") for v in values)
            )
            within = (texts.groupby(by_rater).transform("nunique") > 1) & repeated
            if within.mean() > 0.1 or (telling and texts.groupby(faces).nunique().max() > 1):
                found.append(
                    (not within.any(), not telling, as_number(values[0]) is not None, column)
                )
        return min(found, key=lambda one: one[:3])[-1] if found else None

    def choices(self, keys: Keys, as_traits: Keys | None, label: str = "") -> Iterator[Choice]:
        """Yield each way to leave only ratings that can be averaged, the most cautious first."""
        if (column := self.splitting_column()) is None:
            yield Choice(label.removeprefix("; "), keys)
            return
        texts, rest = self.table.texts(column), replace(self, taken=[*self.taken, column])
        values = list(texts.value_counts().index)
        if as_traits is not None:
            own = {"trait_column": column} | as_traits | trait_keys(of_values(texts))
            said = f"{label}; each {column!r} is a trait of its own: {some(values)}"
            yield from replace(self, apart=[*self.apart, column]).choices(keys | own, None, said)
        for value in values:
            where = keys | {"where": keys["where"] | {column: [value]}}
            said = f"{label}; only where {column!r} is {some([value]) or 'empty'}"
            yield from replace(rest, table=self.table.only(texts == value)).choices(
                where, as_traits, said
            )
        if not (self.rater or self.row_each):
            said = f"{label}; each {column!r} is a rater: {some(values)}"
            yield from replace(rest, rater=column).choices(
                keys | {"rater_column": column}, as_traits, said
            )
        yield from rest.choices(keys, as_traits, f"{label}; average over {column!r}")


def ask_rows(ratings: Ratings, where: Keys, draft: Draft) -> None:
    if draft.has("where"):
        return
    traits = draft.keys["traits"]
    source = next(iter(traits.values()))
    could_be_any = (
        len(traits) == 1
        and not traits_in(source)
        and not draft.has("traits")
        and not {"trait_column", "rating_column"} & set(draft.keys)
    )
    as_traits = ({} if ratings.row_each else {"rating_column": source}) if could_be_any else None
    if column := ratings.splitting_column():
        question = f"Rows about the same photo differ in {column!r}. Which ratings belong together?"
        *choices, last = islice(ratings.choices({"where": where}, as_traits), 10 * MOST_CHOICES)
        choices = [*choices[: MOST_CHOICES - 1], last]
        if could_be_any and not draft.can_ask:
            # One of the choices replaces the traits, so each must bring its own.
            draft.drop("traits")
            choices = [Choice(one.label, {"traits": traits} | one.keys) for one in choices]
        chosen = choices[draft.choose(question, choices, ["where"])]
        if draft.can_ask and "trait_column" in chosen.keys and not draft.is_open("where"):
            choose_traits(of_values(ratings.table.texts(chosen.keys["trait_column"])), draft)
    elif ratings.rater and ratings.repeated().mean() > 2 * REPEATED:
        question = "Raters rated most photos more than once. Was it the same question each time?"
        draft.choose(question, [Choice("yes, so average them", {"where": where})], ["where"])
    elif where:
        draft.write({"where": where}, "Skips the rows between the responses.")


def ask_marked(table: Table, draft: Draft) -> None:
    counts = {kind: int(rows.sum()) for kind, rows in marked_responses(table).items() if rows.any()}
    if not counts or draft.has("leave_out_responses"):
        return
    found = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
    if draft.can_ask:
        kinds = [[], *([kind] for kind in counts), *([[*counts]] if len(counts) > 1 else [])]
        choices = [
            Choice(f"leave out {' and '.join(own) or 'none'}", {"leave_out_responses": own})
            for own in kinds
        ]
        draft.choose(
            f"Some rows are marked: {found}. Leave them out?", choices, ["leave_out_responses"]
        )
    else:
        draft.suggest(
            {"leave_out_responses": [*counts]}, f"All rows are used. To leave out {found}:"
        )
