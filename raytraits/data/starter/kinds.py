"""Asks which photos were rated, where one name in the table fits several."""

import re
from collections.abc import Callable, Sequence
from itertools import islice, permutations

from raytraits.data.photos import fits, folder_of, without_suffix
from raytraits.data.starter import prompts
from raytraits.data.starter.columns import is_rating_name
from raytraits.data.starter.draft import Choice, Draft, Keys, some
from raytraits.data.starter.naming import Naming
from raytraits.data.text import RATER, TIMING, fold, says
from raytraits.study.tables import listed

MOST_KINDS = 80
NEUTRAL = "n|ne|nes|neutral|front"
WHOLE_NAME = r"^(.+)\."
Kinds = dict[str, list[str]]  # the photos that each glob stands for


def ask_kinds(naming: Naming, draft: Draft) -> None:
    several = [name for name, own in naming.found.items() if len({*map(without_suffix, own)}) > 1]
    if not several or draft.has("include", "photos_by"):
        return
    kinds = _kinds(naming)
    columns = _telling_columns(naming, len(kinds))
    spelt = {fold(glob).strip("*._- "): glob for glob in kinds}
    for column, values in columns.items():
        if all(fold(value) in spelt for value in values):
            proven = _by_column(column, values, [spelt[fold(one)] for one in values], kinds)
            draft.write(proven.keys, proven.label)
            return
    question = f"{several[0]!r} fits {some(sorted(naming.found[several[0]]))}. "
    question += "Which photos were rated?"
    if draft.can_ask and columns:
        labels = [f"the column {name!r} says which ({some(own)})" for name, own in columns.items()]
        if (chosen := prompts.select(question, labels, "no column says which")) is not None:
            column, values = list(columns.items())[chosen]
            draft.write({"photos_by": {column: _asked_for_each(column, values, kinds)}})
            return
        columns = {}
    choices = [
        _by_column(column, values, globs, kinds)
        for column, values in columns.items()
        for globs in islice(permutations(kinds, len(values)), 2)
    ]
    choices += [Choice(f"only {g}: {some(own, 2)}", {"include": [g]}) for g, own in kinds.items()]
    shared: Keys = {} if "image_pattern" in draft.keys else {"image_pattern": WHOLE_NAME}
    every = Choice("all of them, so that they get the same rating", {"include": ["*"]} | shared)
    draft.choose(question, [*choices, every], ["include", "photos_by"] if columns else ["include"])


def rated_photos(naming: Naming, draft: Draft) -> list[str]:
    globs = listed(draft.keys.get("include") or "*")
    return sorted(photo for photo in naming.photos if any(fits(photo, glob) for glob in globs))


def _asked_for_each(column: str, values: list[str], kinds: Kinds) -> dict[str, str]:
    chosen, globs = {}, list(kinds)
    for value in values:
        labels = [f"{glob}: {some(kinds[glob], 2)}" for glob in globs]
        number = prompts.select(f"Which photos are {column} {value}?", labels, None)
        chosen[value] = globs.pop(number or 0)
    return chosen


def _by_column(column: str, values: list[str], globs: Sequence[str], kinds: Kinds) -> Choice:
    by_value = dict(zip(values, globs, strict=True))
    pairs = some(f"{value} is {kinds[glob][0]}" for value, glob in by_value.items())
    return Choice(f"the column {column!r} says which: {pairs}", {"photos_by": {column: by_value}})


def _telling_columns(naming: Naming, most_values: int) -> dict[str, list[str]]:
    """Return the columns that may say which photo a row rates, with their values."""
    table, found = naming.with_photos(naming.table), {}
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
