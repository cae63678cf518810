"""Matches a table's entries to the photos that they name, and reduces them to a row per photo."""

from collections.abc import Callable

import pandas as pd

from raytraits.data.photos import AmbiguousNameError, fits
from raytraits.data.ratings.entries import COUNT, KIND, LABEL, VARIANCE, place
from raytraits.data.text import loose_id
from raytraits.errors import RaytraitsError

Find = Callable[[str], list[str]]  # the photos that a name stands for


def match(entries: pd.DataFrame, find: Find) -> pd.DataFrame:
    """Give each entry once for each of its photos. If none is `found`, its `image` is its name."""
    keys, pairs = ["name", KIND] if KIND in entries else ["name"], []
    number = entries.groupby(keys, sort=False).ngroup()
    for own, name, *kind in (
        entries[keys].set_index(number)[~number.duplicated().to_numpy()].itertuples()
    ):
        try:
            photos = _photos(name, "".join(kind), find)
        except AmbiguousNameError as error:
            raise RaytraitsError(f"{place(entries[number == own].iloc[0])}: {error}") from None
        pairs += [(own, photo, True) for photo in photos]
        pairs += [] if photos else [(own, name + "".join(f" ({one})" for one in kind), False)]
    links = pd.DataFrame(pairs, columns=["link", "image", "found"])
    links = links.astype({"link": int, "image": "category", "found": bool})
    return entries.assign(link=number).merge(links).drop(columns="link")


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


def per_image(entries: pd.DataFrame, single_ratings: bool = False) -> pd.DataFrame:
    """Reduce single ratings to their mean, count and variance, and all else to its one value."""
    columns: dict[str, pd.Series] = {}
    for question, own in entries.groupby("question", sort=False):
        name, trait = str(question), str(question).removeprefix(LABEL)
        if name.startswith(LABEL) and single_ratings:
            # Sorted, so that the order of the raters cannot change a sum's rounding.
            ratings = own[["image", "value"]].sort_values("value").groupby("image").value
            columns |= {name: ratings.mean(), COUNT + trait: ratings.count()}
            columns[VARIANCE + trait] = ratings.var()
            continue
        is_number = name.startswith((LABEL, COUNT, VARIANCE))
        values = own.value if is_number else own.text.astype(str)
        _require_agreement(
            own[own.found], values if is_number else own.text.map(loose_id, "ignore")
        )
        columns[name] = values.groupby(own.image).first()
    images = pd.Index(sorted(entries.image.unique()), dtype=str)
    return pd.DataFrame(
        {k: own.set_axis(own.index.astype(str)) for k, own in columns.items()}, images
    )


def _require_agreement(entries: pd.DataFrame, values: pd.Series) -> None:
    distinct = (
        entries.assign(value=values[entries.index])
        .dropna(subset="value")
        .drop_duplicates(["image", "value"])
    )
    if len(differing := distinct[distinct.image.duplicated(keep=False)]):
        first = differing.iloc[0]
        second = differing[differing.image == first.image].iloc[1]
        hint = " If each row is one rater's rating, set single_ratings: true."
        raise RaytraitsError(
            f"{place(first)} and {place(second)} say different things about {first.image} "
            f"({first.question.removeprefix(LABEL)}).{hint * first.question.startswith(LABEL)}"
        )
