"""Says which photo each column is about, in a table with a row per rater."""

import re
from collections.abc import Callable
from contextlib import suppress

from raytraits.data.photos import FILE_NAME, file_name_in
from raytraits.data.ratings.table import Table
from raytraits.data.text import as_number, fold
from raytraits.errors import RaytraitsError
from raytraits.study.base import ANY_PHOTO

IsPhoto = Callable[[str], bool]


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
            with suppress(RaytraitsError):
                faces |= {at} if table.numbers(at, scale).notna().any() else set()
    return {at: name for at, name in names.items() if at in faces}
