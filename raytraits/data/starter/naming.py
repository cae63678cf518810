"""Asks how a table names the photos: in one column, or in its header if each face has a column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from raytraits.data import text
from raytraits.data.ratings.face_columns import photos_in_questions, photos_of_columns
from raytraits.data.ratings.reshaping import slots, with_row_per_slot
from raytraits.data.ratings.responses import with_photos_above
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.starter.columns import is_rating_name, rating_columns
from raytraits.data.starter.draft import Choice, Draft, Keys, some, without_empty
from raytraits.data.starter.families import (
    FEWEST_COLUMNS,
    Family,
    grouped,
    literal,
    named_families,
    numbered_families,
)
from raytraits.data.starter.stock import Found, Stock
from raytraits.data.text import as_number, fold, says
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import EACH_TRAIT

COMPARED_ROWS = 200
# How well the files bear a naming out. Numbers fit photos' ids by chance, so they count for less.
UNLIKELY, POSSIBLE, LIKELY, BY_NAME = range(4)


@dataclass(frozen=True)
class Naming:
    label: str
    keys: Keys
    table: Table  # reshaped as the keys say
    found: Found
    evidence: int
    families: dict[str, Family] = field(default_factory=dict)  # by what {trait} stands for
    doubtful: bool = False

    @property
    def photos(self) -> frozenset[str]:
        return frozenset().union(*self.found.values())

    @property
    def column(self) -> str | None:
        return self.keys.get("image_column")


def ask_naming(found: list[Naming], stock: Stock, draft: Draft) -> Naming:
    if draft.has("image_column", "face_columns"):
        return _as_given(found, stock, draft)
    best = found[0]
    rivals = [n for n in found[1:] if n.evidence >= best.evidence and _disagree(n, best)]
    proven = best.evidence >= LIKELY and not (best.doubtful or rivals)
    choices = [Choice(naming.label, naming.keys) for naming in found]
    needs = list(dict.fromkeys(next(iter(naming.keys)) for naming in found))
    return found[draft.choose("What names the photos?", choices, needs, proven)]


def namings(table: Table, stock: Stock) -> list[Naming]:
    found = [*_in_header(table, stock), *_in_columns(table, stock)]
    most = max((len(naming.found) for naming in found), default=0)
    found = [naming for naming in found if 4 * len(naming.found) >= most]
    found.sort(key=lambda naming: (-naming.evidence, -len(naming.found)))
    return [n for n in found if n.evidence > UNLIKELY] or found


def _as_given(found: list[Naming], stock: Stock, draft: Draft) -> Naming:
    stated = {
        key: draft.given[key]
        for key in ("image_column", "face_columns", "rater_columns", "photo_above")
        if draft.has(key)
    }
    fitting = [
        n for n in found if all(fold(str(n.keys.get(k))) == fold(str(v)) for k, v in stated.items())
    ]
    if len(fitting) > 1:
        choices = [Choice(naming.label, naming.keys) for naming in fitting]
        draft.write(stated)
        rest = [
            Choice(c.label, {k: v for k, v in c.keys.items() if k not in stated}) for c in choices
        ]
        if all(choice.keys for choice in rest):
            return fitting[
                draft.choose(
                    "How does it name them?", rest, list({k: 0 for c in rest for k in c.keys})
                )
            ]
        return next(n for n, choice in zip(fitting, rest, strict=True) if not choice.keys)
    naming = fitting[0] if fitting else _unforeseen(found[0].table, stated, stock, draft)
    draft.write(naming.keys, naming.label)
    return naming


def _unforeseen(table: Table, stated: Keys, stock: Stock, draft: Draft) -> Naming:
    """Describe a naming that the user gave, and that was not among the candidates."""
    pattern, families = stated.get("face_columns") or stated.get("rater_columns") or "", {}
    given = draft.given.get("traits") or []
    if EACH_TRAIT in pattern and not given:
        raise RaytraitsError(f"{pattern!r} has {EACH_TRAIT}, so name the traits too, with --trait.")
    fillings = given.values() if isinstance(given, dict) else given
    for filling in (fillings if EACH_TRAIT in pattern else [""]) if pattern else []:
        own = pattern.replace(EACH_TRAIT, literal(str(filling)))
        names = photos_of_columns(table, own, stock.index.knows, None)
        families[str(filling)] = Family("", own, "", names)
    if column := stated.get("image_column"):
        named = list(table.texts(column).unique())
    else:
        named = [name for family in families.values() for name in family.names.values()]
    if not (readings := stock.readings(named)):
        raise RaytraitsError(f"{column or pattern!r} names no photo in {stock.folder}.")
    image_pattern, found = next(iter(readings.items()))
    return Naming(
        "", stated | without_empty({"image_pattern": image_pattern}), table, found, LIKELY, families
    )


def _in_header(table: Table, stock: Stock) -> Iterator[Naming]:
    named = named_families(table, stock.index.knows)
    taken = {at for family in named for at in family.names}
    numbered = [
        replace(
            family,
            names=photos_in_questions(table, [*family.names], stock.index.knows) or family.names,
        )
        for family in numbered_families(table)
        if taken.isdisjoint(family.names) and not says(family.text, text.RATER)
    ]
    families = [family for family in [*named, *numbered] if _may_be_ratings(table, family)]
    most = max((len(family.names) for family in families), default=0)
    for pattern, group in grouped([family for family in families if 4 * len(family.names) >= most]):
        first = next(iter(group.values()))
        names = list(dict.fromkeys(name for one in group.values() for name in one.names.values()))
        for image_pattern, found in stock.readings(names).items():
            if len(found) < FEWEST_COLUMNS:
                continue
            for family in group.values():  # which refuses repeated headers
                photos_of_columns(table, family.pattern, stock.index.knows, None)
            # 1, 2, 3 may count a loop's turns or a questionnaire's items, and not the photos.
            counts = list(first.names.values()) == [str(n + 1) for n in range(len(first.names))]
            by_number = not stock.is_renamed and all(as_number(name) is not None for name in names)
            pairs = (
                f"{table.header[at]} is {min(found[n])}"
                for at, n in first.names.items()
                if n in found
            )
            keys = without_empty({"face_columns": pattern, "image_pattern": image_pattern})
            label = f"a column for each of {len(found):,} faces: {some(pairs)}"
            evidence = LIKELY if by_number else BY_NAME
            doubtful = by_number and (
                counts or 2 * len(found) < len(names) or says(first.text, "q|qid|v")
            )
            yield Naming(label, keys, table, found, evidence, group, doubtful)


def _may_be_ratings(table: Table, family: Family) -> bool:
    first = min(family.names)
    about = f"{table.header[first]} {table.questions.get(first, '').rpartition(' - ')[2]}"
    is_timing = says(about, "rt|timing|click|submit|order|started|stopped|duration")
    distinct = pd.unique(table.cells[list(family.names)].to_numpy().ravel())
    numbers = sum(pd.notna(table.read(cell)) for cell in distinct)
    is_photos = len(set(filter(None, distinct))) > 12 and 2 * numbers < len(distinct)
    return not is_timing and not is_photos and len(set(distinct) - {""}) > 1


def _in_columns(table: Table, stock: Stock) -> Iterator[Naming]:
    found = [
        n
        for column in table.unique_columns
        if column != FILE
        for n in _in_column(table, column, stock)
    ]
    by_name = {table.position(n.column or "") for n in found if n.evidence == BY_NAME}
    for template, positions in slots(table.header).items() if len(by_name) > 1 else ():
        if len(positions) > 1 and by_name.issuperset(positions.values()):
            for naming in _in_column(with_row_per_slot(table, template), template, stock):
                yield replace(naming, label=f"several photos in each row, in {naming.label}")
    most = max((len(naming.found) for naming in found), default=0)
    for naming in found:
        if naming.evidence > UNLIKELY and 4 * len(naming.found) >= most:
            yield from _with_variants(naming, stock)
        else:
            yield naming


def _in_column(table: Table, column: str, stock: Stock) -> Iterator[Naming]:
    names = [name for name in table.texts(column).unique() if name]
    for pattern, found in stock.readings(names).items():
        pairs = (
            name if min(photos) == name else f"{name} is {min(photos)}"
            for name, photos in found.items()
        )
        keys = without_empty({"image_column": column, "image_pattern": pattern})
        label = f"the column {column!r}: {some(pairs, 2 if len(names[0]) > 20 else 3)}"
        few = bool(pattern) and (len(found) < FEWEST_COLUMNS or 2 * len(found) < len(names))
        yield Naming(label, keys, table, found, _evidence(column, names, found), doubtful=few)


def _evidence(column: str, names: list[str], found: Found) -> int:
    if any(as_number(name) is None for name in found):
        return BY_NAME
    if says(column, rf"{text.RATER}|{text.BOOKKEEPING}|subj") or is_rating_name(column):
        return UNLIKELY
    if says(column, text.IMAGE) or fold(column) == "id":
        return LIKELY
    counts_rows = any(names == list(map(str, range(n, n + len(names)))) for n in (0, 1))
    return UNLIKELY if counts_rows or re.search(r"\d", column) else POSSIBLE


def _with_variants(naming: Naming, stock: Stock) -> Iterator[Naming]:
    """Yield the naming, with those that put the answers under it or the raters beside it."""
    table, column = naming.table, naming.column or ""
    shows = table.texts(column).isin(naming.found)
    answers = [table.has_number(one) for one in table.unique_columns if is_rating_name(one)]
    below = [
        rows & ~shows
        for rows in answers
        if 2 * (rows & ~shows).sum() >= shows.sum() > 2 * (rows & shows).sum()
    ]
    if below and naming.evidence == BY_NAME:
        filled, _ = with_photos_above(table, column, None, stock.index.knows)
        label = f"{naming.label}, each rated in a row below it"
        ends_rated = below[0][::-1].argmax() < shows[::-1].argmax()
        yield replace(
            naming,
            label=label,
            keys=naming.keys | {"photo_above": True},
            table=filled,
            doubtful=not ends_rated,
        )
        if not any(2 * (rows & shows).sum() >= shows.sum() for rows in answers):
            return
    raters = [
        f for f in numbered_families(table, 2) if says(f.text, rf"{text.RATER}|r|p|s|subj(ect)?")
    ]
    for pattern, group in grouped([family for family in raters if _may_be_ratings(table, family)]):
        yield _with_raters(naming, pattern, group)
        if says(pattern, text.RATER):
            return
    yield naming
    unnamed = [
        one for one in rating_columns(table, shows, [column]) if not says(one, text.NOT_A_RATING)
    ]
    whole = all(
        (as_number(cell) or 0) % 1 == 0 for one in unnamed for cell in table.texts(one).unique()
    )
    if (
        not raters
        and len(unnamed) >= FEWEST_COLUMNS
        and whole
        and table.texts(column).is_unique
        and not any(map(is_rating_name, unnamed))
    ):
        pattern = f"({'|'.join(map(literal, unnamed))})"
        yield _with_raters(
            naming,
            pattern,
            {"": Family("", pattern, "", {table.position(one): one for one in unnamed})},
        )


def _with_raters(naming: Naming, pattern: str, group: dict[str, Family]) -> Naming:
    columns = some(naming.table.header[at] for at in next(iter(group.values())).names)
    label = f"{naming.label}, with a column for each rater ({columns})"
    return replace(
        naming, label=label, keys=naming.keys | {"rater_columns": pattern}, families=group
    )


def _disagree(first: Naming, second: Naming) -> bool:
    """Tell whether two namings differ, unless they are two columns that name the same photos."""
    same_table = first.table is second.table and first.families == second.families
    if not (first.column and second.column and same_table):
        return True
    rows = zip(*(one.table.texts(one.column or "") for one in (first, second)), strict=True)
    pairs = [(first.found.get(one), second.found.get(other)) for one, other in dict.fromkeys(rows)]
    named = [(these, those) for these, those in pairs if these and those][:COMPARED_ROWS]
    return not named or any(not these & those for these, those in named)
