"""Guesses a table's shape, its traits and their scale."""

import re
from pathlib import Path

import pandas as pd

from raytraits.data.guess_people import RATER_WORDS
from raytraits.data.guess_table import Naming
from raytraits.data.tables import Table
from raytraits.data.text import fold
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import RESERVED_TRAITS
from raytraits.study.starter import Line

USUAL_TRAITS = {
    "attractiveness": r"att(r|ract\w*)?",
    "dominance": r"dom(in\w*)?",
    "trustworthiness": r"trust\w*",
}
NO_RATING = (
    rf"{RATER_WORDS}|(^|[\W_])(id|age|n|sd|se|count|index|trial|rt|time|year|block)($|[\W_])"
)
RATING_WORDS = r"rating|score|response|value|answer|judg"
TRAIT_WORDS = r"trait|attribute|dimension|question|measure|scale|variable"
SCALES = ((0, 1), (1, 7), (1, 9), (1, 10), (0, 10), (-1, 1), (-3, 3), (-4, 4), (0, 100))
FEW = 12  # values in a column that can be a subgroup or a filter


def rating_lines(naming: Naming, path: Path) -> list[Line]:
    table = naming.table
    if naming.face_columns:
        faces = [
            i for i, n in enumerate(table.header) if re.fullmatch(naming.face_columns, n, re.I)
        ]
        trait = _usual_trait(path.stem) or "impression"
        lines = [Line("traits", [trait], "The table does not say what was rated; name it here.")]
        return [*lines, _scale(pd.concat(map(table.numbers, faces)))]

    assert naming.image_column is not None
    names = table.texts(naming.image_column)
    numeric, texts = _sorted_columns(table, naming.image_column)
    single = len(names) >= 1.5 * names.nunique()
    varies = {c: single and _varies(table.texts(c), names) for c in [*numeric, *texts]}
    rated = {c: v for c, v in numeric.items() if not re.search(NO_RATING, fold(c))} or numeric
    if not rated:
        raise RaytraitsError(f"No column of {table.origin} holds only numbers, as ratings would.")

    lines = []
    by_trait = next((c for c in texts if varies[c] and _names_traits(c, table.texts(c))), None)
    if by_trait:
        column = max(rated, key=lambda c: (varies[c], bool(re.search(RATING_WORDS, fold(c)))))
        rated = dict(iter(rated[column].groupby(table.texts(by_trait), sort=False)))
        single = len(names) >= 1.5 * len(set(zip(names, table.texts(by_trait), strict=True)))
        lines.append(Line("trait_column", by_trait, "Says which trait a row rates."))
        lines.append(Line("rating_column", column, ""))
    elif single:
        rated = {c: values for c, values in rated.items() if varies[c]} or rated
    if single:
        lines.append(Line("single_ratings", True, "Each row is one rater's; they are averaged."))
    traits = _traits(list(rated))
    others = ", ".join(column for column in rated if column not in traits.values())
    why = "Your name for each trait, then the table's." + f" It also has: {others}." * bool(others)
    lines += [Line("traits", traits, why), _scale(pd.concat([rated[c] for c in traits.values()]))]

    few = {c: v for c in texts if c != by_trait and 1 < len(v := table.texts(c).unique()) <= FEW}
    for column, values in few.items():
        if varies[column]:
            why = f"All rows are used. To use only some (it holds {', '.join(values)}):"
            lines.append(Line("where", {column: values[0]}, why, active=False))
    if subgroups := [column for column in few if not varies[column]]:
        lines.append(Line("subgroups", subgroups, "To see errors by kind of face:", active=False))
    return lines


def per_face_columns(naming: Naming) -> dict[str, list[str]]:
    """The columns that have one value for each face, with those values."""
    if naming.image_column is None:
        return {}
    table, names = naming.table, naming.table.texts(naming.image_column)
    return {
        column: list(table.texts(position)[~names.duplicated()])
        for position, column in enumerate(table.header)
        if column != naming.image_column and not _varies(table.texts(position), names)
    }


def _sorted_columns(table: Table, key: str) -> tuple[dict[str, pd.Series], list[str]]:
    numeric = {}
    columns = [c for c in table.header if c != key and table.header.count(c) == 1]
    for column in columns:
        try:
            numeric[column] = table.numbers(column)
        except RaytraitsError:
            texts = table.texts(column)
            if _usual_trait(column) or texts.str.fullmatch(r"[-+\d.,]*").mean() > 0.9:
                raise  # ratings with some text among them, which must not be passed over
    texts_only = [column for column in columns if column not in numeric]
    return {c: values for c, values in numeric.items() if values.nunique() > 1}, texts_only


def _varies(values: pd.Series, names: pd.Series) -> bool:
    return bool(values.groupby(names).nunique().max() > 1)


def _names_traits(column: str, values: pd.Series) -> bool:
    return bool(re.search(TRAIT_WORDS, fold(column))) or any(map(_usual_trait, values.unique()))


def _usual_trait(text: str) -> str | None:
    words = re.split(r"[\W_]+", fold(text))
    found = (
        t for t, pattern in USUAL_TRAITS.items() if any(re.fullmatch(pattern, w) for w in words)
    )
    return next(found, None)


def _traits(columns: list[str]) -> dict[str, str]:
    """The three usual traits if the table has any of them, and otherwise all that it rates."""
    usual = {_usual_trait(column): column for column in sorted(columns, key=len, reverse=True)}
    if chosen := {trait: usual[trait] for trait in USUAL_TRAITS if trait in usual}:
        return chosen
    names = {column.replace(":", "_"): column for column in columns if column}
    return {f"rated_{n}" if n in RESERVED_TRAITS else n: column for n, column in names.items()}


def _scale(ratings: pd.Series) -> Line:
    low, high = ratings.min(), ratings.max()
    whole = (ratings.dropna() % 1 == 0).all()
    scales = [(1, 5), *SCALES] if whole and high == 5 else SCALES
    fitting = (scale for scale in scales if scale[0] <= low and high <= scale[1])
    why = (
        f"The ends of the scale that raters used: CHECK THIS. The ratings span {low:g} to {high:g}."
    )
    return Line("scale", list(next(fitting, (float(low), float(high)))), why)
