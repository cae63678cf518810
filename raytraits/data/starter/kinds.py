"""Asks which photos were rated, where one name in the table fits several."""

import re
from collections.abc import Callable, Sequence
from itertools import islice, permutations

from raytraits.data.photos import fits, folder_of, without_suffix
from raytraits.data.ratings.table import Table
from raytraits.data.starter.draft import Choice, Draft, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.text import RATER, TIMING, fold, is_rating_name, says
from raytraits.study.tables import listed

MOST_KINDS, MOST_ORDERS = 80, 6
NEUTRAL = "n|ne|nes|neutral|front"
WHOLE_NAME = r"^(.+)\."
Kinds = dict[str, list[str]]  # the photos that each glob stands for


def ask_kinds(naming: Naming, rows: Table, draft: Draft) -> None:
    several = [name for name, own in naming.found.items() if len({*map(without_suffix, own)}) > 1]
    if not several or draft.has("include", "photos_by"):
        return
    kinds = _kinds(naming)
    columns = _telling_columns(naming, rows, len(kinds))
    spelt = {fold(glob).strip("*._- "): glob for glob in kinds}
    for column, values in columns.items():
        if all(fold(value) in spelt for value in values):
            proven = _by_column(column, values, [spelt[fold(one)] for one in values], kinds)
            draft.write(proven.keys, proven.label)
            return
    question = f"{several[0]!r} fits {some(sorted(naming.found[several[0]]))}. "
    question += "Which photos were rated?"
    choices = [
        _by_column(column, values, globs, kinds)
        for column, values in columns.items()
        for globs in islice(permutations(kinds, len(values)), MOST_ORDERS)
    ]
    choices += [Choice(f"only {g}: {some(own, 2)}", {"include": [g]}) for g, own in kinds.items()]
    shared: Keys = {} if "image_pattern" in draft.keys else {"image_pattern": WHOLE_NAME}
    every = Choice("all of them, so that they get the same rating", {"include": ["*"]} | shared)
    draft.choose(question, [*choices, every], ["include", "photos_by"] if columns else ["include"])


def rated_photos(naming: Naming, draft: Draft) -> list[str]:
    globs = listed(draft.keys.get("include") or "*")
    return sorted(
        photo
        for photo in set[str]().union(*naming.found.values())
        if any(fits(photo, glob) for glob in globs)
    )


def _by_column(column: str, values: list[str], globs: Sequence[str], kinds: Kinds) -> Choice:
    by_value = dict(zip(values, globs, strict=True))
    pairs = some(f"{value} is {kinds[glob][0]}" for value, glob in by_value.items())
    return Choice(f"the column {column!r} says which: {pairs}", {"photos_by": {column: by_value}})


def _telling_columns(naming: Naming, table: Table, most_values: int) -> dict[str, list[str]]:
    """Return the columns that may say which photo a row rates, with their values."""
    found = {}
    for column in table.unique_columns if naming.column else ():
        texts, names = table.texts(column), table.texts(naming.column or 0)
        is_other = says(column, f"{RATER}|{TIMING}|file") or is_rating_name(column)
        may_tell = not is_other and 1 < texts.nunique() <= most_values
        if may_tell and (texts.groupby(names).nunique() > 1).mean() > 0.5:
            found[column] = sorted(texts.unique())
    return found


def _kinds(naming: Naming) -> Kinds:
    """Sort the photos into as few kinds as leave each name one photo of a kind, neutral first."""
    named = sorted((photo, name) for name, photos in naming.found.items() for photo in photos)
    fitting = []
    for glob_of in _SORTINGS:
        kinds: Kinds = {}
        for photo, name in named:
            kinds.setdefault(glob_of(photo, name), []).append(photo)
        once = len({(glob_of(photo, name), name) for photo, name in named}) >= 0.95 * len(named)
        exact = (fits(p, glob) == (p in own) for glob, own in kinds.items() for p, _ in named[:200])
        if once and "" not in kinds and 1 < len(kinds) <= MOST_KINDS and all(exact):
            fitting.append(kinds)
    best = min(fitting, key=len, default={})
    return {glob: best[glob] for glob in sorted(best, key=lambda glob: not says(glob, NEUTRAL))}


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
