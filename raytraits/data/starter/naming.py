"""Proposes the ways in which a table may name the photos: in its header, or in its cells."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from raytraits.data import text
from raytraits.data.photos import without_suffix
from raytraits.data.ratings.choices import photo_key
from raytraits.data.ratings.face_columns import photos_in_questions, photos_of_columns
from raytraits.data.ratings.reshaping import slots
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.starter.draft import Keys, some
from raytraits.data.starter.families import (
    FEWEST_COLUMNS,
    Family,
    grouped,
    literal,
    may_be_ratings,
    named_families,
    numbered_families,
)
from raytraits.data.starter.stock import Found, Stock
from raytraits.data.text import as_number, is_rating_name, says
from raytraits.errors import RaytraitsError

# How well the files bear a naming out. Numbers fit photos' ids by chance, so they count for less.
UNLIKELY, POSSIBLE, LIKELY, BY_NAME = range(4)
SEPARATORS, MOST_SHOWN = ",;| ", 8


@dataclass(frozen=True)
class Naming:
    label: str
    keys: Keys
    found: Found
    evidence: int
    doubtful: bool = False
    families: dict[str, Family] = field(default_factory=dict)  # by what {trait} stands for

    @property
    def column(self) -> str | None:
        return self.keys.get("image_column")

    def varied(self, label: str, keys: Keys, doubtful: bool = False) -> "Naming":
        label, doubtful = f"{self.label}, {label}", doubtful or self.doubtful
        return replace(self, label=label, keys=self.keys | keys, doubtful=doubtful)


def namings(table: Table, stock: Stock) -> list[Naming]:
    """Return the ways in which the table may name the photos, best first."""
    found = [*_in_header(table, stock), *_in_columns(table, stock)]
    most = max((len(naming.found) for naming in found), default=0)
    found = [naming for naming in found if 4 * len(naming.found) >= most]
    found.sort(key=lambda naming: (-naming.evidence, -len(naming.found)))
    repeated = {name: n for name, n in Counter(table.header).items() if n >= FEWEST_COLUMNS}
    if repeated and all(naming.evidence < LIKELY for naming in found):
        raise RaytraitsError(
            f"{table.origin} repeats the headers {some(map(repr, repeated))} up to "
            f"{max(repeated.values()):,} times, and does not say which photo each column is about. "
            "Put each photo's name in its columns' headers."
        )
    return [naming for naming in found if naming.evidence >= found[0].evidence - 1]


def disagree(table: Table, first: Naming, second: Naming) -> bool:
    """Tell whether two namings differ, unless they are two columns that name the same photos."""
    differ = {
        key for key in first.keys | second.keys if first.keys.get(key) != second.keys.get(key)
    }
    columns = [one.column for one in (first, second) if one.column and table.has(one.column)]
    if len(columns) < 2 or differ - {"image_column", "image_pattern"}:
        return True
    rows = set(zip(*map(table.texts, columns), strict=True))
    pairs = [(first.found.get(one), second.found.get(other)) for one, other in rows]
    named = [these & those for these, those in pairs if these and those]
    return not (named and all(named))


def _with_pattern(keys: Keys, image_pattern: str | None) -> Keys:
    return keys | ({"image_pattern": image_pattern} if image_pattern else {})


def _in_header(table: Table, stock: Stock) -> Iterator[Naming]:
    families = named_families(table, stock.index.knows)
    taken = {at for family in families for at in family.names}
    for family in numbered_families(table):
        if taken.isdisjoint(family.names) and not says(family.text, text.RATER):
            asked = photos_in_questions(table, [*family.names], stock.index.knows)
            families.append(replace(family, names=asked or family.names))
    families = [family for family in families if may_be_ratings(table, [*family.names])]
    most = max((len(family.names) for family in families), default=0)
    for pattern, group in grouped([family for family in families if 4 * len(family.names) >= most]):
        first = max(group.values(), key=lambda family: len(family.names))
        names = list(dict.fromkeys(name for one in group.values() for name in one.names.values()))
        # Bare numbers may count a loop's turns or a questionnaire's items, and not the photos.
        by_number = not stock.is_renamed and all(as_number(name) is not None for name in names)
        for image_pattern, found in stock.readings(names).items():
            if len(found) >= FEWEST_COLUMNS:
                for family in group.values():  # which refuses repeated headers
                    photos_of_columns(table, family.pattern, stock.index.knows, None)
                pairs = [
                    (table.header[at], found[n]) for at, n in first.names.items() if n in found
                ]
                label = f"a column for each of {len(found):,} faces: {_examples(pairs)}"
                keys = _with_pattern({"face_columns": pattern}, image_pattern)
                yield Naming(label, keys, found, LIKELY if by_number else BY_NAME, by_number, group)


def _in_columns(table: Table, stock: Stock) -> Iterator[Naming]:
    found = [
        n for one in table.unique_columns if one != FILE for n in _in_column(table, one, stock)
    ]
    by_name = {table.position(n.column or ""): n for n in found if n.evidence == BY_NAME}
    every = {name: photos for naming in by_name.values() for name, photos in naming.found.items()}
    first, *others = by_name.values() or [Naming("", {}, {}, UNLIKELY)]
    if others and len(by_name) <= MOST_SHOWN and all(disagree(table, first, one) for one in others):
        # A column that always repeats one of the others says which photo was chosen.
        named = pd.DataFrame({table.header[at]: table.texts(at).map(photo_key) for at in by_name})
        repeats = {one: named.eq(named[one], axis=0).sum(axis=1) > 1 for one in named}
        shown = [str(one) for one in named if repeats[one][named[one] != ""].mean() < 0.9]
        keys = _with_pattern({"shown": shown}, first.keys.get("image_pattern"))
        yield Naming(f"raters chose among {some(shown, MOST_SHOWN)}", keys, every, BY_NAME, True)
    for template, positions in slots(table.header).items() if others else ():
        if len(positions) > 1 and by_name.keys() >= {*positions.values()}:
            keys = by_name[min(positions.values())].keys | {"image_column": template}
            yield Naming(f"several photos in each row, in {template!r}", keys, every, BY_NAME)
            # Two photos in a row may be a face and its context, but many are each rated.
            found = found if len(positions) < FEWEST_COLUMNS else []
    for naming in found:
        yield from _with_answers_below(table, naming) or _with_raters_beside(table, naming)


def _in_column(table: Table, column: str, stock: Stock) -> Iterator[Naming]:
    names, keys = [name for name in table.texts(column).unique() if name], {"image_column": column}
    for separator in SEPARATORS if names else "":
        lists = [[one.strip(" '\"[]") for one in name.split(separator)] for name in names]
        first = [one for one in lists[0] if as_number(one) is None or len(lists[0]) > 2]
        if len(first) > 1 and all(map(stock.index.knows, first)):
            names = list(dict.fromkeys(one for own in lists for one in own))
            keys["list_separator"] = separator
            break
    for pattern, found in stock.readings(names).items():
        lists_them = " lists several" if "list_separator" in keys else ""
        label = f"the column {column!r}{lists_them}: {_examples([*found.items()])}"
        few = bool(pattern) and (len(found) < FEWEST_COLUMNS or 2 * len(found) < len(names))
        yield Naming(
            label, _with_pattern(keys, pattern), found, _evidence(column, names, found), few
        )


def _examples(pairs: list[tuple[str, frozenset[str]]]) -> str:
    """Show some names, with their photos unless that is plain."""
    first = [(name, min(photos)) for name, photos in pairs[:4]]
    plain = [not name.isdigit() and without_suffix(photo) in name for name, photo in first]
    return some(n if all(plain) else f"{n} is {p.rpartition('/')[2]}" for n, p in first)


def _evidence(column: str, names: list[str], found: Found) -> int:
    if any(as_number(name) is None for name in found):
        return BY_NAME
    if says(column, rf"{text.RATER}|{text.BOOKKEEPING}|subj") or is_rating_name(column):
        return UNLIKELY
    if says(column, text.IMAGE):
        return LIKELY
    counts_rows = any(names == list(map(str, range(n, n + len(names)))) for n in (0, 1))
    return UNLIKELY if counts_rows or re.search(r"\d", column) else POSSIBLE


def _with_answers_below(table: Table, naming: Naming) -> list[Naming]:
    if naming.evidence < BY_NAME or "list_separator" in naming.keys:
        return []
    shows = table.texts(naming.column or "").isin(naming.found)
    answers = [table.has_number(one) for one in table.unique_columns if is_rating_name(one)]
    beside = [2 * (rows & shows).sum() >= shows.sum() for rows in answers]
    others = [rows & ~shows for rows, is_own in zip(answers, beside, strict=True) if not is_own]
    if not (below := [rows for rows in others if 2 * rows.sum() >= shows.sum()]):
        return []
    # If photos go unanswered, the answers may stand above them, or be about an earlier one.
    doubtful = shows.index[shows][-1] > shows.index[below[0]][-1]
    doubtful |= shows.sum() > 1.5 * max(rows.sum() for rows in below)
    varied = naming.varied("each rated in a row below it", {"photo_above": True}, doubtful)
    return [naming, varied] if any(beside) else [varied]


def _with_raters_beside(table: Table, naming: Naming) -> list[Naming]:
    def varied(pattern: str, group: dict[str, Family]) -> Naming:
        columns = some(table.header[at] for at in next(iter(group.values())).names)
        label = f"with a column for each rater ({columns})"
        return replace(naming.varied(label, {"rater_columns": pattern}), families=group)

    if naming.evidence == UNLIKELY:
        return [naming]
    runs = [f for f in numbered_families(table, 2) if says(f.text, rf"{text.RATER}|r|p|s|subj")]
    if runs := [family for family in runs if may_be_ratings(table, [*family.names])]:
        plain = [] if says(runs[0].text, text.RATER) else [naming]
        return [*(varied(*group) for group in grouped(runs)), *plain]
    # Whole numbers under names such as Ann and Bob may be raters' or traits'.
    names = table.texts(naming.column or "")
    others = (one for one in table.unique_columns if not says(one, text.NOT_A_RATING))
    numbers = {
        c: table.numbers.values(table.texts(c))
        for c in others
        if names.is_unique and c != naming.column
    }
    columns = [column for column, own in numbers.items() if own.nunique() > 1]
    whole = not any((numbers[column] % 1 > 0).any() for column in columns)
    if len(columns) < FEWEST_COLUMNS or not whole or any(map(is_rating_name, columns)):
        return [naming]
    listed = "|".join(map(literal, columns))
    family = Family("", f"({listed})", "", {table.position(c): c for c in columns})
    return [varied(family.pattern, {"": family}), naming]
