"""Joins a data set's photos with their people, subgroups and labels."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import pandas as pd

from raytraits.data.photos import Names, folder_of, id_in_name, without_suffix
from raytraits.data.ratings.codes import Locate, revealed
from raytraits.data.ratings.entries import (
    GROUP,
    LABEL,
    SUBGROUP,
    has_label,
    info_entries,
    place,
    rating_entries,
)
from raytraits.data.ratings.layouts import Corpus, find_corpus
from raytraits.data.ratings.matching import COUNT, VARIANCE, Find, match, per_image
from raytraits.data.ratings.poses import stated_poses
from raytraits.data.ratings.row_account import NO_SUCH_PHOTO, OUTCOME
from raytraits.data.text import fold
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import Dataset

NO_PHOTO, NO_LABEL = "no photo for this row of the table", "no rating"
FEWEST_UNANIMOUS = 5  # on fewer photos, all raters may agree by chance
NO_PERSON = "the info table does not say who this is"


@dataclass(frozen=True)
class Labelled:
    """`faces`, `labels` and `details` have a row per photo, then one per name without a photo."""

    dataset: Dataset  # with what its layout has filled in
    faces: pd.DataFrame  # image, person, reason (empty if usable), pose (if the user stated one)
    labels: pd.DataFrame  # traits on 1-7, or attributes as 0 and 1; NaN where missing
    details: pd.DataFrame  # count:<trait>, variance:<trait>, subgroup:<name>
    row_outcomes: pd.DataFrame  # why each row of the ratings table was used or not
    # By trait whose raters are known: image, rater (a number), rating, group:<name>.
    single_ratings: dict[str, pd.DataFrame]
    rater_ids: dict[str, list[str]]  # by trait, at each rater's number
    marked: dict[str, int]  # how many of the rows with ratings are previews, unfinished and so on


def read_labels(name: str, stated: Dataset, locate: Locate = Path) -> Labelled:
    corpus = find_corpus(revealed(stated, locate), locate)
    dataset, info = corpus.dataset, corpus.dataset.info
    known = pd.DataFrame({"person": [_named_person(dataset, p) for p in corpus.photos]}, dtype=str)
    known = known.set_axis(pd.Index(corpus.photos, dtype=str))
    known = _add(known, pd.DataFrame.from_dict(corpus.subgroups, "index").add_prefix(SUBGROUP))
    if info and info.image_column:
        known = _add(known, _facts(info_entries(info, locate), corpus.index.find, corpus))

    photoless, outcomes = pd.DataFrame(), pd.DataFrame(columns=OUTCOME)
    singles, ids, marked = {}, {}, {}
    if dataset.ratings:
        people = _by_person(known) if dataset.rated == "people" else None
        is_photo = (lambda text: bool(people(text))) if people else corpus.index.knows
        entries, outcomes, marks = rating_entries(dataset, locate, is_photo)
        find = people or corpus.index.finder(entries["name"].unique())
        matched, unmatched = _join(entries, find, corpus)
        # Norms are copied into the rows of trials, never into a column per face or per rater.
        in_trials = dataset.single_ratings and not (dataset.face_columns or dataset.rater_columns)
        for trait in dataset.traits if in_trials else ():
            _require_disagreement(name, trait, matched)
        marked = _count_marked(marks, matched)
        known = _add(known, per_image(matched, dataset.has_single_ratings))
        photoless = per_image(unmatched, dataset.has_single_ratings, must_agree=False)
        parts = [_outcomes(matched, ""), _outcomes(unmatched, NO_SUCH_PHOTO), outcomes]
        # Categories save memory, since a million rows may be held for as long as the study runs.
        categories = dict.fromkeys(["table", "reason", "example"], "category")
        outcomes = pd.concat(parts, ignore_index=True).astype(categories)
        for trait, ratings in _with_known_raters(matched, dataset).items():
            numbers, raters = pd.factorize(ratings.rater, sort=True)
            singles[trait], ids[trait] = ratings.assign(rater=numbers.astype(float)), list(raters)
    if info and not info.image_column:
        known = _add(known, _facts(info_entries(info, locate), _by_person(known), corpus))
    for key, rule in dataset.attributes.items():
        if rule.folder:
            known[LABEL + key] = [float(_in_folder(photo, rule.folder)) for photo in known.index]

    known["reason"] = _reasons(name, dataset, known)
    known["pose"] = stated_poses(corpus, locate)
    left_out = pd.DataFrame({"reason": pd.Series(corpus.left_out, dtype=str)})
    photos = pd.concat([known, left_out]).sort_index()
    # The copy joins the columns' blocks. With a hundred of them, pandas would warn.
    rows = pd.concat([photos, photoless.assign(reason=NO_PHOTO)]).copy()
    rows = rows.rename_axis("image").reset_index()
    outputs = list(dataset.traits or dataset.attributes)
    labels = rows[[LABEL + output for output in outputs]].set_axis(outputs, axis=1).astype(float)
    _require_variation(name, stated, labels[rows.reason == ""])
    faces = rows[["image", "person", "reason", "pose"]].astype(str).fillna("")
    details = rows.filter(regex=f"^({COUNT}|{VARIANCE}|{SUBGROUP})")
    counts = dict.fromkeys(details.filter(regex=f"^{COUNT}"), "Int64")
    return Labelled(dataset, faces, labels, details.astype(counts), outcomes, singles, ids, marked)


def _join(entries: pd.DataFrame, find: Find, corpus: Corpus) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the entries that name a photo, and the others."""
    matched, unmatched = match(entries, find)
    if matched.empty:
        raise RaytraitsError(
            f"No name in {entries.origin.iloc[0]} (such as {entries['name'].iloc[0]!r}) matches a "
            f"photo in {corpus.dataset.images} (such as {corpus.photos[0]!r}). Check image_column "
            "and image_pattern. If the table names people, set rated: people. If it has other "
            "names for the photos, give photo_names."
        )
    if "person" in matched and len(nobody := matched[matched.person.isna()]):
        raise RaytraitsError(f"{place(nobody.iloc[0])}: the person column names nobody.")
    return matched, unmatched


def _facts(entries: pd.DataFrame, find: Find, corpus: Corpus) -> pd.DataFrame:
    return per_image(_join(entries, find, corpus)[0], single_ratings=False)


def _count_marked(marks: pd.DataFrame, entries: pd.DataFrame) -> dict[str, int]:
    if marks.empty:
        return {}
    used = entries.loc[has_label(entries), ["table", "row"]].drop_duplicates()
    counts = marks.drop_duplicates().merge(used).reason.value_counts(sort=False)
    return {str(kind): count for kind, count in counts.items()}


def _outcomes(entries: pd.DataFrame, reason: str) -> pd.DataFrame:
    # Where all attributes come from folders, the table only says who is pictured.
    labelled = has_label(entries) | (not entries.columns.str.startswith(LABEL).any())
    return entries.assign(reason=reason, example=entries.image).loc[labelled, OUTCOME]


def _with_known_raters(entries: pd.DataFrame, dataset: Dataset) -> dict[str, pd.DataFrame]:
    by_trait = {
        trait: entries[["image", "rater"]]
        .assign(rating=entries[LABEL + trait])
        .join(entries.filter(regex=f"^{GROUP}"))
        .dropna(subset="rating")
        for trait in dataset.traits
    }
    return {trait: ratings for trait, ratings in by_trait.items() if ratings.rater.notna().all()}


def _add(known: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    others = known.drop(columns=facts.columns, errors="ignore")
    return pd.concat([others, facts.reindex(known.index)], axis=1)


def _by_person(known: pd.DataFrame) -> Find:
    people = known.person.dropna()
    return Names(zip(people, people.index, strict=True)).find


def _named_person(dataset: Dataset, photo: str) -> str | None:
    """Take the person from the photo's path. A table's person column overrides this."""
    if dataset.person_folder:
        return folder_of(photo) or None
    if dataset.person_pattern:
        return id_in_name(dataset.person_pattern, photo) or None
    # Photos that share a row of the table through image_pattern show the same person.
    shared = dataset.image_pattern and id_in_name(dataset.image_pattern, photo)
    return shared or without_suffix(photo)


def _reasons(name: str, dataset: Dataset, known: pd.DataFrame) -> pd.Series:
    labelled, nobody = has_label(known), known.person.isna()
    if (dataset.person_folder or dataset.person_pattern) and (labelled & nobody).any():
        key = "person_folder" if dataset.person_folder else "person_pattern"
        photo = (labelled & nobody).idxmax()
        raise RaytraitsError(f"{name}: {key}: {getattr(dataset, key)} finds nobody in {photo}.")
    unknown = NO_LABEL if dataset.person_column else NO_PERSON
    return pd.Series("", known.index).mask(nobody, unknown).mask(~labelled, NO_LABEL)


def _in_folder(photo: str, glob: str) -> bool:
    return any(fnmatchcase(fold(part), fold(glob)) for part in PurePosixPath(photo).parent.parts)


def _require_disagreement(name: str, trait: str, entries: pd.DataFrame) -> None:
    photos = entries.groupby("image")[LABEL + trait].agg(["count", "min", "max"]).dropna()
    enough = (photos["count"] > 1).sum() >= max(FEWEST_UNANIMOUS, len(photos) / 2)
    if enough and photos["min"].equals(photos["max"]) and photos["min"].nunique() > 1:
        raise RaytraitsError(
            f"{name}: all raters have exactly the same {trait!r} for every photo, so these are no "
            "single ratings. They may be norms, copied from the experiment's list of photos. Name "
            "the column with the raters' own answers or, to learn the norms, remove single_ratings "
            "and rater_column."
        )


def _require_variation(name: str, stated: Dataset, labels: pd.DataFrame) -> None:
    # Only labels that the user named are checked, since a part of CelebA may lack an attribute.
    for output in stated.traits or stated.attributes:
        if labels[output].nunique() < 2:
            rule = stated.attributes.get(output)
            about = f" ({rule.model_dump(exclude_none=True)})" if rule else ""
            raise RaytraitsError(
                f"{name}: {output!r}{about} is the same or missing for every photo, "
                "so there is nothing to learn from it."
            )
