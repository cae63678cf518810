"""Lists what may have been rated: columns, runs of columns, or a column's values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from raytraits.data import text
from raytraits.data.ratings.choices import photo_key
from raytraits.data.ratings.numbers import key_of
from raytraits.data.ratings.reshaping import EACH_SLOT
from raytraits.data.ratings.table import FILE, SHOWN_IN, Table
from raytraits.data.starter.draft import FEW, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.starter.reading import Reader, Reading
from raytraits.data.text import FILLERS, is_rating_name, plain_trait, says, words
from raytraits.study.dataset import RESERVED_TRAITS

UNNAMED = "impression"
COUNTED = r"responses|ratings|answers|judge?ments|votes"
BEST, WORST = "best|most|winner", "worst|least"


@dataclass(frozen=True, eq=False)
class Rated:
    source: str  # the table's name for it
    about: str
    reading: Reading
    trait: str | None = None  # if the table plainly names one
    likely: bool = True
    also_called: tuple[str, ...] = ()
    worst: str | None = None  # the column of the worst choice, if this is that of the best

    @property
    def label(self) -> str:
        return f"{self.about}: {self.reading}"

    @property
    def name(self) -> str:
        own = [word for word in words(self.source) if not says(word, FILLERS)]
        short = own and len(self.source) <= 30
        name = re.sub(r"[^\w.-]+", "_", self.source).strip("_") if short else UNNAMED
        return self.trait or (f"rated_{name}" if name in RESERVED_TRAITS else name)

    @cached_property
    def is_fixed(self) -> bool:
        """Tell whether it is the same in all rows of a photo, or of a rater."""
        by_rater = (ratings := self.reading.ratings).groupby("rater").text.nunique()
        return self.reading.are_norms or (0 < len(by_rater) < len(ratings) and by_rater.max() == 1)

    def is_block_of(self, other: "Rated") -> bool:
        """Tell whether two runs of columns are about different photos, as men's and women's."""
        mine, theirs = self.reading.ratings.photo, other.reading.ratings.photo
        return bool(self.also_called and len(mine) and len(theirs)) and not mine.isin(theirs).any()


def options_of(naming: Naming, reader: Reader, keys: Keys) -> list[Rated]:
    """Read each option, and put the likeliest first."""
    keys = keys | naming.keys | {"trait_column": None, "rating_column": None}
    if naming.families:
        return [_of_family(naming, filling, reader, keys) for filling in naming.families]
    table = reader.shaped(keys)
    columns = [column for column in table.unique_columns if _may_hold_answers(table, column, keys)]
    if "shown" in keys:
        found = _of_choices(table, columns, reader, keys)
    else:
        found = [_of_column(table, column, reader, keys) for column in columns]
    found = [one for one in found if one.reading.problem or one.reading.ratings.text.nunique() > 1]
    # Beside the raters' own answers, a value that is fixed for each photo or rater describes them.
    if any(one.likely and one.reading.agreement >= 0 and not one.is_fixed for one in found):
        found = [replace(one, trait=None) if one.is_fixed else one for one in found]
    found.sort(key=lambda one: not one.reading.agreement > 0.5)
    return sorted(found, key=lambda one: (not one.likely, one.is_fixed, not one.trait))


def _may_hold_answers(table: Table, column: str, keys: Keys) -> bool:
    naming, cells = keys.get("image_column", ""), table.texts(column).drop_duplicates()[:1000]
    taken = [naming, FILE, SHOWN_IN, *keys.get("photos_by", ()), keys.get("rater_column")]
    taken += [] if says(column, BEST) else keys.get("shown", [])
    is_other = column in taken or says(column, f"{text.TIMING}|{text.RATER}|this")
    if is_other or (EACH_SLOT in naming) != (EACH_SLOT in column):
        return False
    if 2 * cells.str.match(r"\[?\s*\{").sum() > (cells != "").sum():
        return False  # the answers inside its JSON have columns of their own
    if table.has(column.rpartition(".")[0]) and cells.isin(["true", "false", ""]).all():
        return False  # one of MTurk's radio buttons, which together have a column
    if "shown" in keys:
        return True
    read = {cell: table.numbers.read(cell) for cell in cells}
    worded = [cell for cell, number in read.items() if number is None]
    numbers = [cell for cell, number in read.items() if pd.notna(number)]
    # 'Block 1' and 'Block 2' are no answers with labels, since the label is the same.
    labels = {tuple(words(cell)) for cell in numbers}
    varies = len(numbers) > 1 and (len(labels) > 1 or labels <= {(), ("num",), ("e",)})
    return (varies and len(numbers) > len(worded)) or (
        is_rating_name(column) and (varies or 1 < len(worded) <= FEW)
    )


def _of_column(table: Table, column: str, reader: Reader, keys: Keys) -> Rated:
    reading = reader.read(keys | {"traits": {UNNAMED: column}})
    cells, question = reading.ratings.text.unique(), table.questions.get(table.position(column), "")
    is_count = says(column, COUNTED) and not reading.are_single and all(map(str.isdigit, cells))
    likely = (is_rating_name(column) or bool(plain_trait(question))) and not is_count
    is_plain = likely and {*cells} != {"0", "1"}
    trait = (plain_trait(column) or plain_trait(question)) if is_plain else None
    return Rated(column, f"{column} ({some(cells, 4)})", reading, trait, likely)


def _of_choices(table: Table, columns: list[str], reader: Reader, keys: Keys) -> list[Rated]:
    """Find the columns that name a shown photo, or that have one answer for each place."""
    shown = [table.texts(one).map(photo_key) for one in keys["shown"]]
    found: dict[str, dict[str, int]] = {}
    for column in columns:
        texts = table.texts(column)[table.numbers.answered(table.texts(column)) & (shown[0] != "")]
        given, named = sorted({*map(key_of, texts.unique())}), texts.map(photo_key)
        if 2 * sum((one[texts.index] == named).sum() for one in shown) > len(texts):
            found[column] = {}
        elif len(given) == len(shown) and not says(column, text.NOT_A_RATING):
            found[column] = {answer: at for at, answer in enumerate(given, 1)}
    options = []
    for column, answers in found.items():
        twins = [one for one in found if says(one, WORST) and _stem(one) == _stem(column)]
        worst = twins[0] if says(column, BEST) and len(twins) == 1 else None
        own = {"traits": {UNNAMED: column}, "worst": {UNNAMED: worst} if worst else {}}
        reading = reader.read({"answers": answers} | keys | own)
        about = f"{column} and {worst}" if worst else f"{column} ({some(table.texts(column))})"
        likely = bool(worst) or (
            not says(column, WORST) and (is_rating_name(column) or not answers)
        )
        options.append(Rated(column, about, reading, plain_trait(column), likely, worst=worst))
    return options


def _stem(column: str) -> list[str]:
    return [word for word in words(column) if not says(word, f"{BEST}|{WORST}")]


def _of_family(naming: Naming, filling: str, reader: Reader, keys: Keys) -> Rated:
    table, family = reader.table, naming.families[filling]
    headers = [table.header[at] for at in family.names]
    asked = [_question(table, at, name) for at, name in family.names.items()]
    # Columns whose headers are alike may still ask different things.
    pairs = zip(asked, family.names.values(), strict=True)
    agree = len({frozenset(words(one)).difference(words(name)) for one, name in pairs}) == 1
    own = " ".join(word for word in words(filling or family.text) if not says(word, text.RATER))
    trait = plain_trait(filling or family.text) or plain_trait(own) or plain_trait(asked[0])
    about = f"{some(headers, 2)} ({some(asked)})" if any(asked) else some(headers, 2)
    about += "" if agree else ", which would average different questions"
    reading = reader.read(keys | {"traits": {UNNAMED: filling}})
    names = (*headers, family.text.strip("_ -."))
    return Rated(filling, about, reading, trait if agree else None, agree, names)


def _question(table: Table, column: int, photo: str) -> str:
    parts = table.questions.get(column, "").split(" - ")
    return next((part for part in reversed(parts) if photo not in part.split()), "")


def of_values(values: Iterable[str], reader: Reader, keys: Keys) -> list[Rated]:
    """`keys` has a trait_column, or a sheet with {trait}, and each value is one trait's."""
    traits = {value: value for value in values}
    reading = reader.read(keys | {"traits": traits})
    return [Rated(value, value, reading.of(value), plain_trait(value)) for value in traits]
