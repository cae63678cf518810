"""Joins a data set's photos with their people and labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from re import IGNORECASE, fullmatch

import numpy as np
import pandas as pd

from raytraits.data.photos import PhotoIndex, id_in_name, list_photos, loose_id, without_suffix
from raytraits.data.tables import MISSING, Table, fold, read_table
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.learn.settings import SCALE
from raytraits.study.dataset import Attribute, Dataset

NO_PHOTO, NO_LABEL = "no photo for this row of the table", "no rating"

SUMMARY = (
    r"(mean|average|avg|median|sd|std|st\.? ?dev|standard dev\w*|variance|total|sum|count)s?\b.*"
)


@dataclass(frozen=True)
class _Entry:
    """What the table says of one face."""

    where: str
    name: str
    person: str
    labels: dict[str, float]


def read_labels(name: str, dataset: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two frames with a row per photo and per table entry without one, in the order of their paths.

    The first has image, person and reason (empty if usable). The second has the labels: traits on
    1-7 or attributes as 0 and 1, with NaN where missing.
    """
    assert dataset.images is not None
    photos = list_photos(Path(dataset.images))
    entries, unmatched = _match(list(_entries(dataset)), photos, dataset)
    outputs = list(dataset.traits or dataset.attributes)
    folder_rules = {key: rule.folder for key, rule in dataset.attributes.items() if rule.folder}

    faces, labels = [], []
    for photo in photos:
        entry = entries.get(photo)
        values = {key: float(_in_folder(photo, glob)) for key, glob in folder_rules.items()}
        values |= entry.labels if entry else {}
        # Without its row, a photo's person is unknown where a column holds that.
        usable = not np.isnan(list(values.values())).all() and (entry or not dataset.person_column)
        person = _person(name, dataset, photo, entry) if usable else ""
        faces.append((photo, person, "" if usable else NO_LABEL))
        labels.append(values)
    for entry in sorted(unmatched, key=lambda entry: entry.name):
        faces.append((entry.name, entry.person, NO_PHOTO))
        labels.append(entry.labels)

    face_frame = pd.DataFrame(faces, columns=["image", "person", "reason"])
    label_frame = pd.DataFrame(labels, columns=outputs, dtype=float)
    _require_variation(name, dataset, label_frame[face_frame.reason == ""])
    return face_frame, label_frame


def _entries(dataset: Dataset) -> Iterator[_Entry]:
    if dataset.ratings is None:
        return
    path = Path(dataset.ratings)
    if dataset.face_columns:
        yield from _column_per_face(read_table(path, [], dataset.face_columns), dataset)
        return
    assert dataset.image_column is not None
    columns = [dataset.image_column, dataset.person_column, *dataset.traits.values()]
    columns += [rule.column for rule in dataset.attributes.values()]
    table = read_table(path, [column for column in columns if column])
    labels = {trait: _ratings(table, column, dataset) for trait, column in dataset.traits.items()}
    labels |= {key: _flags(table, rule) for key, rule in dataset.attributes.items() if rule.column}
    people = table.texts(dataset.person_column) if dataset.person_column else {}
    for line, name in table.texts(dataset.image_column).items():
        values = {output: column[line] for output, column in labels.items()}
        where = f"{table.path}, line {line}"
        if name:
            yield _Entry(where, name, people.get(line, ""), values)
        elif not np.isnan(list(values.values())).all():
            raise RaytraitsError(f"{where} has labels, but {dataset.image_column!r} is empty.")


def _column_per_face(table: Table, dataset: Dataset) -> Iterator[_Entry]:
    assert dataset.face_columns is not None
    (trait,) = dataset.traits
    for line, cells in table.rows.items():
        if word := next((cell for cell in cells if fullmatch(SUMMARY, fold(cell))), None):
            raise RaytraitsError(
                f"{table.path}, line {line}: {word!r} marks a summary, which would be averaged "
                "as one more rater. Remove that row."
            )
    for column in table.header:
        if found := fullmatch(dataset.face_columns, column, IGNORECASE):
            given = [
                value
                for value in _ratings(table, column, dataset).values()
                if not math.isnan(value)
            ]
            # fsum is exact, so the order of the raters cannot change the mean.
            mean = math.fsum(given) / len(given) if given else math.nan
            yield _Entry(f"{table.path}, column {column!r}", found[1] or column, "", {trait: mean})


def _ratings(table: Table, column: str, dataset: Dataset) -> dict[int, float]:
    assert dataset.scale is not None
    low, high = dataset.scale
    stretch = (SCALE[1] - SCALE[0]) / (high - low)
    numbers = table.numbers(column, dataset.scale)
    return {line: SCALE[0] + (value - low) * stretch for line, value in numbers.items()}


def _flags(table: Table, rule: Attribute) -> dict[int, float]:
    assert rule.column is not None
    if rule.above is not None:
        numbers = table.numbers(rule.column).items()
        return {
            line: value if math.isnan(value) else float(value > rule.above)
            for line, value in numbers
        }
    texts, wanted = table.texts(rule.column), loose_id(rule.equals or "")
    if wanted not in map(loose_id, texts.values()):
        hint = nearest_hint(rule.equals, sorted(set(texts.values())))
        raise RaytraitsError(f"{table.path}: {rule.column!r} is never {rule.equals!r}; {hint}.")
    return {
        line: math.nan
        if fold(text) in MISSING - {wanted, "none"}
        else float(loose_id(text) == wanted)
        for line, text in texts.items()
    }


def _in_folder(photo: str, glob: str) -> bool:
    return any(fnmatchcase(fold(part), fold(glob)) for part in PurePosixPath(photo).parent.parts)


def _match(
    entries: list[_Entry], photos: list[str], dataset: Dataset
) -> tuple[dict[str, _Entry], list[_Entry]]:
    index = PhotoIndex(photos, dataset.image_pattern)
    matched: dict[str, _Entry] = {}
    unmatched = []
    for entry in entries:
        found = index.find(entry.name, entry.where)
        if not found:
            unmatched.append(entry)
        for photo in found:
            earlier = matched.setdefault(photo, entry)
            # Compared as text, because NaN differs from itself.
            if repr((earlier.person, earlier.labels)) != repr((entry.person, entry.labels)):
                raise RaytraitsError(
                    f"{earlier.where} and {entry.where} say different things about {photo}. "
                    "The table needs one row per face."
                )
    if entries and not matched:
        raise RaytraitsError(
            f"No name in {dataset.ratings} (such as {entries[0].name!r}) matches a photo in "
            f"{dataset.images} (such as {photos[0]!r}). Check image_column and image_pattern."
        )
    return matched, unmatched


def _person(name: str, dataset: Dataset, photo: str, entry: _Entry | None) -> str:
    if dataset.person_folder:
        if "/" in photo:
            return PurePosixPath(photo).parent.name
        raise RaytraitsError(f"{name}: person_folder is set, but {photo} is in no subfolder.")
    if dataset.person_pattern:
        if person := id_in_name(dataset.person_pattern, photo):
            return person
        raise RaytraitsError(
            f"{name}: person_pattern {dataset.person_pattern!r} finds nobody in {photo}."
        )
    if dataset.person_column and entry:
        if fold(entry.person) in MISSING:
            raise RaytraitsError(f"{entry.where}: {dataset.person_column!r} names nobody.")
        return entry.person
    # Photos that share a row of the table through image_pattern show the same person.
    return (dataset.image_pattern and id_in_name(dataset.image_pattern, photo)) or without_suffix(
        photo
    )


def _require_variation(name: str, dataset: Dataset, labels: pd.DataFrame) -> None:
    for output in labels:
        if labels[output].nunique() < 2:
            rule = dataset.attributes.get(str(output))
            stated = f" ({rule.model_dump(exclude_none=True)})" if rule else ""
            raise RaytraitsError(
                f"{name}: {output!r}{stated} is the same or missing for every photo, "
                "so there is nothing to learn from it."
            )
