"""Says which photo each column is about, in a table with a row per rater."""

import re
from collections.abc import Callable
from dataclasses import replace

from raytraits.data.photos import FILE_NAME, file_name_in
from raytraits.data.ratings.choices import photo_key
from raytraits.data.ratings.table import Table
from raytraits.data.text import as_number, fold, words
from raytraits.errors import RaytraitsError
from raytraits.study.base import ANY_PHOTO

IsPhoto = Callable[[str], bool]
WORD, MOST_WORDS = r"\d+|[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", 16


def as_pattern(face_columns: str) -> str:
    return face_columns.replace(ANY_PHOTO, "(.+)")


def photos_of_columns(
    table: Table, face_columns: str, is_photo: IsPhoto, scale: tuple[float, float] | None
) -> dict[int, str]:
    """Return the name of each column's photo, by the column's position."""
    found = table.matching(as_pattern(face_columns))
    names = {at: match[1] or match[0] for at, match in found.items()}
    if ANY_PHOTO in face_columns:
        names = _of_faces(table, names, is_photo, scale, face_columns == ANY_PHOTO)
    elif all(match.string == table.header[at] for at, match in found.items()):
        # The number in a loop's column counts the turns, so the question knows better.
        names = photos_in_questions(table, list(names), is_photo) or names
    seen: dict[tuple[str, str], int] = {}
    for at, name in names.items():
        if (first := seen.setdefault((fold(table.header[at]), name), at)) != at:
            raise RaytraitsError(
                f"{table.origin}: columns {first + 1} and {at + 1} are both headed "
                f"{table.header[at]!r}, as when two blocks restart their numbering, so they may be "
                "about different photos. Put each photo's name in its column's header."
            )
    return names


def refuse_cut_headers(table: Table, by_trait: list[dict[int, str]], is_photo: IsPhoto) -> None:
    """Refuse an unread column whose photo lacks a trait, if it looks like that trait's."""
    unread = {*range(len(table.header))}.difference(*by_trait)
    named = {at: name for at in unread if (name := photo_in_header(table.header[at], is_photo))}
    for columns in filter(None, by_trait):
        first, photos = min(columns), set(map(photo_key, columns.values()))
        whole = words(table.header[first].replace(columns[first], " "))
        for at, name in named.items() if columns[first] in table.header[first] else ():
            own = words(table.header[at].replace(name, " "))
            is_cut = own != whole and all(any(w.startswith(part) for w in whole) for part in own)
            if is_cut and photo_key(name) not in photos and table.has_number(at).any():
                raise RaytraitsError(
                    f"{table.origin}: {name!r} lacks a trait, and its column {table.header[at]!r} "
                    "is not read. If that header was cut short, correct it, or give both "
                    "spellings, as in traits: {kindness: ratings|rati}."
                )


def photo_in_header(header: str, is_photo: IsPhoto) -> str | None:
    """Return the longest part that names a photo. It may be joined to a word, as in Calm1Bold."""
    if is_photo(header) and as_number(header) is None:
        return header
    parts = list(re.finditer(WORD, header))[:MOST_WORDS]
    spans = (header[a.start() : b.end()] for n, a in enumerate(parts) for b in parts[n:])
    return max((s for s in spans if as_number(s) is None and is_photo(s)), key=len, default=None)


def photos_in_questions(table: Table, columns: list[int], is_photo: IsPhoto) -> dict[int, str]:
    """Return the photo in each column's question, or nothing if the questions name no photos."""
    parts = {at: _parts(table.questions.get(at, "")) for at in columns}
    common = set.intersection(*map(set, parts.values())) if parts else set()
    own = {at: [part for part in some if part not in common] for at, some in parts.items()}
    named = {at: photo for at, some in own.items() if (photo := photo_among(some, is_photo))}
    worded = {name for name in named.values() if as_number(name) is None}
    if len(worded) < 2 and 2 * len(set(named.values())) <= len(columns):
        return {}
    unknown = {at: next(iter(some), f"column {at + 1}") for at, some in own.items()}
    return unknown | named


def photo_in_question(question: str, is_photo: IsPhoto) -> str | None:
    return photo_among(_parts(question), is_photo)


def photo_among(texts: list[str], is_photo: IsPhoto) -> str | None:
    """Return the text that names a photo. A number may do so by chance, so it comes last."""
    named = sorted(filter(is_photo, texts), key=lambda text: as_number(text) is not None)
    return named[0] if named else None


def _parts(question: str) -> list[str]:
    """Qualtrics joins a loop's first field, the question and a matrix's row with dashes."""
    files = [word for word in re.findall(r"[^\s(),:?]+", question) if FILE_NAME.fullmatch(word)]
    after_dashes = [file[dash.end() :] for file in files for dash in re.finditer("-", file)]
    parts = [part for part in re.split(r"\s+-\s+", question) if part]
    return [*sorted(parts, key=lambda part: not file_name_in(part)), *files, *after_dashes]


def _of_faces(
    table: Table,
    names: dict[int, str],
    is_photo: IsPhoto,
    scale: tuple[float, float] | None,
    any_column_fits: bool,
) -> dict[int, str]:
    """Keep the columns that name photos, and those that look like the ratings of a missing one."""
    faces = {at for at, name in names.items() if is_photo(name)}
    first, last = min(faces, default=0), max(faces, default=0)
    for at in names.keys() - faces:
        if file_name_in(names[at]) or not any_column_fits or first < at < last:
            fits = not replace(table.numbers, scale=scale).problem(table.texts(at))
            faces |= {at} if fits and table.has_number(at).any() else set()
    return {at: name for at, name in names.items() if at in faces}
