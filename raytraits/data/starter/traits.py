"""Asks which of the table's answers are ratings, and of what."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from raytraits.data import text
from raytraits.data.ratings.directions import end_columns
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.ratings.trait_rows import misspellings
from raytraits.data.starter import prompts
from raytraits.data.starter.draft import Choice, Draft, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.starter.options import UNNAMED, Rated, of_values
from raytraits.data.starter.reading import Reader
from raytraits.data.text import (
    FILLERS,
    fold,
    is_rating_name,
    loose_id,
    plain_trait,
    says,
    traits_in,
    words,
)
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.study.dataset import EACH_TRAIT, RESERVED_TRAITS
from raytraits.study.tables import listed

MOST_TRAITS, MOST_CANDIDATES = 100, 12


def ask_traits(naming: Naming, options: list[Rated], reader: Reader, draft: Draft) -> None:
    """The ratings may be sorted into traits by column, by row or by file."""
    by_rows = len(naming.families) <= 1 and not any(one.trait for one in options)
    given = draft.given.get("traits")
    by_columns = isinstance(given, dict) and all(reader.table.has(str(c)) for c in given.values())
    may_sort = (by_rows and not by_columns) or draft.has("trait_column")
    table = reader.shaped(draft.keys)
    if options and not options[0].reading.problem:  # other rows may hold other words
        table = table.only(table.cells.index.to_series().isin(options[0].reading.ratings.row))
    if may_sort and (sorting := _sorting(naming, table, draft)):
        if not naming.families and not draft.has("rating_column"):
            choices = [Choice(one.label, {"rating_column": one.source}) for one in options]
            question = "Which column holds the ratings?"
            draft.choose(question, choices, ["rating_column"], _is_alone(options))
        draft.write(sorting[0], "Says which trait was rated.")
        options = of_values(sorting[1], reader, draft.keys)
    choose_traits(options, draft)


def choose_traits(options: list[Rated], draft: Draft) -> None:
    if draft.has("traits"):
        draft.given["traits"] = _as_given(draft.given["traits"], options)
        draft.write({"traits": None})
        return
    plain = [one for one in options if one.trait]
    best = [one for one in plain if one.trait in text.USUAL_TRAITS] or plain
    # Beside trust_f, trust_m is no mean. Blocks about different photos are one trait.
    about = Counter(
        one.trait or "".join(traits_in(one.source))
        for at, one in enumerate(options)
        if one.likely and not any(one.trait == o.trait and one.is_block_of(o) for o in options[:at])
    )
    proven = all(about[str(one.trait)] == 1 for one in best) if best else _is_alone(options)
    best, ticked = best or options[:1], []
    # Any other column may hold a further trait, unless the one that is proven is called rating.
    is_asked = draft.can_ask and not (proven and (len(options) == 1 or not plain))
    if is_asked:
        start = [at for at, one in enumerate(options) if proven and one in best]
        numbers = prompts.tick("Which hold the ratings?", [one.label for one in options], start)
        ticked = [options[at] for at in numbers]
    if ticked or (proven and not is_asked):
        chosen = ticked or best
        others = some((o.source for o in options if o.likely and o not in chosen), 20)
        why = "Your name for each trait, then the table's."
        why += f" It also has: {others}." if others else ""
        draft.write(trait_keys(chosen, draft.can_ask), why)
        return
    choices = [Choice(one.label, trait_keys([one])) for one in options[:MOST_CANDIDATES]]
    if len(likely := best if len(best) > 1 else [one for one in options if one.likely]) > 1:
        together = Choice(f"all of {some(one.source for one in likely)}", trait_keys(likely))
        choices.insert(0 if len(best) > 1 else len(choices), together)
    draft.leave_open("Which hold the ratings? Name each trait as you like.", choices, ["traits"])


def trait_keys(chosen: Iterable[Rated], ask: bool = False) -> Keys:
    names: dict[str, list[Rated]] = {}
    for number, one in enumerate(chosen, 1):
        taken = [name for name, own in names.items() if not all(map(one.is_block_of, own))]
        name = f"{one.name}_{number}" if one.name in taken else one.name
        if ask and (one.name == UNNAMED or one.name in taken):
            name = _asked_name(replace(one, trait=None), taken)
        names.setdefault(name, []).append(one)
    traits = {name: "|".join(one.source for one in own) or name for name, own in names.items()}
    worst = {name: own[0].worst for name, own in names.items() if own[0].worst}
    return {"traits": traits} | ({"worst": worst} if worst else {})


def _asked_name(rated: Rated, taken: Iterable[str]) -> str:
    def problem(name: str) -> str | None:
        if (plain_trait(name) or name) in (*taken, *RESERVED_TRAITS) or ":" in name:
            return "That name is taken, or has a colon."
        return None

    question = f"Which trait was rated in {some([rated.source or 'these columns'])}?"
    name = prompts.text(question, rated.name, problem)
    return plain_trait(name) or name


def _is_alone(options: list[Rated]) -> bool:
    """Tell whether only one thing can be the ratings, and is called nothing but that."""
    others = (
        o for o in options if o.likely or not (says(o.source, text.NOT_A_RATING) or o.is_fixed)
    )
    if len(likely := [one.source for one in (options if len(options) == 1 else others)]) != 1:
        return False
    is_plain = all(says(word, FILLERS) for word in words(likely[0]))
    return options[0].likely and (not likely[0] or (is_plain and likely[0] == options[0].source))


def _as_given(given: dict[str, str] | list[str] | str, options: list[Rated]) -> dict[str, str]:
    """Let a trait be given by its column, by any one of its columns, or by its name alone."""
    known = {fold(one.trait): one for one in reversed(options) if one.trait}
    known |= {fold(name): one for one in options for name in (*one.also_called, one.source)}
    traits = {}
    for name in listed(given):
        source = str(given[name] if isinstance(given, dict) else name)
        rated = known.get(fold(source))
        if name == source:
            if not (rated or _is_alone(options)):
                hint = nearest_hint(name, [one.source for one in options])
                raise RaytraitsError(f"No ratings are called {name!r}; {hint}. Give NAME=COLUMN.")
            name, rated = plain_trait(name) or (rated and rated.trait) or name, rated or options[0]
        if rated:
            blocks = (o for o in options if o.trait == rated.trait and o.is_block_of(rated))
            source = "|".join(one.source for one in [rated, *(blocks if rated.trait else ())])
        traits[name] = source or name
    return traits


def _sorting(naming: Naming, table: Table, draft: Draft) -> tuple[Keys, list[str]] | None:
    """Find the column, or the part of the files' names, that plainly says which trait was rated."""
    if column := draft.given.get("trait_column"):
        return {"trait_column": column}, spellings(table.texts(column))
    if table.has(FILE) and not draft.has("sheet"):
        files = table.texts(FILE).unique()
        spelt = dict.fromkeys(word for file in files for word in words(file) if traits_in(word))
        # *trust* would also take the files named untrustworthy.
        exact = all((word in fold(f)) == (word in words(f)) for word in spelt for f in files)
        if exact and len(traits_in(" ".join(spelt))) > 1:
            return {"sheet": f"*{EACH_TRAIT}*"}, list(spelt)
    # A trait is named after the high end of its scale.
    skipped = FILE, naming.column, *end_columns(table)[:1]
    for column in table.unique_columns:
        values = table.texts(column).unique()
        if column not in skipped and 1 < len(values) <= MOST_TRAITS:
            named = says(column, "trait|attribute|dimension") and not is_rating_name(column)
            if named or len({plain_trait(value) for value in values} - {None}) > 1:
                return {"trait_column": column}, spellings(table.texts(column))
    return None


def spellings(values: pd.Series) -> list[str]:
    """Give each value in its commonest spelling, without blank and misspelt ones."""
    counts = values.value_counts()
    commonest = {loose_id(str(value)): str(value) for value in counts.index[::-1]}
    counts = counts.groupby(lambda value: commonest[loose_id(value)]).sum()
    wrong = {one for value, n in counts.items() for one in misspellings(str(value), n, counts)}
    return [one for one in counts.index if one not in wrong and loose_id(one) not in text.MISSING]
