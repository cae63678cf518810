"""Asks how a table names the photos: in one column, or in its header if each face has a column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from raytraits.data import text
from raytraits.data.photos import without_suffix
from raytraits.data.ratings.face_columns import photos_in_questions, photos_of_columns
from raytraits.data.ratings.reshaping import slots, with_row_per_slot
from raytraits.data.ratings.responses import with_photos_above
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.starter.columns import is_rating_name, may_be_ratings, rating_columns
from raytraits.data.starter.draft import Choice, Draft, Keys, some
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

NAMING_KEYS = ("image_column", "face_columns", "rater_columns", "photo_above")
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

    def with_photos(self, table: Table) -> Table:
        """Keep the rows that name a photo."""
        return table.only(table.texts(self.column).isin(self.found)) if self.column else table

    def varied(self, label: str, keys: Keys) -> "Naming":
        return replace(self, label=f"{self.label}, {label}", keys=self.keys | keys)


def ask_naming(found: list[Naming], stock: Stock, draft: Draft) -> Naming:
    if stated := {key: draft.given[key] for key in NAMING_KEYS if draft.has(key)}:
        fitting = [naming for naming in found if _has_keys(naming, stated)]
        found = fitting or [_unforeseen(found[0].table, stated, stock, draft)]
        exact = [naming for naming in found if naming.keys.keys() == stated.keys()]
        if exact or len(found) == 1:
            draft.write((naming := (exact or found)[0]).keys, naming.label)
            return naming
    best = found[0]
    rivals = [n for n in found[1:] if n.evidence >= best.evidence and _disagree(n, best)]
    proven = best.evidence >= LIKELY and not (best.doubtful or rivals)
    choices = [Choice(naming.label, naming.keys).without(stated) for naming in found]
    needs = list(dict.fromkeys(next(iter(choice.keys)) for choice in choices))
    return found[draft.choose("What names the photos?", choices, needs, proven)]


def _has_keys(naming: Naming, keys: Keys) -> bool:
    return all(fold(str(naming.keys.get(key))) == fold(str(own)) for key, own in keys.items())


def namings(table: Table, stock: Stock) -> list[Naming]:
    """Return the ways in which the table may name the photos, best first."""
    found = [*_in_header(table, stock), *_in_columns(table, stock)]
    most = max((len(naming.found) for naming in found), default=0)
    found = [naming for naming in found if 4 * len(naming.found) >= most]
    found.sort(key=lambda naming: (-naming.evidence, -len(naming.found)))
    return [naming for naming in found if naming.evidence >= found[0].evidence - 1]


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
        by_number = not stock.is_renamed and all(as_number(name) is not None for name in names)
        # Bare numbers may count a loop's turns or a questionnaire's items, and not the photos.
        padded = any(re.fullmatch(r"0\d+", name) for name in names)
        for image_pattern, found in stock.readings(names).items():
            if len(found) < FEWEST_COLUMNS:
                continue
            for family in group.values():  # which refuses repeated headers
                photos_of_columns(table, family.pattern, stock.index.knows, None)
            pairs = [(table.header[at], found[n]) for at, n in first.names.items() if n in found]
            doubtful = not padded or says(first.text, "q|qid|v") or 2 * len(found) < len(names)
            yield Naming(
                f"a column for each of {len(found):,} faces: {_examples(pairs)}",
                _with_pattern({"face_columns": pattern}, image_pattern),
                table,
                found,
                LIKELY if by_number else BY_NAME,
                group,
                by_number and doubtful,
            )


def _in_columns(table: Table, stock: Stock) -> Iterator[Naming]:
    columns = (column for column in table.unique_columns if column != FILE)
    found = [naming for column in columns for naming in _in_column(table, column, stock)]
    by_name = {table.position(n.column or "") for n in found if n.evidence == BY_NAME}
    for template, positions in slots(table.header).items() if len(by_name) > 1 else ():
        if len(positions) > 1 and by_name.issuperset(positions.values()):
            for naming in _in_column(with_row_per_slot(table, template), template, stock):
                yield replace(naming, label=f"several photos in each row, in {naming.label}")
            # Two photos in a row may be a pair to choose from, but many are each rated.
            found = found if len(positions) < FEWEST_COLUMNS else []
    most = max((len(naming.found) for naming in found), default=0)
    for naming in found:
        if naming.evidence == UNLIKELY or 4 * len(naming.found) < most:
            yield naming
        else:
            yield from _with_answers_below(naming, stock) or _with_raters_beside(naming)


def _in_column(table: Table, column: str, stock: Stock) -> Iterator[Naming]:
    names = [name for name in table.texts(column).unique() if name]
    for pattern, found in stock.readings(names).items():
        label = f"the column {column!r}: {_examples([*found.items()])}"
        few = bool(pattern) and (len(found) < FEWEST_COLUMNS or 2 * len(found) < len(names))
        keys = _with_pattern({"image_column": column}, pattern)
        yield Naming(label, keys, table, found, _evidence(column, names, found), doubtful=few)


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
    if says(column, text.IMAGE) or fold(column) == "id":
        return LIKELY
    counts_rows = any(names == list(map(str, range(n, n + len(names)))) for n in (0, 1))
    return UNLIKELY if counts_rows or re.search(r"\d", column) else POSSIBLE


def _with_answers_below(naming: Naming, stock: Stock) -> list[Naming]:
    table, column = naming.table, naming.column or ""
    shows = table.texts(column).isin(naming.found)
    answers = [table.has_number(one) for one in table.unique_columns if is_rating_name(one)]
    beside = [2 * (rows & shows).sum() >= shows.sum() for rows in answers]
    others = [rows & ~shows for rows, is_own in zip(answers, beside, strict=True) if not is_own]
    below = [rows for rows in others if 2 * rows.sum() >= shows.sum()]
    if not below or naming.evidence < BY_NAME:
        return []
    # If photos go unanswered, the answers may stand above them, or be about an earlier one.
    doubtful = shows.index[shows][-1] > shows.index[below[0]][-1]
    doubtful |= shows.sum() > 1.5 * max(rows.sum() for rows in below)
    varied = naming.varied("each rated in a row below it", {"photo_above": True})
    filled, _ = with_photos_above(table, column, None, stock.index.knows)
    varied = replace(varied, table=filled, doubtful=doubtful)
    return [naming, varied] if any(beside) else [varied]


def _with_raters_beside(naming: Naming) -> list[Naming]:
    def varied(pattern: str, group: dict[str, Family]) -> Naming:
        columns = some(table.header[at] for at in next(iter(group.values())).names)
        label = f"with a column for each rater ({columns})"
        return replace(naming.varied(label, {"rater_columns": pattern}), families=group)

    table, names = naming.table, naming.table.texts(naming.column or "")
    runs = [f for f in numbered_families(table, 2) if says(f.text, rf"{text.RATER}|r|p|s|subj")]
    if runs := [family for family in runs if may_be_ratings(table, [*family.names])]:
        plain = [] if says(runs[0].text, text.RATER) else [naming]
        return [*(varied(*group) for group in grouped(runs)), *plain]
    # Whole numbers under names such as Ann and Bob may be raters' or traits'.
    columns = rating_columns(table, names != "", [naming.column]) if names.is_unique else []
    columns = [column for column in columns if not says(column, text.NOT_A_RATING)]
    whole = all(not (table.read(cell) or 0) % 1 > 0 for c in columns for cell in table.texts(c))
    if len(columns) < FEWEST_COLUMNS or not whole or any(map(is_rating_name, columns)):
        return [naming]
    listed = "|".join(map(literal, columns))
    family = Family("", f"({listed})", "", {table.position(c): c for c in columns})
    return [varied(family.pattern, {"": family}), naming]


def _unforeseen(table: Table, stated: Keys, stock: Stock, draft: Draft) -> Naming:
    """Describe a naming that the user gave, and that was not among the candidates."""
    pattern, families = stated.get("face_columns") or stated.get("rater_columns") or "", {}
    traits = draft.given.get("traits") or []
    if EACH_TRAIT in pattern and not traits:
        raise RaytraitsError(f"{pattern!r} has {EACH_TRAIT}, so name the traits too, with --trait.")
    fillings = list(map(str, traits.values() if isinstance(traits, dict) else traits))
    for filling in fillings if EACH_TRAIT in pattern else [""] if pattern else []:
        own = pattern.replace(EACH_TRAIT, literal(filling))
        if not (columns := photos_of_columns(table, own, stock.index.knows, None)):
            raise RaytraitsError(f"No column of {table.origin} matches {own!r}.")
        families[filling] = Family("", own, "", columns)
    names = [name for family in families.values() for name in family.names.values()]
    if column := stated.get("image_column"):
        if stated.get("photo_above"):
            table = with_photos_above(table, column, None, stock.index.knows)[0]
        names = list(table.texts(column).unique())
    for image_pattern, found in stock.readings(names).items():
        return Naming("", _with_pattern(stated, image_pattern), table, found, LIKELY, families)
    raise RaytraitsError(f"{column or pattern!r} names no photo in {stock.folder}.")


def _disagree(first: Naming, second: Naming) -> bool:
    """Tell whether two namings differ, unless they are two columns that name the same photos."""
    same_table = first.table is second.table and first.families == second.families
    if not (first.column and second.column and same_table):
        return True
    rows = zip(first.table.texts(first.column), first.table.texts(second.column), strict=True)
    pairs = [(first.found.get(one), second.found.get(other)) for one, other in set(rows)]
    named = [(these, those) for these, those in pairs if these and those]
    return not named or any(not these & those for these, those in named)
