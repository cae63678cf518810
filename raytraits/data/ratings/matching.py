"""Matches a table's entries to the photos that they name, and reduces them to a row per photo."""

from collections.abc import Callable

import pandas as pd

from raytraits.data.photos import AmbiguousNameError, fits
from raytraits.data.ratings.entries import COUNT, GROUP, KIND, LABEL, VARIANCE, place
from raytraits.data.text import loose_id
from raytraits.errors import RaytraitsError

Find = Callable[[str], list[str]]  # the photos that a name stands for
SOURCE_COLUMNS = ["name", KIND, "origin", "table", "row", "rater", "image"]
__all__ = ["COUNT", "VARIANCE", "Find", "match", "per_image"]


def match(entries: pd.DataFrame, find: Find) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the entries that name photos, once for each photo, and the entries that name none."""
    pairs, keys = [], ["name", KIND] if KIND in entries else ["name"]
    for name, *kind in entries[keys].drop_duplicates().itertuples(index=False):
        try:
            pairs += [(name, *kind, photo) for photo in _photos(name, "".join(kind), find)]
        except AmbiguousNameError as error:
            first = entries[entries["name"] == name].iloc[0]
            raise RaytraitsError(f"{place(first)}: {error}") from None
    linked = entries.merge(pd.DataFrame(pairs, columns=[*keys, "image"], dtype=str), "left", keys)
    unmatched = linked[linked.image.isna()]
    names = unmatched["name"] + (" (" + unmatched[KIND] + ")" if KIND in entries else "")
    return linked.dropna(subset="image"), unmatched.assign(image=names)


def _photos(name: str, kind: str, find: Find) -> list[str]:
    """Find the photos of this name that fit each line of `kind`."""

    def of_kind(photos: list[str]) -> list[str]:
        return [photo for photo in photos if all(fits(photo, one) for one in kind.splitlines())]

    try:
        return of_kind(find(name))
    except AmbiguousNameError as error:
        if len(photos := of_kind(error.photos)) > 1:
            raise AmbiguousNameError(name, photos) from None
        return photos


def _facts(entries: pd.DataFrame) -> list[str]:
    """Return the columns that say something about a photo."""
    return [
        name
        for name in entries.columns
        if name not in SOURCE_COLUMNS and not name.startswith(GROUP)
    ]


def per_image(entries: pd.DataFrame, single_ratings: bool, must_agree: bool = True) -> pd.DataFrame:
    """Reduce single ratings to their mean, count and variance, and all else to its first value."""
    if must_agree:
        _require_agreement(entries, single_ratings)
    first = entries.groupby("image")[_facts(entries)].first()
    rows = {column: first[column] for column in first.columns}
    for column in first.columns[first.columns.str.startswith(LABEL)] if single_ratings else ():
        # Sorted, so that the order of the raters cannot change a sum's rounding.
        ratings = entries[["image", column]].sort_values(column).groupby("image")[column]
        trait = column.removeprefix(LABEL)
        rows[column] = ratings.mean()
        rows[COUNT + trait], rows[VARIANCE + trait] = ratings.count(), ratings.var()
    return pd.DataFrame(rows, first.index)


def _require_agreement(entries: pd.DataFrame, single_ratings: bool) -> None:
    repeated = entries[entries.image.duplicated(keep=False)]
    for column in _facts(entries):
        is_label = column.startswith(LABEL)
        if is_label and single_ratings:
            continue
        values = repeated.dropna(subset=column).drop_duplicates(["image", column])
        if not is_label:
            values = values.assign(**{column: values[column].map(loose_id)})
            values = values.drop_duplicates(["image", column])
        if len(differing := values[values.image.duplicated(keep=False)]):
            first = differing.iloc[0]
            second = differing[differing.image == first.image].iloc[1]
            hint = " If each row is one rater's rating, set single_ratings: true."
            raise RaytraitsError(
                f"{place(first)} and {place(second)} say different things about {first.image} "
                f"({column.removeprefix(LABEL)}).{hint if is_label else ''}"
            )
