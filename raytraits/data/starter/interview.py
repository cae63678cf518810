"""Goes through the questions of `init`, each building on the answers before it."""

from pathlib import Path

from raytraits.data import text
from raytraits.data.photos import fits, list_photos
from raytraits.data.ratings.directions import REVERSED
from raytraits.data.ratings.layouts import read_photo_names
from raytraits.data.ratings.raters import guess_rater_column, rater_id_columns
from raytraits.data.ratings.summaries import summary_rows
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.ratings.tables import chosen_rows
from raytraits.data.starter.columns import column_beside
from raytraits.data.starter.direction import ask_direction, direction_columns
from raytraits.data.starter.draft import FEW, Draft, Keys
from raytraits.data.starter.finding import find_table
from raytraits.data.starter.kinds import ask_kinds, rated_photos
from raytraits.data.starter.naming import Naming, ask_naming
from raytraits.data.starter.people import ask_people
from raytraits.data.starter.rows import Ratings, ask_events, ask_marked, ask_rows
from raytraits.data.starter.scale import ask_scale
from raytraits.data.starter.stock import Stock
from raytraits.data.starter.traits import ask_traits
from raytraits.data.text import as_number, says
from raytraits.study.dataset import EACH_TRAIT
from raytraits.study.tables import TableOptions

Facts = dict[str, dict[str, str]]  # by column, each photo's value
TRAIT = "(trait)"


def interview(folder: Path, path: Path, names: Path | None, draft: Draft) -> int:
    """Fill in the draft, and return the number of people who are pictured."""
    renamed = read_photo_names(names) if names else None
    stock = Stock(folder, list_photos(folder), draft.given.get("image_pattern"), renamed)
    naming = ask_naming(find_table(path, stock, draft), stock, draft)
    ask_kinds(naming, draft)
    naming = ask_direction(naming, naming.with_photos(naming.table), draft)
    rater = draft.given.get("rater_column") or _rater_column(naming)
    ask_traits(naming, naming.with_photos(_chosen(naming, draft.keys)), rater, draft)
    where = ask_events(naming, _rated_columns(naming, draft.keys), draft)
    ask_rows(_ratings(naming, {"where": where} | draft.keys, rater), where, draft)
    ratings = _ratings(naming, draft.keys, rater)
    _write_raters(naming, ratings, draft)
    ask_marked(ratings.table, draft)
    # The scale must also hold the ratings of photos that are not there.
    each = [draft.keys | {"traits": dict([one])} for one in draft.keys["traits"].items()]
    cells = [_chosen(naming, keys).cells[_rated_columns(naming, keys)] for keys in each]
    ask_scale(naming.table, cells, draft)
    facts = _facts(naming, ratings)
    people = ask_people(rated_photos(naming, draft), facts, draft)
    _suggest_groups(ratings, facts, draft)
    draft.finish()
    return people


def _rater_column(naming: Naming) -> str | None:
    table = naming.with_photos(naming.table)
    if naming.column and naming.families:
        return None
    counts = {column: table.texts(column).nunique() for column in rater_id_columns(table)}
    filled = [column for column in counts if all(table.texts(column)) and counts[column] > 1]
    named = max(filled, key=counts.__getitem__, default=None)
    guess = guess_rater_column(table, naming.column) if naming.column else named
    # A rater with several files may have answered another question in each.
    several = guess == FILE and named and 1.5 * counts[named] <= table.texts(FILE).nunique()
    return named if several else guess


def _chosen(naming: Naming, keys: Keys) -> Table:
    """Return the rows that the keys choose."""
    options = TableOptions(where=keys.get("where", {}), where_not=keys.get("where_not", {}))
    table = chosen_rows(naming.table, options)
    if isinstance(traits := keys.get("traits"), dict) and "trait_column" in keys:
        table = table.only(table.holds(keys["trait_column"], list(traits.values())))
    if table.has(FILE) and isinstance(traits, dict) and (sheet := keys.get("sheet")):
        globs = [sheet.replace(EACH_TRAIT, source) for source in traits.values()]
        files = [name for name in table.texts(FILE).unique() if any(fits(name, g) for g in globs)]
        table = table.only(table.texts(FILE).isin(files))
    if not naming.column:
        return table
    summaries = summary_rows(table, naming.column, naming.found.__contains__)
    return table.only(~summaries & (table.texts(naming.column) != ""))


def _rated_columns(naming: Naming, keys: Keys) -> list[int]:
    sources = [keys["rating_column"]] if "rating_column" in keys else [*keys["traits"].values()]
    if not naming.families:
        return list(map(naming.table.position, sources))
    wanted = {"", *sources, *(part for source in sources for part in source.split("|"))}
    return [at for name, family in naming.families.items() if name in wanted for at in family.names]


def _ratings(naming: Naming, keys: Keys, rater: str | None) -> Ratings:
    table, rated = naming.with_photos(_chosen(naming, keys)), _rated_columns(naming, keys)
    table = table.only(table.has_answer(rated))
    # Each trait may have files or rows of its own.
    if EACH_TRAIT in keys.get("sheet", ""):
        trait = table.texts(FILE).map(lambda name: str(text.traits_in(name)))
    else:
        own = [] if naming.families else rated
        trait = sum(
            (table.has_answer([at]) * 2.0**n for n, at in enumerate(own)), table.texts(0).isna()
        )
    apart = [naming.column, keys.get("trait_column"), *keys.get("photos_by", {}), TRAIT]
    columns = [*rated, *(at for family in naming.families.values() for at in family.names)]
    asked = [table.questions.get(at, "") for at in rated]
    answered = [REVERSED, *direction_columns(table)] if "reversed_where" in keys else []
    return Ratings(
        table.with_columns({TRAIT: trait}),
        apart=list(filter(None, apart)),
        rater=keys.get("rater_column", rater),
        rated=rated,
        taken=[*(table.header[at] for at in columns), *filter(table.has, answered)],
        is_wide=naming.column is None,
        is_named=any(map(text.traits_in, [*keys["traits"].values(), *asked])),
    )


def _write_raters(naming: Naming, ratings: Ratings, draft: Draft) -> None:
    single = ratings.are_single and not naming.families
    if single and "single_ratings" not in draft.keys:
        draft.write({"single_ratings": True}, "Each row is one rater's; they are averaged.")
    if "rater_column" not in draft.keys and not ratings.are_norms:
        if ratings.rater not in (None, FILE) and all(ratings.table.texts(ratings.rater or 0)):
            draft.write({"rater_column": ratings.rater})
        elif single and not (ratings.rater or draft.is_open("where")):
            draft.suggest({"rater_column": "rater"}, "If a column says who gave each rating:")
    if single or naming.families or draft.is_open("traits") or draft.is_open("where"):
        return
    norms, traits = Keys(), draft.keys["traits"]
    for trait, source in traits.items():
        mean = draft.keys.get("rating_column", source)
        sd = column_beside(ratings.table, mean, text.SD, may_be_bare=len(traits) == 1)
        count = column_beside(ratings.table, mean, text.COUNT, may_be_bare=True)
        norms |= {trait: {"sd": sd, "count": count}} if sd and count else {}
    if norms:
        draft.write({"norms": norms}, "These give the reliability.")


def _facts(naming: Naming, ratings: Ratings) -> Facts:
    """Return the columns that have one value for each name."""
    if naming.column is None:
        return {}
    table, facts = ratings.table, {}
    for column in table.unique_columns:
        is_known = column in (*ratings.apart, *ratings.taken, FILE)
        if not (is_known or table.varies(column, naming.column)):
            values = table.texts(column).groupby(table.texts(naming.column)).first()
            facts[column] = {p: v for name, v in values.items() for p in naming.found[str(name)]}
    return facts


def _suggest_groups(ratings: Ratings, facts: Facts, draft: Draft) -> None:
    def is_few(values: list[str]) -> bool:
        few = 1 < len(set(values)) <= min(FEW, len(values) / 2)
        return few and all(as_number(value) is None for value in set(values))

    if subgroups := [column for column, values in facts.items() if is_few([*values.values()])]:
        draft.suggest({"subgroups": subgroups}, "To see errors by kind of face:")
    named = (one for one in ratings.table.unique_columns if says(one, "sex|gender"))
    groups = [one for one in named if one not in facts and is_few([*ratings.table.texts(one)])]
    if groups and (ratings.rater or ratings.is_wide):
        draft.suggest({"rater_groups": groups}, "To compare groups of raters:")
