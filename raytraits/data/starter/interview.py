"""Goes through the questions of `init`, each building on the answers before it."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from raytraits.data import text
from raytraits.data.photos import list_photos
from raytraits.data.ratings.layouts import read_photo_names
from raytraits.data.ratings.raters import RATER_ID, guess_rater_column
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.ratings.tables import chosen_rows
from raytraits.data.starter.columns import FILLERS
from raytraits.data.starter.draft import FEW, Draft, Keys
from raytraits.data.starter.finding import find_table
from raytraits.data.starter.kinds import ask_kinds, rated_photos
from raytraits.data.starter.naming import Naming, ask_naming
from raytraits.data.starter.people import ask_people
from raytraits.data.starter.rows import Ratings, ask_events, ask_marked, ask_rows
from raytraits.data.starter.scale import ask_scale
from raytraits.data.starter.stock import Stock
from raytraits.data.starter.traits import ask_traits
from raytraits.data.text import as_number, says, words
from raytraits.study.tables import TableOptions


def interview(folder: Path, path: Path, names: Path | None, draft: Draft) -> int:
    """Fill in the draft, and return the number of people who are pictured."""
    renamed = read_photo_names(names) if names else None
    stock = Stock(folder, list_photos(folder), draft.given.get("image_pattern"), renamed)
    naming = ask_naming(find_table(path, stock, draft), stock, draft)
    ask_kinds(naming, draft)
    rater = draft.given.get("rater_column") or _rater_column(naming)
    ask_traits(naming, _rows(naming, draft.keys), rater, draft)
    where = ask_events(naming, naming.table, _rated_columns(naming, draft.keys), draft)
    ask_rows(_ratings(naming, {"where": where} | draft.keys, rater), where, draft)
    ratings = _ratings(naming, draft.keys, rater)
    _write_raters(naming, ratings, draft)
    ask_marked(ratings.table, draft)
    # The scale must also hold the ratings of photos that are not there.
    cells = _rows(naming, draft.keys, all_names=True).cells[_rated_columns(naming, draft.keys)]
    ask_scale(ratings.table, cells.melt().value.value_counts(sort=False), draft)
    facts = _facts_of_photos(naming, ratings)
    people = ask_people(rated_photos(naming, draft), facts, draft)
    _suggest_groups(naming, ratings, facts, draft)
    draft.finish()
    return people


def _rater_column(naming: Naming) -> str | None:
    table = naming.table
    if naming.column and not naming.families:
        return guess_rater_column(
            table.only(table.texts(naming.column).isin(naming.found)), naming.column
        )
    ids = (
        column for column in table.unique_columns if re.fullmatch(RATER_ID, " ".join(words(column)))
    )
    # Without a column each row is a rater, so one is needed only for its ids.
    return (
        None
        if naming.column
        else next((c for c in ids if table.texts(c).is_unique and all(table.texts(c))), None)
    )


def _rows(naming: Naming, keys: Keys, all_names: bool = False) -> Table:
    """Return the rows that name photos, and that the keys choose."""
    table = chosen_rows(
        naming.table, TableOptions(**{k: keys[k] for k in ("where", "where_not") if k in keys})
    )
    if "trait_column" in keys and isinstance(traits := keys.get("traits"), dict):
        table = table.only(table.holds(keys["trait_column"], list(traits.values())))
    if naming.column is None:
        return table
    names = table.texts(naming.column)
    return table.only(names != "" if all_names else names.isin(naming.found))


def _rated_columns(naming: Naming, keys: Keys) -> list[int]:
    sources = keys["traits"].values()
    if naming.families:
        families = [
            one for filling, one in naming.families.items() if not filling or filling in sources
        ]
        return [at for family in families for at in family.names]
    return [
        naming.table.position(one)
        for one in ([keys["rating_column"]] if "rating_column" in keys else sources)
    ]


def _ratings(naming: Naming, keys: Keys, rater: str | None) -> Ratings:
    table, rated = _rows(naming, keys), _rated_columns(naming, keys)
    cells = table.cells[rated]
    answers = [
        cell
        for cell in cells.melt().value.unique()
        if table.read(cell) is None or pd.notna(table.read(cell))
    ]
    table = table.only(cells.isin(answers).any(axis=1))
    apart = [naming.column, keys.get("trait_column"), *keys.get("photos_by", {})]
    if "{trait}" in keys.get("sheet", ""):
        table = table.with_columns(
            {"(trait)": table.texts(FILE).map(lambda name: str(text.traits_in(name)))}
        )
        apart.append("(trait)")
    elif len(rated) > 1 and not naming.families:
        # Each trait may have rows of its own, as well as a column.
        table = table.with_columns(
            {"(trait)": table.cells[rated].isin(answers).astype(int).astype(str).sum(axis=1)}
        )
        apart.append("(trait)")
    taken = [table.header[at] for family in naming.families.values() for at in family.names]
    taken += [table.header[at] for at in rated]
    return Ratings(
        table,
        list(filter(None, apart)),
        keys.get("rater_column", rater),
        taken,
        naming.column is None,
    )


def _write_raters(naming: Naming, ratings: Ratings, draft: Draft) -> None:
    repeated = replace(ratings, rater=None).repeated().mean() > 0.25 or draft.is_open("where")
    single = not naming.families and (repeated or bool(ratings.rater))
    if single:
        draft.write({"single_ratings": True}, "Each row is one rater's; they are averaged.")
    if ratings.rater and ratings.rater != FILE and not draft.is_open("where"):
        if all(ratings.table.texts(ratings.rater)):
            draft.write({"rater_column": ratings.rater})
    elif single and not ratings.rater and not draft.is_open("where"):
        draft.suggest({"rater_column": "rater"}, "If a column says who gave each rating:")
    if not (single or naming.families or draft.is_open("traits")) and (
        norms := _norms(ratings.table, draft.keys)
    ):
        draft.write({"norms": norms}, "These give the ceiling.")


def _norms(table: Table, keys: Keys) -> Keys:
    """Find each trait's SD and number of raters, in columns that are named after its mean's."""

    def beside(mean: str, kind: str) -> str | None:
        stem = [word for word in words(mean) if not says(word, FILLERS)]
        for wanted in (stem, []) if kind == text.COUNT or len(means) == 1 else (stem,):
            named = [
                c
                for c in table.unique_columns
                if says(c, kind)
                and [w for w in words(c) if not says(w, f"{kind}|{FILLERS}|of|number")] == wanted
            ]
            if len(named) == 1 and table.has_number(named[0]).any():
                return named[0]
        return None

    means = {trait: keys.get("rating_column", column) for trait, column in keys["traits"].items()}
    found = {
        trait: {"sd": beside(mean, text.SD), "count": beside(mean, text.COUNT)}
        for trait, mean in means.items()
    }
    return {trait: norm for trait, norm in found.items() if all(norm.values())}


def _facts_of_photos(naming: Naming, ratings: Ratings) -> dict[str, dict[str, str]]:
    """Return the columns that have one value for each name, with that value for each photo."""
    if naming.column is None:
        return {}
    table, names = ratings.table, ratings.table.texts(naming.column)
    first = ~names.duplicated()
    return {
        column: {
            photo: value
            for name, value in zip(names[first], table.texts(column)[first], strict=True)
            for photo in naming.found[name]
        }
        for column in table.unique_columns
        if column not in (*ratings.apart, *ratings.taken, FILE)
        and not table.varies(column, naming.column)
    }


def _suggest_groups(
    naming: Naming, ratings: Ratings, facts: dict[str, dict[str, str]], draft: Draft
) -> None:
    def is_few(values: set[str]) -> bool:
        return 1 < len(values) <= FEW and all(as_number(value) is None for value in values)

    if subgroups := [
        column
        for column, values in facts.items()
        if is_few({*values.values()}) and 2 * len({*values.values()}) <= len(values)
    ]:
        draft.suggest({"subgroups": subgroups}, "To see errors by kind of face:")
    table = ratings.table
    groups = [
        c
        for c in table.unique_columns
        if c not in (*facts, ratings.rater)
        and says(c, "sex|gender")
        and is_few({*table.texts(c).unique()})
    ]
    if groups and (ratings.rater or ratings.row_each):
        draft.suggest({"rater_groups": groups}, "To compare groups of raters:")
