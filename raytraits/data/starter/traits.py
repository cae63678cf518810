"""Asks which columns hold ratings, and of what."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from raytraits.data import text
from raytraits.data.photos import fits
from raytraits.data.ratings.directions import end_columns
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.ratings.trait_rows import misspellings
from raytraits.data.starter import prompts
from raytraits.data.starter.columns import FILLERS, is_rating_name, plain_trait, rating_columns
from raytraits.data.starter.draft import Choice, Draft, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.text import fold, loose_id, says, traits_in, words
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.study.dataset import EACH_TRAIT, RESERVED_TRAITS
from raytraits.study.tables import listed

UNNAMED = "impression"
COUNTED = r"responses|ratings|answers|judge?ments|votes"
MOST_TRAITS, MOST_CANDIDATES = 100, 8


@dataclass(frozen=True)
class Rated:
    """Something that may have been rated: a column, a run of columns, or a value in a column."""

    source: str  # the table's name for it
    label: str
    trait: str | None  # if it plainly is one
    likely: bool = True
    also_called: tuple[str, ...] = ()
    photos: frozenset[str] = frozenset()  # of a run of columns

    @property
    def name(self) -> str:
        own = [word for word in words(self.source) if not says(word, FILLERS)]
        short = own and len(self.source) <= 30
        name = re.sub(r"[^\w.-]+", "_", self.source).strip("_") if short else UNNAMED
        return self.trait or (f"rated_{name}" if name in RESERVED_TRAITS else name)


def ask_traits(naming: Naming, table: Table, rater: str | None, draft: Draft) -> None:
    """`table` has the rows that name photos. Its ratings may be sorted by column, row or file."""
    if naming.families:
        options = _joined_blocks([_of_family(naming, filling) for filling in naming.families])
    else:
        options = _of_columns(table, naming.column or "", rater)
    by_rows = len(naming.families) <= 1 and not any(one.trait for one in options)
    given = draft.given.get("traits")
    by_columns = isinstance(given, dict) and all(table.has(str(one)) for one in given.values())
    may_sort = (by_rows and not by_columns) or draft.has("trait_column")
    if may_sort and (sorting := _sorting(naming, table, draft)):
        keys, values = sorting
        if not naming.families and not draft.has("rating_column"):
            offered = options if draft.can_ask else [o for o in options if o.likely] or options
            choices = [Choice(one.label, {"rating_column": one.source}) for one in offered]
            question = "Which column holds the ratings?"
            draft.choose(question, choices[:MOST_CANDIDATES], ["rating_column"], _is_alone(options))
        draft.write(keys, "Says which trait was rated.")
        options = values
    elif by_rows and table.has(FILE) and "sheet" not in draft.keys:
        _ask_files(list(table.texts(FILE).unique()), draft)
    choose_traits(options, draft)


def choose_traits(options: list[Rated], draft: Draft) -> None:
    if draft.has("traits"):
        draft.given["traits"] = _as_given(draft.given["traits"], options)
        draft.write({"traits": None})
        return
    plain = [one for one in options if one.trait]
    best = [one for one in plain if one.trait in text.USUAL_TRAITS] or plain
    # Beside trust_f, trust_m is no mean.
    about = Counter(one.trait or "".join(traits_in(one.source)) for one in options if one.likely)
    proven = all(about[str(one.trait)] == 1 for one in best) if best else _is_alone(options)
    best = list({one.trait: one for one in reversed(best)}.values())[::-1] or options[:1]
    if draft.can_ask:
        labels = [one.label for one in options]
        guesses = [options.index(one) for one in best if one.likely]
        ticked = prompts.tick("Which hold the ratings?", labels, guesses)
        names: dict[str, Rated] = {}
        for one in (options[number] for number in ticked):
            taken = [name for name, other in names.items() if not _are_blocks(one, other)]
            name = one.trait if one.trait and one.trait not in taken else _asked_name(one, taken)
            names[name] = _joined(names[name], one) if name in names else one
        draft.write(_keys(names))
    elif proven:
        others = some((one.source for one in options if one not in best and one.likely), 20)
        why = "Your name for each trait, then the table's."
        draft.write(trait_keys(best), f"{why} It also has: {others}." if others else why)
    else:
        likely = [one for one in options if one.likely] or options
        choices = [Choice(one.label, trait_keys([one])) for one in likely[:MOST_CANDIDATES]]
        if len(best) > 1:
            choices.insert(0, Choice(some(one.source for one in best), trait_keys(best)))
        elif len(likely) > 1:
            choices.append(Choice("all of them", trait_keys(likely)))
        draft.leave_open(
            "Which hold the ratings? Name each trait as you like.", choices, ["traits"]
        )


def trait_keys(chosen: Iterable[Rated]) -> Keys:
    names: dict[str, Rated] = {}
    for number, one in enumerate(chosen, 1):
        names[f"{one.name}_{number}" if one.name in names else one.name] = one
    return _keys(names)


def _keys(names: dict[str, Rated]) -> Keys:
    return {"traits": {name: one.source or name for name, one in names.items()}}


def _asked_name(rated: Rated, taken: Iterable[str]) -> str:
    def problem(name: str) -> str | None:
        if (plain_trait(name) or name) in (*taken, *RESERVED_TRAITS) or ":" in name:
            return "That name is taken, or has a colon."
        return None

    question = f"Which trait was rated in {some([rated.source or 'these columns'])}?"
    name = prompts.text(question, replace(rated, trait=None).name, problem)
    return plain_trait(name) or name


def _is_alone(options: list[Rated]) -> bool:
    """Tell whether only one thing can be the ratings, and is called nothing but that."""
    if len(likely := [one.source for one in options if one.likely]) != 1:
        return False
    is_plain = all(says(word, FILLERS) for word in words(likely[0]))
    return not likely[0] or (is_plain and is_rating_name(likely[0]))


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
        traits[name] = (rated.source or name) if rated else source
    return traits


def _of_columns(table: Table, image_column: str, rater: str | None) -> list[Rated]:
    names = table.texts(image_column)
    repeated = len(names) >= 1.5 * names.nunique()
    columns = rating_columns(table, names != "", [image_column, rater])
    # Among single ratings, a value that is fixed for each photo or rater may only describe them.
    units = [image_column, *filter(None, [rater])] if repeated else []
    fixed = {column for column in columns if not all(table.varies(column, u) for u in units)}
    has_answers = any(map(is_rating_name, {*columns} - fixed))
    options = []
    for column in sorted(columns, key=lambda one: (not is_rating_name(one), one in fixed)):
        cells = [cell for cell in table.texts(column).unique() if cell]
        question = table.questions.get(table.position(column), "")
        likely = is_rating_name(column) or not (column in fixed or says(column, text.NOT_A_RATING))
        note = ""
        if repeated and not table.varies(column, image_column):
            note = " (fixed for each photo, so no single ratings)"
        elif not repeated and says(column, COUNTED) and all(map(str.isdigit, cells)):
            note, likely = " (perhaps a count)", False
        is_plain = likely and not (column in fixed and has_answers) and not {*cells} <= {"0", "1"}
        trait = (plain_trait(column) or plain_trait(question)) if is_plain else None
        options.append(Rated(column, f"{column}{note}: {some(cells, 4)}", trait, likely))
    if not options:
        raise RaytraitsError(
            f"No column of {table.origin} holds ratings in the rows where {image_column!r} names "
            "a photo. They may be numbers, choices such as '7 - Very much', or inside JSON."
        )
    return sorted(options, key=lambda one: not one.likely)


def _of_family(naming: Naming, filling: str) -> Rated:
    table, family = naming.table, naming.families[filling]
    headers = [table.header[at] for at in family.names]
    asked = [_question(table, at, name) for at, name in family.names.items()]
    # Columns whose headers are alike may still ask different things.
    pairs = zip(asked, family.names.values(), strict=True)
    agree = len({frozenset(words(one)).difference(words(name)) for one, name in pairs}) == 1
    own = " ".join(word for word in words(filling or family.text) if not says(word, text.RATER))
    trait = plain_trait(filling or family.text) or plain_trait(own) or plain_trait(asked[0])
    about = f"{some(headers, 2)} ({some(asked)})" if any(asked) else some(headers, 2)
    about += "" if agree else ", which would average different questions"
    label = f"{about}: {some(table.cells[list(family.names)].melt().value.unique(), 4)}"
    photos = frozenset(family.names.values() if naming.column is None else ())
    names = (*headers, family.text.strip("_ -."))
    return Rated(filling, label, trait if agree else None, agree, names, photos)


def _question(table: Table, column: int, photo: str) -> str:
    parts = table.questions.get(column, "").split(" - ")
    return next((part for part in reversed(parts) if photo not in part.split()), "")


def _are_blocks(one: Rated, other: Rated) -> bool:
    """Tell whether two runs of columns are about different photos, as men's and women's."""
    return bool(one.photos) and one.photos.isdisjoint(other.photos)


def _joined(one: Rated, other: Rated) -> Rated:
    both = replace(one, source=f"{one.source}|{other.source}", photos=one.photos | other.photos)
    return replace(both, also_called=one.also_called + other.also_called)


def _joined_blocks(options: list[Rated]) -> list[Rated]:
    joined: list[Rated] = []
    for one in options:
        same = (n for n, other in enumerate(joined) if one.trait and one.trait == other.trait)
        if (first := next((n for n in same if _are_blocks(one, joined[n])), None)) is None:
            joined.append(one)
        else:
            joined[first] = _joined(joined[first], one)
    return joined


def _sorting(naming: Naming, table: Table, draft: Draft) -> tuple[Keys, list[Rated]] | None:
    """Find the column, or the part of the files' names, that plainly says which trait was rated."""
    if column := draft.given.get("trait_column"):
        return {"trait_column": column}, of_values(table.texts(column))
    if table.has(FILE) and not draft.has("sheet"):
        files = table.texts(FILE).unique()
        spelt = dict.fromkeys(word for file in files for word in words(file) if traits_in(word))
        # *trust* would also take the files named untrustworthy.
        exact = all((word in fold(f)) == (word in words(f)) for word in spelt for f in files)
        if exact and len(traits_in(" ".join(spelt))) > 1:
            options = [Rated(one, f"the tables named *{one}*", plain_trait(one)) for one in spelt]
            return {"sheet": f"*{EACH_TRAIT}*"}, options
    # A trait is named after the high end of its scale.
    skipped = FILE, naming.column, *end_columns(table)[:1]
    for column in table.unique_columns:
        values = table.texts(column).unique()
        if column not in skipped and 1 < len(values) <= MOST_TRAITS:
            named = says(column, "trait|attribute|dimension") and not is_rating_name(column)
            if named or len({plain_trait(value) for value in values} - {None}) > 1:
                return {"trait_column": column}, of_values(table.texts(column))
    return None


def _ask_files(files: list[str], draft: Draft) -> None:
    """Words in which the files' names differ may be raters' names, or may say what was asked."""
    paths = [fold(file.rpartition(".")[0]) for file in files]
    counts = Counter(word for path in paths for word in dict.fromkeys(words(path)))
    choices = []
    for word, count in counts.most_common():
        is_id = len(word) < 3 or re.fullmatch("[a-f]+", word)
        if count < len(files) and not is_id:
            is_first = any(path.startswith(word) for path in paths)
            glob = f"{word}[!a-z]*" if is_first else f"*[!a-z]{word}[!a-z]*"
            own = some(file for file in files if fits(file, glob))
            choices.append(Choice(f"only those named {word}: {own}", {"sheet": glob}))
    if choices:
        every = Choice(f"all {len(files):,}, since they answer one question", {"sheet": "*"})
        question = f"The files are named {some(files)}. Which belong together?"
        draft.choose(question, [every, *choices[:MOST_CANDIDATES]], ["sheet"])


def of_values(values: pd.Series) -> list[Rated]:
    """Give each value in its commonest spelling, without blank and misspelt ones."""
    counts = values.value_counts()
    commonest = {loose_id(str(value)): str(value) for value in counts.index[::-1]}
    counts = counts.groupby(lambda value: commonest[loose_id(value)]).sum()
    wrong = {
        one for value, rows in counts.items() for one in misspellings(str(value), rows, counts)
    }
    return [
        Rated(str(value), f"{value} ({rows:,} rows)", plain_trait(str(value)))
        for value, rows in counts.items()
        if value not in wrong and loose_id(str(value)) not in text.MISSING
    ]
