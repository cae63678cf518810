"""Asks who is pictured, offering the parts that file names repeat, folders and columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from raytraits.data.photos import folder_of, id_in_name
from raytraits.data.starter.draft import Choice, Draft, Keys, some
from raytraits.data.starter.stock import NAME_PATTERNS
from raytraits.data.text import fold, loose_id
from raytraits.study.layouts import CFD_PERSON, KDEF_PERSON

PERSON_KEYS = ("one_photo_per_person", "person_pattern", "person_column", "person_folder")
PERSON_COLUMN = r"(person|identity|individual|model|actor|poser|sitter|who)([ _.]?(id|name))?"
MAYBE_PERSON_COLUMN = rf"{PERSON_COLUMN}|(subject|target|face|photo)([ _.]?(id|name))?|id|name"
FEWEST_PEOPLE = 5
MOST_CANDIDATES = 6


def ask_people(photos: Sequence[str], columns: dict[str, dict[str, str]], draft: Draft) -> int:
    """Return the number of people. `columns` has the table's values for each photo."""
    distinct: dict[bytes, tuple[Choice, int, bool]] = {}
    for keys, people, proven in _groupings(photos, columns, draft.keys):
        numbers, names = pd.factorize(pd.Series(list(map(loose_id, people))))
        joins = proven or len(names) < len(photos)
        if joins and "" not in people and len(names) >= FEWEST_PEOPLE:
            choice = Choice(_label(keys, people, photos), keys)
            distinct.setdefault(numbers.tobytes(), (choice, len(names), proven))
    found = sorted(distinct.values(), key=lambda one: (not one[2], -one[1]))[:MOST_CANDIDATES]
    each = f"a different person in each of the {len(photos):,} photos"
    # A few repeated parts of names seldom stand for people.
    weak = not found or (not found[0][2] and 4 * found[0][1] > 3 * len(photos))
    one_each = Choice(each, {"one_photo_per_person": True}), len(photos), False
    found.insert(0 if weak else len(found), one_each)
    if draft.has(*PERSON_KEYS, "info"):
        draft.write({key: None for key in PERSON_KEYS if draft.has(key)})
        given = (count for one, count, _ in found if one.keys.items() <= draft.given.items())
        return next(given, len(photos))
    question = "Who is pictured? Nobody may be in both a training and a test fold."
    return found[draft.choose(question, [one for one, _, _ in found], PERSON_KEYS, found[0][2])][1]


def _groupings(
    photos: Sequence[str], columns: dict[str, dict[str, str]], keys: Keys
) -> Iterator[tuple[Keys, list[str], bool]]:
    """Yield each way to name every photo's person, and whether the files prove it."""
    for column, values in columns.items():
        if re.fullmatch(MAYBE_PERSON_COLUMN, fold(column)):
            people = [values.get(photo, "") for photo in photos]
            proven = bool(re.fullmatch(PERSON_COLUMN, fold(column)))
            yield {"person_column": column}, people, proven and len(set(people)) < len(people)
    stated = filter(None, [keys.get("person_pattern"), keys.get("image_pattern")])
    is_kdef = all(re.search(r"(?i)(^|/)[AB][FM]\d\d[A-Z]{1,4}\.", one) for one in photos)
    for pattern in (KDEF_PERSON, CFD_PERSON, *stated, *NAME_PATTERNS):
        ids = [id_in_name(pattern, photo) or "" for photo in photos]
        proven = pattern == CFD_PERSON or (is_kdef and pattern == KDEF_PERSON)
        yield {"person_pattern": pattern}, ids, proven
    yield {"person_folder": True}, [folder_of(photo) for photo in photos], False


def _label(keys: Keys, people: list[str], photos: Sequence[str]) -> str:
    theirs = defaultdict(list)
    for person, photo in zip(people, photos, strict=True):
        theirs[person].append(photo)
    person, own = max(theirs.items(), key=lambda one: len(one[1]))
    by = "folder" if "person_folder" in keys else "file name"
    by = f"the column {keys['person_column']!r}" if "person_column" in keys else by
    return f"{len(theirs):,} people, by {by}: {person} is in {some(own)}"
