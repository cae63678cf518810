"""Takes a study's data sets from files to clean, aligned faces with no overlap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raytraits.data import cleaning
from raytraits.data.framing import Frame, typical_frame
from raytraits.data.identity import find_copies, find_identical, group_names
from raytraits.data.text import loose_id
from raytraits.engine.cache import Cache
from raytraits.engine.compute import Compute
from raytraits.engine.face_set import (
    FaceSet,
    read_face_set,
    require_people_named,
    take_noise,
    thumbnails_of,
)
from raytraits.engine.photo_store import Photo, PhotoStore
from raytraits.engine.stack import Stack
from raytraits.errors import RaytraitsError
from raytraits.learn.folds import Groups
from raytraits.learn.shapes import Crops
from raytraits.progress import Progress
from raytraits.study.schema import Study


@dataclass(frozen=True)
class Prepared:
    sets: dict[str, FaceSet]
    target: FaceSet
    target_stack: Stack
    target_groups: Groups  # people, joined by copies of a photo
    split_groups: Groups  # what folds are made of
    source_stack: Stack
    source_groups: Groups
    store: PhotoStore

    @cached_property
    def ratings(self) -> NDArray[np.float64]:
        """(the target's kept faces, traits)"""
        return self.target.kept_labels.to_numpy(np.float64)

    @property
    def crops(self) -> Crops:
        """What the two stacks hold."""
        return Crops(self.target_stack.values.shape[1])


def prepare(study: Study, cache: Cache, compute: Compute, progress: Progress) -> Prepared:
    # All tables are read first, so that a mistake in one is refused before Ray starts.
    names = [study.target, *study.sources]
    sets = {name: read_face_set(name, study.datasets[name], cache, progress) for name in names}
    target, sources = sets[study.target], [sets[name] for name in study.sources]
    require_people_named(target)
    if study.ceiling_from:
        name = study.ceiling_from
        take_noise(target, read_face_set(name, study.datasets[name], cache, progress))
    _require_people(study, target, target.kept.person)

    store = PhotoStore(cache, study.cnn.image_size, compute, progress)
    _inspect(sets, target, store)
    _require_people(study, target, target.kept.person)
    thumbnails = thumbnails_of(target.kept)
    copies = find_copies(thumbnails, thumbnails)
    target_groups = group_names(list(target.kept.person), copies)
    by_photo = study.folds_by == "photo"
    split_groups = group_names(list(target.kept.image), copies) if by_photo else target_groups
    _require_people(study, target, target_groups)

    _drop_overlap(sources, target)
    for name in study.sources:
        if sets[name].kept.person.map(loose_id).nunique() < 2:
            raise RaytraitsError(f"Too little is left to pretrain on. {sets[name]}")
    pooled = pd.concat([source.kept for source in sources] or [target.kept[:0]])
    source_groups = group_names(list(pooled.person), find_identical(thumbnails_of(pooled)))
    for faces in sets.values():
        progress.say(str(faces))
    stacks = _stack([target], store), _stack(sources, store)
    return Prepared(
        sets,
        target,
        stacks[0],
        target_groups,
        split_groups,
        stacks[1],
        source_groups,
        store,
    )


def _inspect(sets: dict[str, FaceSet], target: FaceSet, store: PhotoStore) -> None:
    """Fill in each photo's inspection, pose and fate."""
    _fill(store, "Preparing", [(faces, faces.kept, None) for faces in sets.values()])
    faceless = []
    for faces in sets.values():
        inspected = faces.kept
        keep = cleaning.kept_flaws(faces.dataset, faces is target)
        fates = [
            (*cleaning.fate(photo.finding, pose, keep, faces.dataset.poses), pose)
            for photo, stated in zip(inspected.photo, inspected.pose, strict=True)
            for pose in [stated or photo.pose]
        ]
        faces.faces.loc[inspected.index, ["status", "reason", "pose"]] = fates
        frame = typical_frame([p.frame for p in inspected.photo if p.finding == "one_face"])
        unframed = faces.kept.loc[[photo.frame is None for photo in faces.kept.photo]]
        faceless.append((faces, unframed, frame))
    _fill(store, "Framing photos with no face found", faceless)


def _fill(
    store: PhotoStore, title: str, parts: Sequence[tuple[FaceSet, pd.DataFrame, Frame | None]]
) -> None:
    wanted = [(faces.path(image), frame) for faces, rows, frame in parts for image in rows.image]
    photos = iter(store.inspect(title, wanted))
    for faces, rows, _ in parts:
        faces.faces.loc[rows.index, "photo"] = pd.Series(
            [next(photos) for _ in rows.index], rows.index, object
        )


def _drop_overlap(sources: list[FaceSet], target: FaceSet) -> None:
    """No target photo, and no person in one, may be pretrained on through any source."""
    copied: set[str] = set()
    for source in sources:
        seen = source.faces.loc[[bool(p and p.thumbnail is not None) for p in source.faces.photo]]
        copies = find_copies(thumbnails_of(seen), thumbnails_of(target.kept))
        copied |= {loose_id(seen.person.iloc[row]) for row, _ in copies}
    for source in sources:
        people = source.faces.person.map(loose_id)
        source.drop(people.index[people.isin(copied)], cleaning.COPY_OF_TARGET)
        if source.dataset.may_share_people(target.name, is_target=True):
            shared = people.isin(target.kept.person.map(loose_id))
            source.drop(people.index[shared], cleaning.ID_IN_TARGET)


def _stack(sets: list[FaceSet], store: PhotoStore) -> Stack:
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
