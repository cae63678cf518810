"""Reads a study's data sets, aligns their faces, and keeps the target out of all the others."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raytraits.data.faces import cleaning
from raytraits.data.faces.copies import group_names
from raytraits.data.faces.framing import Frame, typical_frame
from raytraits.data.ratings.labels import NO_PHOTO
from raytraits.data.text import loose_id
from raytraits.errors import RaytraitsError
from raytraits.models.readings import Crops, Reading
from raytraits.prepare import face_set
from raytraits.prepare.face_set import FaceSet, first_few, read_face_set
from raytraits.prepare.photo_store import Photo, PhotoStore
from raytraits.runtime.compute import Compute
from raytraits.statistics.folds import Groups
from raytraits.statistics.raters import Raters
from raytraits.store.arrays import InputArray
from raytraits.store.cache import Cache
from raytraits.study.schema import Study

NAMES = ["dataset", "image", "person"]
PUBLIC_LAYOUTS = ("omi",)  # generated faces, which no workspace need keep to itself
PREVIEW_SIZE = 64  # of the crops on contact sheets, if no model reads crops


@dataclass(frozen=True)
class Prepared:
    sets: dict[str, FaceSet]
    target: FaceSet
    target_array: InputArray
    target_groups: Groups  # the person in each photo; people who share a photo count as one
    split_groups: Groups  # the units that are dealt into folds
    source_array: InputArray
    source_groups: Groups
    store: PhotoStore
    copies: pd.DataFrame  # each photo that is a copy of one under another person or data set
    shared_study: Study  # as it may be stored

    @cached_property
    def ratings(self) -> NDArray[np.float64]:
        """The target's ratings on 1-7, with a row for each kept face and a column per trait."""
        return self.target.training_labels.to_numpy(np.float64)

    @property
    def crops(self) -> Crops:
        """The reading that `target_array` and `source_array` hold."""
        return Crops(self.target_array.values.shape[1])

    def read(self, reading: Reading, names: Collection[str]) -> InputArray:
        """Return a reading of the kept photos of either the target or some of the sources."""
        if reading == self.crops:
            return self.target_array if self.target.name in names else self.source_array
        sets = [faces for name, faces in self.sets.items() if name in names]
        photos = [
            (faces.path(image), photo)
            for faces in sets
            for image, photo in zip(faces.kept.image, faces.kept.photo, strict=True)
        ]
        rows = np.concatenate([faces.kept.row for faces in sets])
        return replace(self.store.read(reading, photos), only=rows)

    @cached_property
    def raters(self) -> Raters:
        return self.target.raters()

    def faces_table(self) -> pd.DataFrame:
        """Return the rows of faces.csv, which says what happened to each photo."""
        parts = []
        for name, faces in self.sets.items():
            photos = faces.faces[["image", "person", "status", "reason", "pose"]]
            labels = faces.labels if faces.dataset.traits else faces.labels.add_prefix("attribute:")
            named = pd.Series(name, photos.index, name="dataset")
            own = pd.concat([named, photos, labels, faces.details], axis=1)
            parts.append(own.join(self.raters.by_face, "image") if faces is self.target else own)
        return pd.concat(parts, ignore_index=True)


def prepare(study: Study, readings: list[Reading], cache: Cache, compute: Compute) -> Prepared:
    progress = compute.progress
    # All tables are read first, so that a mistake in one is refused before Ray starts.
    names = [study.target, *study.sources]
    sets = {name: read_face_set(name, study.datasets[name], cache, progress) for name in names}
    target, sources = sets[study.target], [sets[name] for name in study.sources]
    face_set.require_people_named(target)
    read = list(sets.values())
    if behind := study.ceiling_from:
        read.append(read_face_set(behind, study.datasets[behind], cache, progress))
        face_set.take_noise(target, read[-1])
    _require_people(study, target, target.kept.person)

    # Finding a face cuts a crop anyway, so cut it at a size that some model reads.
    sizes = [reading.size for reading in readings if isinstance(reading, Crops)]
    public = [faces.path("") for faces in sets.values() if faces.dataset.layout in PUBLIC_LAYOUTS]
    store = PhotoStore(cache, min(sizes, default=PREVIEW_SIZE), compute, public)
    _inspect(sets, target, store)
    _require_people(study, target, target.kept.person)
    kept = _one_table([target], [target.kept])
    copies = store.copies(list(kept.photo), list(kept.photo))
    target_groups = group_names(list(target.kept.person), copies)
    by_photo = study.folds_by == "photo"
    split_groups = group_names(list(target.kept.image), copies) if by_photo else target_groups
    _require_people(study, target, target_groups)

    overlap = _drop_overlap(sources, target, store)
    for name in study.sources:
        if sets[name].people < 2:
            raise RaytraitsError(
                f"Pretraining needs the photos of at least two people. {sets[name]}"
            )
    pooled = _one_table(sources, [source.kept for source in sources])
    among_sources = store.copies(list(pooled.photo), list(pooled.photo))
    source_groups = group_names(list(pooled.person), among_sources)
    in_target = _copies_that_join(kept, copies, "image" if by_photo else "person")
    in_sources = _copies_that_join(pooled, among_sources, "person")
    found = pd.concat([in_target, overlap, in_sources], ignore_index=True)
    for name, faces in sets.items():
        groups = target_groups if faces is target else source_groups[pooled.dataset == name]
        about_copies = describe_copies(found[found.dataset == name], faces.people, len(set(groups)))
        progress.say("\n".join([str(faces), *about_copies]))
    targets, pool = _array([target], store), _array(sources, store)
    of_target = target, targets, target_groups, split_groups
    shared = face_set.shareable(study, read)
    return Prepared(sets, *of_target, pool, source_groups, store, found, shared)


def _inspect(sets: dict[str, FaceSet], target: FaceSet, store: PhotoStore) -> None:
    """Inspect each photo, and record its pose and whether it is kept."""
    _fill(store, "Preparing", [(faces, faces.kept, None) for faces in sets.values()])
    faceless = []
    for faces in sets.values():
        inspected = faces.kept
        keep = cleaning.kept_flaws(faces.dataset, faces is target)
        decisions = [
            (*cleaning.keep_or_drop(photo.finding, pose, keep, faces.dataset.poses), pose)
            for photo, stated in zip(inspected.photo, inspected.pose, strict=True)
            for pose in [stated or photo.pose]
        ]
        faces.faces.loc[inspected.index, ["status", "reason", "pose"]] = decisions
        frame = typical_frame([p.frame for p in inspected.photo if p.finding == "one_face"])
        unframed = faces.kept.loc[[photo.frame is None for photo in faces.kept.photo]]
        faceless.append((faces, unframed, frame))
    _fill(store, "Framing photos with no face found", faceless)


def _fill(
    store: PhotoStore, title: str, parts: Sequence[tuple[FaceSet, pd.DataFrame, Frame | None]]
) -> None:
    """Inspect these rows of several data sets in one go, and fill in their `photo` column."""
    wanted = [(faces.path(image), frame) for faces, rows, frame in parts for image in rows.image]
    photos = iter(store.inspect(title, wanted))
    for faces, rows, _ in parts:
        own = [next(photos) for _ in rows.index]
        faces.faces.loc[rows.index, "photo"] = pd.Series(own, rows.index, object)


def _drop_overlap(sources: list[FaceSet], target: FaceSet, store: PhotoStore) -> pd.DataFrame:
    """Keep the target's photos and people out of every source, and list the copies found there."""
    inspected = _readable(_one_table(sources, [source.faces for source in sources]))
    # A photo that was dropped or never rated still shows its person.
    people = target.faces.person.map(loose_id)
    known = people[target.faces.photo.notna()]
    theirs = _one_table([target], [target.faces[people.isin(known)]])
    theirs = theirs[(theirs.reason != NO_PHOTO) & bool(sources)].copy()
    paths = [(target.path(image), None) for image in theirs.image]
    theirs["photo"] = pd.Series(store.inspect("Preparing", paths), theirs.index, object)
    theirs = _readable(theirs)
    pairs = store.copies(list(inspected.photo), list(theirs.photo))
    copied = inspected.person.iloc[pairs[:, 0]].map(loose_id)
    for source in sources:
        people = source.faces.person.map(loose_id)
        source.drop(people.index[people.isin(copied)], cleaning.COPY_OF_TARGET)
        if source.dataset.may_share_people(target.name, is_target=True):
            source.drop(people.index[people.isin(known)], cleaning.ID_IN_TARGET)
    return _side_by_side(inspected, theirs, pairs)


def _one_table(sets: list[FaceSet], rows: list[pd.DataFrame]) -> pd.DataFrame:
    parts = [own.assign(dataset=faces.name) for faces, own in zip(sets, rows, strict=True)]
    return pd.concat(parts or [pd.DataFrame(columns=[*NAMES, "photo"])], ignore_index=True)


def _readable(photos: pd.DataFrame) -> pd.DataFrame:
    return photos.loc[[bool(photo and photo.patches is not None) for photo in photos.photo]]


def _copies_that_join(photos: pd.DataFrame, pairs: NDArray[np.int64], unit: str) -> pd.DataFrame:
    """List the copies that join two people, or two photos if folds are made of photos."""
    names = photos[unit].map(loose_id).to_numpy()
    pairs = np.unique(np.sort(pairs)[:, ::-1], axis=0)
    return _side_by_side(photos, photos, pairs[names[pairs[:, 0]] != names[pairs[:, 1]]])


def _side_by_side(
    copies: pd.DataFrame, originals: pd.DataFrame, pairs: NDArray[np.int64]
) -> pd.DataFrame:
    first = copies[NAMES].iloc[pairs[:, 0]].reset_index(drop=True)
    return first.join(originals[NAMES].iloc[pairs[:, 1]].reset_index(drop=True).add_prefix("same_"))


def describe_copies(copies: pd.DataFrame, people: int, people_left: int) -> list[str]:
    lines = []
    for other, rows in copies.drop_duplicates(["image", "same_dataset"]).groupby("same_dataset"):
        examples = first_few(rows.image + " = " + rows.same_image)
        what = "is a copy of a photo" if len(rows) == 1 else "are copies of photos"
        lines.append(f"  {len(rows):,} {what} in {other} ({examples})")
    if people_left < people:
        lines.append(f"  People who share a photo count as one, which leaves {people_left:,}.")
    return lines


def _array(sets: list[FaceSet], store: PhotoStore) -> InputArray:
    photos: list[Photo] = []
    for faces in sets:
        kept = faces.kept
        faces.faces.loc[kept.index, "row"] = np.arange(len(kept)) + len(photos)
        photos += list(kept.photo)
    return store.crops(photos)


def _require_people(study: Study, target: FaceSet, people: Iterable[str]) -> None:
    count = len(set(map(loose_id, people)))
    # Each training fold is split once more, so it needs two people.
    needed = max(study.folds, 4 if study.folds == 2 else 3)
    if count < needed:
        raise RaytraitsError(
            f"folds: {study.folds} needs at least {needed} different people, and the target has "
            f"{count}. {target}"
        )
