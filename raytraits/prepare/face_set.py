"""Reads one data set's tables, and records which of its photos are kept and dropped."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from raytraits.data.ratings.codes import hidden
from raytraits.data.ratings.entries import COUNT, VARIANCE
from raytraits.data.ratings.labels import NO_PHOTO, Labelled, Sources, read_labels
from raytraits.data.ratings.responses import LEFT_OUT_UNASKED, MARKED
from raytraits.data.ratings.row_account import NO_SUCH_PHOTO, Tally, account_lines, tally
from raytraits.data.text import loose_id
from raytraits.data.units import Scales, Units
from raytraits.errors import RaytraitsError
from raytraits.prepare.dataset_files import local_table, table_digest, with_local_photos
from raytraits.progress import Progress
from raytraits.statistics.raters import Raters, describe_raters
from raytraits.store.cache import Cache
from raytraits.study.dataset import Dataset
from raytraits.study.schema import WHO_IS_PICTURED, Study

EXAMPLES = 3
MOST_TRAITS_SHOWN = 6
LEAST_AGREEMENT = 0.9  # the correlation of mean ratings with those that `ceiling_from` gives


@dataclass(frozen=True)
class FaceSet:
    """A data set. `faces`, `labels` and `details` have one row for each photo, kept or dropped."""

    name: str
    dataset: Dataset
    faces: pd.DataFrame  # image, person, status, reason, pose, photo, and row in its array if kept
    labels: pd.DataFrame
    details: pd.DataFrame
    table_digests: list[str]
    shared: Dataset  # as it may be stored, with codes in place of cells
    sources: Sources
    table_rows: list[pd.DataFrame]  # what became of each table's rows

    @property
    def kept(self) -> pd.DataFrame:
        return self.faces[self.faces.status == "kept"]

    @property
    def photos(self) -> pd.DataFrame:
        """The rows of `faces` without the names that match no photo, which may be any text."""
        return self.faces[self.faces.reason != NO_PHOTO]

    @property
    def kept_labels(self) -> pd.DataFrame:
        return self.labels.loc[self.kept.index]

    @property
    def scales(self) -> Scales:
        labels = self.labels[self.faces.reason != NO_PHOTO]
        return Scales(
            {t: Units.of(self.dataset.scale_of(t), labels[t]) for t in self.dataset.traits}
        )

    @property
    def training_labels(self) -> pd.DataFrame:
        """The kept photos' labels, with traits on 1-7."""
        return self.scales.labels(self.kept_labels)

    @property
    def people(self) -> int:
        return int(self.kept.person.map(loose_id).nunique())

    def raters(self) -> Raters:
        """Describe the raters of the photos that are kept."""
        kept = pd.concat([self.faces, self.labels, self.details], axis=1).loc[self.kept.index]
        faces, sources = kept.set_index("image"), self.sources
        return describe_raters(
            [*self.dataset.traits], faces, sources.single_ratings, sources.halves
        )

    def row_account(self) -> list[Tally]:
        return [one for rows in self.table_rows for one in tally(rows, self.kept.image)]

    def path(self, image: str) -> Path:
        return Path(self.dataset.images or "", image)

    def drop(self, rows: pd.Index, reason: str) -> None:
        self.faces.loc[rows.intersection(self.kept.index), ["status", "reason"]] = "dropped", reason

    def __str__(self) -> str:
        lines = [f"{self.name}: {len(self.kept):,} photos of {self.people:,} people kept"]
        noted, account = self.faces[self.faces.reason != ""], self.row_account()
        for (status, reason), rows in noted.groupby(["status", "reason"]):
            examples = first_few(rows.image)
            if reason != NO_PHOTO:
                lines.append(f"  {len(rows):,} {status}: {reason} ({examples})")
            elif all(one.reason != NO_SUCH_PHOTO for one in account):  # or else it is said below
                lines.append(f"  {len(rows):,} named in the table but not found ({examples})")
        lines += [f"  {line}" for line in account_lines(account)]
        if unread := self.sources.unread:
            some = first_few(pd.Series(unread))
            lines.append(f"  columns of numbers that are not read: {len(unread):,} ({some})")
        if self.dataset.sheet not in (None, "*"):
            lines.append(f"  no sheet or file is read but {self.dataset.sheet}")
        return "\n".join([*lines, *self._about_raters(), *self._about_traits()])

    def _about_traits(self) -> list[str]:
        """Show the extreme faces, by which a user can tell that the right ratings were read."""
        traits, lines = list(self.dataset.traits), []
        shown = traits if len(traits) <= MOST_TRAITS_SHOWN else traits[:EXAMPLES]
        for trait in shown:
            means = self.kept_labels[trait].dropna().sort_values(kind="stable")
            faces = [
                f"{image} {mean:.2f}"
                for image, mean in zip(self.faces.image[means.index], means, strict=True)
            ]
            what = f"{len(faces):,} photos"
            if COUNT + trait in self.details:
                counted = "showings" if self.dataset.shown else "ratings"
                what = f"{self.details[COUNT + trait][means.index].sum():,} {counted} of {what}"
            if (single := self.sources.single_ratings.get(trait)) is not None:
                what += f" by {single.rater[single.image.isin(self.kept.image)].nunique():,} raters"
            scale = "scores from choices" if self.dataset.shown else self.scales[trait]
            turned = ", reversed" if trait in self.dataset.reversed else ""
            turned += ", some rows turned round" if self.dataset.reversed_where else ""
            lines += [
                f"  {trait} ({scale}{turned}): {what}",
                f"    highest: {', '.join(faces[::-1][:EXAMPLES])}",
                f"    lowest:  {', '.join(faces[:EXAMPLES])}",
            ]
        return (
            [*lines, f"  and {len(traits) - len(shown)} more traits"] if traits != shown else lines
        )

    def _about_raters(self) -> list[str]:
        lines = []
        if marked := self.sources.marked:
            counts = ", ".join(f"{kind} {rows:,}" for kind, rows in marked.items())
            stated = self.dataset.leave_out_responses
            known = {one.reason.removeprefix(MARKED) for one in self.row_account()}
            kinds = [
                *(filter(known.__contains__, LEFT_OUT_UNASKED) if stated is None else stated),
                *marked,
            ]
            lines.append(
                f"  among the rows used: {counts}. To leave them out, set leave_out_responses: "
                f"[{', '.join(kinds)}]"
            )
        if left_out := len(self.dataset.leave_out_raters):
            lines.append(f"  raters left out: {left_out:,}")
        averaged = [trait for trait in self.labels if f"{COUNT}{trait}" in self.details]
        averaged = [
            trait for trait in averaged if trait not in {*self.dataset.norms, *self.sources.halves}
        ]
        if unknown := [
            str(trait) for trait in averaged if trait not in self.sources.single_ratings
        ]:
            lines.append(
                f"  raters: not known for every rating of {', '.join(unknown)}, so each is taken "
                "to come from a different rater. If the table names them, give rater_column."
            )
        return lines


def first_few(names: pd.Series) -> str:
    return ", ".join(names[:EXAMPLES]) + (", ..." if len(names) > EXAMPLES else "")


def read_face_set(name: str, dataset: Dataset, cache: Cache, progress: Progress) -> FaceSet:
    tables: dict[str, Path] = {}

    def locate(location: str) -> Path:
        return tables.setdefault(location, local_table(location, cache, progress))

    read = read_labels(name, with_local_photos(name, dataset, cache, progress), locate)
    digests = [table_digest(path) for path in tables.values()]
    return face_set_of(name, read, digests, hidden(dataset, locate))


def face_set_of(name: str, read: Labelled, digests: list[str], shared: Dataset) -> FaceSet:
    status = np.where(read.faces.reason == "", "kept", "dropped")
    faces = read.faces.assign(status=status, photo=None, row=-1)
    rows = [] if read.dataset.drawn else [read.sources.row_outcomes]
    sources = replace(read.sources, unread=[]) if read.dataset.drawn else read.sources
    return FaceSet(
        name, read.dataset, faces, read.labels, read.details, digests, shared, sources, rows
    )


def shareable(study: Study, sets: Iterable[FaceSet]) -> Study:
    """Return the study as it may be stored, which quotes no cell of any table."""
    unread = {name: hidden(dataset, None) for name, dataset in study.datasets.items()}
    return study.model_copy(update={"datasets": unread | {one.name: one.shared for one in sets}})


def require_people_named(target: FaceSet) -> None:
    if not target.dataset.names_people:
        raise RaytraitsError(f"{target.name} has no identity_CelebA.txt, and {WHO_IS_PICTURED}.")


def take_noise(target: FaceSet, raters: FaceSet) -> None:
    """Give the target the single ratings behind its means, with their counts and variances."""
    theirs = raters.kept_labels.join(raters.details).set_axis(raters.kept.image)
    theirs = theirs.reindex(target.faces.image).set_axis(target.faces.index)
    for trait in target.labels.columns.intersection(raters.labels.columns):
        means = target.kept_labels[trait].dropna()
        single = theirs[trait][means.index]
        if single.isna().any() or not means.corr(single) >= LEAST_AGREEMENT:
            raise RaytraitsError(
                f"ceiling_from: {raters.name} does not hold the ratings behind {target.name}'s "
                f"{trait!r}: it lacks {single.isna().sum():,} of its photos, and the others' means "
                f"correlate at {means.corr(single):.2f}. Both need the same images."
            )
        # The means may have been rescaled. Without both scales, they themselves show how.
        ours, other = target.scales[trait], raters.scales[trait]
        step, ends = means.std() / single.std(), (means.mean(), single.mean())
        if ours.bounded and other.bounded:
            step, ends = ours.step / other.step, (ours.low, other.low)
        target.details[COUNT + trait] = theirs[COUNT + trait]
        target.details[VARIANCE + trait] = theirs[VARIANCE + trait] * step**2
        target.sources.single_ratings.pop(trait, None)
        if (own := raters.sources.single_ratings.get(trait)) is not None:
            rescaled = ends[0] + (own.rating - ends[1]) * step
            target.sources.single_ratings[trait] = own.assign(rating=rescaled)
            target.sources.rater_ids[trait] = raters.sources.rater_ids[trait]
    for rows in raters.table_rows:
        target.table_rows.append(
            rows.assign(table=rows.table.map("{} (for the reliability)".format))
        )
    target.table_digests.extend(raters.table_digests)
