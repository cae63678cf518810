"""Guesses who is pictured, from the parts that file names repeat, from folders or from a column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from raytraits.data.photos import folder_of, id_in_name
from raytraits.data.text import fold, loose_id
from raytraits.study.layouts import CFD_PERSON, KDEF_PERSON
from raytraits.study.starter import Line

PERSON_WORDS = r"person|identity|individual|model|actor|poser|sitter|subject|who|target|name"
RATER_WORDS = r"rater|participant|judge|observer|respondent|worker"
FEWEST_PEOPLE, MOST_PEOPLE_SHARE = 5, 0.75
NAME_PATTERNS = (
    r"^(\d+)_",
    r"^([^_]+)_",
    r"^([^-]+)-",
    r"^([^_ .-]+)",
    *(rf"^(?:[^_ .-]+[_ -]+){{{parts}}}([^_ .-]+)" for parts in (1, 2, 3)),
    r"^([A-Za-z]*\d+)",
    r"(\d+)",
    r"^([^\W\d_]+)",
)


def person_lines(
    photos: Sequence[str], columns: dict[str, list[str]], shared_by: str | None
) -> list[Line]:
    """The best guess first; one photo per person is only ever offered, as a comment.

    `columns` holds the table's values for each face. `shared_by` is a pattern by which one row
    of the table stands for several photos.
    """
    stated = [
        (Line("person_column", column, ""), values)
        for column, values in columns.items()
        if re.search(PERSON_WORDS, fold(column)) and not re.search(RATER_WORDS, fold(column))
    ]
    known = filter(None, [KDEF_PERSON, CFD_PERSON, shared_by])
    likely = _repeating([*stated, *_by_pattern(photos, list(known))])
    folders = Line("person_folder", True, ""), [folder_of(photo) for photo in photos]
    possible = _repeating([*_by_pattern(photos, NAME_PATTERNS), folders])
    # Sessions, views and expressions repeat too, but there are more people than those.
    guesses: dict[int, Line] = {}
    for count, line in [*likely, *sorted(possible, key=lambda guess: -guess[0])]:
        guesses.setdefault(count, line)
    # A few namesakes are no sign that a part of the name is a person.
    clear = [n for n in guesses if n in dict(likely) or n <= MOST_PEOPLE_SHARE * len(photos)]
    if clear:
        first = guesses.pop(clear[0])
        first = replace(first, why=f"Who is pictured: {first.why}")
        last = Line("one_photo_per_person", True, "Or, if nobody is in two photos:", active=False)
    else:
        why = (
            "YOU MUST SAY WHO IS PICTURED, so that nobody is in two folds. If nobody is in two "
            "photos, remove the # from the next line."
        )
        first = Line("one_photo_per_person", True, why, active=False)
        last = Line("person_column", "person", "Or add a column that names each person:", False)
    others = [replace(line, why=f"Or: {line.why}", active=False) for line in guesses.values()]
    return [first, *others[:2], last]


def _by_pattern(photos: Sequence[str], patterns: Sequence[str]) -> Iterator[tuple[Line, list[str]]]:
    for pattern in patterns:
        ids = [id_in_name(pattern, photo) or "" for photo in photos]
        yield Line("person_pattern", pattern, ""), ids


def _repeating(guesses: list[tuple[Line, list[str]]]) -> list[tuple[int, Line]]:
    found = []
    for line, people in guesses:
        distinct = {loose_id(person): person for person in people}
        if "" not in distinct and FEWEST_PEOPLE <= len(distinct) < len(people):
            examples = ", ".join(list(distinct.values())[:3])
            why = f"{len(distinct):,} people ({examples}, ...), some in more than one photo."
            found.append((len(distinct), replace(line, why=why)))
    return found
