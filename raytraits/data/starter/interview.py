"""Goes through the questions of `init`, each building on the answers before it."""

from pathlib import Path

from raytraits.data import text
from raytraits.data.photos import list_photos
from raytraits.data.ratings.face_columns import photos_of_columns
from raytraits.data.ratings.layouts import read_photo_names
from raytraits.data.ratings.raters import guess_rater_column, rater_id_columns
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.starter.direction import ask_direction
from raytraits.data.starter.draft import FEW, Choice, Draft
from raytraits.data.starter.families import Family, literal
from raytraits.data.starter.finding import find_table
from raytraits.data.starter.kinds import ask_kinds, rated_photos
from raytraits.data.starter.naming import LIKELY, Naming, disagree
from raytraits.data.starter.options import Rated, options_of
from raytraits.data.starter.people import ask_people
from raytraits.data.starter.reading import Reader
from raytraits.data.starter.rows import ask_rows
from raytraits.data.starter.scale import ask_places, ask_scales
from raytraits.data.starter.stock import Stock
from raytraits.data.starter.traits import ask_traits
from raytraits.data.text import FILLERS, as_number, fold, says, words
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import EACH_TRAIT

NAMING_KEYS = ["image_column", "face_columns", "shown", "rater_columns"]
NAMING_KEYS += ["photo_above", "list_separator"]
Facts = dict[str, dict[str, str]]  # by column, each photo's value


def interview(folder: Path, path: Path, names: Path | None, draft: Draft) -> int:
    """Fill in the draft, and return the number of people who are pictured."""
    renamed = read_photo_names(names) if names else None
    stock = Stock(folder, list_photos(folder), draft.given.get("image_pattern"), renamed)
    table, namings = find_table(path, stock, draft)
    naming = _ask_naming(namings, reader := Reader(table, stock), draft)
    rows = reader.shaped(draft.keys)
    if naming.column:
        rows = rows.only(rows.texts(naming.column).isin(naming.found))
    ask_kinds(naming, rows, draft)
    ask_direction(rows, draft)
    if not (naming.column and naming.families) and (rater := _rater_column(naming, rows)):
        draft.write({"rater_column": rater})
    if not (options := options_of(naming, reader, draft.keys)) and not draft.has("traits"):
        raise _no_ratings(table)
    ask_traits(naming, options, reader, draft)
    if is_choice := "shown" in draft.keys:
        ask_places(reader, draft)
    ask_rows(reader, draft)
    if naming.column and not naming.families:
        _write_rows(rows, reader, draft)
    if not is_choice:
        ask_scales(reader, draft)
    facts = _facts(naming, rows)
    people = ask_people(rated_photos(naming, draft), facts, draft)
    _suggest_groups(rows, facts, draft)
    draft.finish()
    return people


def _ask_naming(found: list[Naming], reader: Reader, draft: Draft) -> Naming:
    if stated := {key: draft.given[key] for key in NAMING_KEYS if draft.has(key)}:
        spelt = {key: fold(str(own)) for key, own in stated.items()}.items()
        found = [n for n in found if all(fold(str(n.keys.get(key))) == own for key, own in spelt)]
        exact = [naming for naming in found if naming.keys.keys() == stated.keys()]
        if exact or len(found) < 2:
            naming = next(iter(exact or found), None) or _unforeseen(stated, reader, draft)
            draft.write(naming.keys, naming.label)
            return naming
    rated: list[tuple[Naming, Rated]] = [
        (naming, option)
        for naming in found
        for option in options_of(naming, reader, draft.keys)[:1]
    ]
    if not rated:
        raise _no_ratings(reader.table)
    rated.sort(key=lambda one: (-one[0].evidence, bool(one[1].reading.problem), not one[1].likely))
    best, *others = (naming for naming, _ in rated)
    rivals = [n for n in others if n.evidence >= best.evidence and disagree(reader.table, n, best)]
    proven = best.evidence >= LIKELY and not (best.doubtful or rivals)
    choices = [
        Choice(n.label if proven else f"{n.label}; with {one.label}", n.keys).without(stated)
        for n, one in rated
    ]
    needs = list(dict.fromkeys(next(iter(choice.keys)) for choice in choices))
    return rated[draft.choose("What names the photos?", choices, needs, proven)][0]


def _no_ratings(table: Table) -> RaytraitsError:
    return RaytraitsError(
        f"No column of {table.origin} holds ratings of the photos. They may be numbers, choices "
        "such as '7 - Very much', yes and no, or inside JSON."
    )


def _unforeseen(stated: dict[str, str], reader: Reader, draft: Draft) -> Naming:
    """Describe a naming that the user gave, and that was not among the proposals."""
    pattern = stated.get("face_columns") or stated.get("rater_columns") or ""
    table = reader.shaped(stated)
    traits, families = draft.given.get("traits") or [], {}
    if EACH_TRAIT in pattern and not traits:
        raise RaytraitsError(f"{pattern!r} has {EACH_TRAIT}, so name the traits too, with --trait.")
    fillings = list(map(str, traits.values() if isinstance(traits, dict) else traits))
    for filling in fillings if EACH_TRAIT in pattern else [""] if pattern else []:
        own = pattern.replace(EACH_TRAIT, literal(filling.partition("|")[0]))
        if not (columns := photos_of_columns(table, own, reader.stock.index.knows, None)):
            raise RaytraitsError(f"No column of {table.origin} matches {own!r}.")
        families[filling] = Family("", own, "", columns)
    named = [stated["image_column"]] if "image_column" in stated else stated.get("shown", ())
    names = [name for column in named for name in table.texts(column).unique()]
    names = names or [name for family in families.values() for name in family.names.values()]
    for image_pattern, found in reader.stock.readings(names).items():
        keys = stated | ({"image_pattern": image_pattern} if image_pattern else {})
        return Naming("", keys, found, LIKELY, families=families)
    raise RaytraitsError(
        f"{next(iter(stated.values()))!r} names no photo in {reader.stock.folder}."
    )


def _rater_column(naming: Naming, table: Table) -> str | None:
    counts = {column: table.texts(column).nunique() for column in rater_id_columns(table)}
    filled = [column for column in counts if all(table.texts(column)) and counts[column] > 1]
    named = max(filled, key=counts.__getitem__, default=None)
    guess = guess_rater_column(table, naming.column) if naming.column else named
    if guess == FILE:  # a rater with several files may have answered another question in each
        return named if named and 1.5 * counts[named] <= table.texts(FILE).nunique() else None
    return guess if guess in filled else None


def _write_rows(table: Table, reader: Reader, draft: Draft) -> None:
    """Say whether the rows are single ratings, or means with their SDs and counts beside them."""
    if reader.read(draft.keys).are_single:
        if "single_ratings" not in draft.keys:
            draft.write({"single_ratings": True}, "Each row is one rater's; they are averaged.")
        return
    draft.drop("rater_column")
    traits = {} if draft.is_open("traits", "where") else draft.keys["traits"]
    norms = {
        trait: {"sd": sd, "count": count}
        for trait, mean in traits.items()
        if (sd := _beside(table, mean, text.SD, len(traits) == 1))
        and (count := _beside(table, mean, text.COUNT, True))
    }
    if norms:
        draft.write({"norms": norms}, "Each mean's SD and number of raters give its reliability.")


def _beside(table: Table, mean: str, kind: str, may_be_bare: bool) -> str | None:
    """Find the column of this kind that is named after a mean's, as Trust_sd after Trust_mean."""

    def stem(name: str) -> list[str]:
        return [word for word in words(name) if not says(word, f"{kind}|{FILLERS}|of|number")]

    own = [one for one in table.unique_columns if says(one, kind) and table.has_number(one).any()]
    named = [column for column in own if stem(column) == stem(mean)]
    named = named or [column for column in own if may_be_bare and not stem(column)]
    return named[0] if len(named) == 1 else None


def _facts(naming: Naming, table: Table) -> Facts:
    facts = {}
    for column in table.unique_columns if naming.column else ():
        if column not in (naming.column, FILE) and not table.varies(column, naming.column or ""):
            values = table.texts(column).groupby(table.texts(naming.column or "")).first()
            facts[column] = {p: v for name, v in values.items() for p in naming.found[str(name)]}
    return facts


def _suggest_groups(table: Table, facts: Facts, draft: Draft) -> None:
    def is_few(values: list[str]) -> bool:
        few = 1 < len(set(values)) <= min(FEW, len(values) / 2)
        return few and all(as_number(value) is None for value in set(values))

    if subgroups := [column for column, values in facts.items() if is_few([*values.values()])]:
        draft.suggest({"subgroups": subgroups}, "To see errors by kind of face:")
    named = (one for one in table.unique_columns if says(one, "sex|gender"))
    groups = [one for one in named if one not in facts and is_few([*table.texts(one)])]
    if groups and draft.keys.keys() & {"rater_column", "face_columns"}:
        draft.suggest({"rater_groups": groups}, "To compare groups of raters:")
