"""Asks which photos were rated, where one name in the table fits several."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, permutations

from raytraits.data.photos import fits, folder_of, without_suffix
from raytraits.data.starter import prompts
from raytraits.data.starter.columns import is_rating_name
from raytraits.data.starter.draft import Choice, Draft, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.text import RATER, TIMING, fold, says, words
from raytraits.study.tables import listed

MOST_KINDS = 80
WHOLE_NAME = r"^(.+)\."
Kinds = dict[str, list[str]]  # the photos that each glob stands for


def ask_kinds(naming: Naming, draft: Draft) -> None:
    several = {
        name: photos
        for name, photos in naming.found.items()
        if len({without_suffix(one) for one in photos}) > 1
    }
    if not several or draft.has("include", "photos_by"):
        return
    kinds = _kinds(naming)
    name, photos = next(iter(several.items()))
    by_column = list(_by_column(naming, kinds))
    only = [
        Choice(f"only {glob}: {some(own, 2)}", {"include": [glob]}) for glob, own in kinds.items()
    ]
    shared: Keys = {} if "image_pattern" in draft.keys else {"image_pattern": WHOLE_NAME}
    every = Choice("all of them, so that they get the same rating", {"include": ["*"]} | shared)
    choices = [*(choice for choice, _ in by_column), *only, every]
    if by_column and by_column[0][1]:
        draft.write(choices[0].keys, choices[0].label)
        return
    question = f"{name!r} fits {some(sorted(photos))}. Which photos were rated?"
    if draft.can_ask and by_column:
        columns: dict[str, dict[str, str]] = {}
        for choice, _ in by_column:
            columns |= choice.keys["photos_by"] | columns
        labels = [
            f"the column {column!r} says which ({some(by)})" for column, by in columns.items()
        ]
        if (
            chosen := prompts.select(question, [*labels, "no column says which"], False) or 0
        ) < len(columns):
            column, values = list(columns.items())[chosen]
            draft.write({"photos_by": {column: _asked_for_each(column, values, kinds)}})
            return
        choices = [*only, every]
    draft.choose(question, choices, ["include", "photos_by"] if by_column else ["include"])


def rated_photos(naming: Naming, draft: Draft) -> list[str]:
    globs = listed(draft.keys.get("include") or "*")
    return sorted(photo for photo in naming.photos if any(fits(photo, glob) for glob in globs))


def _asked_for_each(column: str, guesses: dict[str, str], kinds: Kinds) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for value, guess in guesses.items():
        globs = sorted((g for g in kinds if g not in chosen.values()), key=lambda g: g != guess)
        labels = [f"{glob}: {some(kinds[glob], 2)}" for glob in globs]
        chosen[value] = globs[
            prompts.select(f"Which photos are {column} {value}?", labels, False) or 0
        ]
    return chosen


def _by_column(naming: Naming, kinds: Kinds) -> Iterator[tuple[Choice, bool]]:
    """Yield the columns that may say which photo a row rates, and if their values prove it."""
    if naming.column is None:
        return
    table = naming.table.only(naming.table.texts(naming.column).isin(naming.found))
    names, found = table.texts(naming.column), []
    for column in table.unique_columns:
        values = sorted(table.texts(column).unique())
        if (
            not 1 < len(values) <= len(kinds)
            or says(column, f"{RATER}|{TIMING}|file")
            or is_rating_name(column)
        ):
            continue
        if (table.texts(column).groupby(names).nunique() > 1).mean() > 0.5:
            spelt = {fold(glob).strip("*._- "): glob for glob in kinds}
            proven = all(fold(value) in spelt for value in values)
            orders = (
                [[spelt[fold(value)] for value in values]]
                if proven
                else list(map(list, islice(permutations(kinds, len(values)), 2)))
            )
            for order in orders:
                by_value = dict(zip(values, order, strict=True))
                pairs = some(f"{value} is {kinds[glob][0]}" for value, glob in by_value.items())
                found.append(
                    (
                        Choice(
                            f"the column {column!r} says which: {pairs}",
                            {"photos_by": {column: by_value}},
                        ),
                        proven,
                    )
                )
    yield from sorted(found, key=lambda one: not one[1])


def _kinds(naming: Naming) -> Kinds:
    """Sort the photos into as few kinds as leave each name one photo of a kind."""
    named = sorted((photo, name) for name, photos in naming.found.items() for photo in photos)
    best: Kinds = {}
    for glob_of in _SORTINGS:
        kinds: Kinds = {}
        for photo, name in named:
            kinds.setdefault(glob_of(photo, name), []).append(photo)
        once = len({(glob_of(photo, name), name) for photo, name in named}) >= 0.95 * len(named)
        if (
            once
            and "" not in kinds
            and 1 < len(kinds) <= MOST_KINDS
            and (not best or len(kinds) < len(best))
        ):
            exact = all(
                fits(photo, glob) == (photo in own)
                for glob, own in kinds.items()
                for photo, _ in named[:200]
            )
            best = kinds if exact else best
    neutral = ("n", "ne", "nes", "neutral", "front")
    return dict(
        sorted(best.items(), key=lambda kind: -sum(word in neutral for word in words(kind[0])))
    )


def _stem(photo: str) -> str:
    return without_suffix(photo.rpartition("/")[2])


def _part(pattern: str, glob: str) -> Callable[[str, str], str]:
    return lambda photo, _: (
        glob.format(found[0]) if (found := re.search(pattern, _stem(photo))) else ""
    )


_SORTINGS: list[Callable[[str, str], str]] = [
    lambda photo, _: folder_of(photo),
    _part(r"[_ -][^_ -]+$", "*{}.*"),
    _part(r"^[^_ -]+[_ -]", "{}*"),
    _part(r"[_ -][^_ -]+[_ -]", "*{}*"),
    lambda photo, name: f"*{after}.*" if (after := _stem(photo).partition(name)[2]) else "",
    lambda photo, name: f"{before}*" if (before := _stem(photo).partition(name)[0]) else "",
    _part(r"^.", "{}*.*"),
]
