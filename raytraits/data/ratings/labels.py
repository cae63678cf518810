"""Joins a data set's photos with their people, subgroups and labels."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import pandas as pd

from raytraits.data.photos import Names, folder_of, id_in_name, without_suffix
from raytraits.data.ratings import choices
from raytraits.data.ratings.codes import Locate, revealed
from raytraits.data.ratings.entries import (
    COUNT,
    GROUP,
    LABEL,
    PERSON,
    SUBGROUP,
    VARIANCE,
    fact_entries,
    facts_of,
    is_label,
    place,
    rating_entries,
)
from raytraits.data.ratings.layouts import Corpus, find_corpus
from raytraits.data.ratings.matching import Find, match, per_image
from raytraits.data.ratings.poses import stated_poses
from raytraits.data.ratings.responses import open_ratings
from raytraits.data.ratings.row_account import (
    NO_SUCH_PHOTO,
    OUTCOME,
    RATER_LEFT_OUT,
    unread_columns,
)
from raytraits.data.ratings.table import PER_SLOT
from raytraits.data.ratings.tables import read_table
from raytraits.data.ratings.values import checked, of_unwanted_raters, with_names
from raytraits.data.text import fold
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import Dataset
from raytraits.study.tables import Info

NO_PHOTO, NO_LABEL = "no photo for this row of the table", "no rating"
FEWEST_UNANIMOUS = 5  # on fewer photos, all raters may agree by chance
NO_PERSON = "the info table does not say who this is"


@dataclass(frozen=True)
class Sources:
    """Where a data set's labels came from."""

    row_outcomes: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=OUTCOME))
    # By trait whose raters are known: image, rater (a number), rating, group:<name>.
    single_ratings: dict[str, pd.DataFrame] = field(default_factory=dict)
    halves: dict[str, pd.DataFrame] = field(default_factory=dict)  # of choices, as in choices.py
    marked: dict[str, int] = field(default_factory=dict)  # used rows that are previews and the like
    # These two quote the table, so they are for the terminal only.
    rater_ids: dict[str, list[str]] = field(default_factory=dict)  # at each rater's number
    unread: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Labelled:
    """`faces`, `labels` and `details` have a row per photo, then one per name without a photo."""

    dataset: Dataset  # with what its layout has filled in
    faces: pd.DataFrame  # image, person, reason (empty if usable), pose (if the user stated one)
    labels: pd.DataFrame  # traits in their own units, or attributes as 0 and 1; NaN where missing
    details: pd.DataFrame  # count:<trait>, variance:<trait>, subgroup:<name>
    sources: Sources


def read_labels(name: str, stated: Dataset, locate: Locate = Path) -> Labelled:
    corpus = find_corpus(revealed(stated, locate), locate)
    dataset, info = corpus.dataset, corpus.dataset.info
    known = pd.DataFrame({PERSON: [_named_person(dataset, p) for p in corpus.photos]}, dtype=str)
    known = known.set_axis(pd.Index(corpus.photos, dtype=str))
    known = _add(known, pd.DataFrame.from_dict(corpus.subgroups, "index").add_prefix(SUBGROUP))
    if info and info.image_column:
        known = _add(known, _info(info, locate, corpus.index.find, corpus))
    photoless, sources = pd.DataFrame(), Sources()
    if dataset.ratings:
        people = _by_person(known) if dataset.rated == "people" else None
        rated, photoless, sources = _ratings(name, corpus, locate, people)
        known = _add(known, rated)
    if info and not info.image_column:
        known = _add(known, _info(info, locate, _by_person(known), corpus))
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
    labels = rows.reindex(columns=[LABEL + one for one in outputs]).set_axis(outputs, axis=1)
    _require_variation(name, stated, labels[rows.reason == ""])
    faces = rows[["image", PERSON, "reason", "pose"]].astype(str).fillna("")
    details = rows.filter(regex=f"^({COUNT}|{VARIANCE}|{SUBGROUP})")
    counts = dict.fromkeys(details.filter(regex=f"^{COUNT}"), "Int64")
    return Labelled(dataset, faces, labels.astype(float), details.astype(counts), sources)


def _ratings(
    name: str, corpus: Corpus, locate: Locate, people: Find | None
) -> tuple[pd.DataFrame, pd.DataFrame, Sources]:
    """Return a row for each photo in the table, and one for each name that fits no photo."""
    dataset = corpus.dataset
    is_photo = (lambda text: bool(people(text))) if people else corpus.index.knows
    read = rating_entries(
        dataset, lambda one: open_ratings(locate(one.ratings or ""), one, is_photo), is_photo
    )
    cells = with_names(read.cells, dataset.image_column or ", ".join(dataset.shown))
    unwanted = of_unwanted_raters(cells, dataset)
    find = people or corpus.index.finder(cells["name"].unique())
    entries = checked(_join(cells[~unwanted], find, corpus), dataset)
    rated, photoless = (
        per_image(entries[entries.found == found], dataset.has_single_ratings)
        for found in (True, False)
    )
    # Where all attributes come from folders, the table only says who is pictured.
    used = entries[is_label(entries)] if rated.columns.str.startswith(LABEL).any() else entries
    outcomes = [
        _outcomes(used[used.found], ""),
        _outcomes(used[~used.found], NO_SUCH_PHOTO),
        _outcomes(cells[unwanted & is_label(cells)].assign(image=None), RATER_LEFT_OUT),
        read.outcomes,
    ]
    marked = read.marked.drop_duplicates().merge(outcomes[0][["table", "row"]].drop_duplicates())
    # Categories save memory, since a million rows may be held for as long as the study runs.
    categories = dict.fromkeys(["table", "reason", "example"], "category")
    sources = Sources(
        pd.concat(outcomes, ignore_index=True).astype(categories),
        marked={str(kind): count for kind, count in marked.reason.value_counts(sort=False).items()},
        unread=[name for table, own in read.rated for name in unread_columns(table, dataset, own)],
    )
    for question, own in used.groupby("question", sort=False) if dataset.traits else ():
        trait, ratings = str(question).removeprefix(LABEL), own[own.found]
        if dataset.shown:
            scores = choices.scores(own).reindex(rated.index)
            rated[LABEL + trait], sources.halves[trait] = scores[0], scores.drop(columns=0)
            rated = rated.drop(columns=VARIANCE + trait)
            continue
        # Norms are copied into the rows of trials, never into a column per face or per rater.
        if dataset.single_ratings and not (dataset.face_columns or dataset.rater_columns):
            _require_disagreement(name, trait, ratings)
        if ratings.rater.notna().all():
            numbers, raters = pd.factorize(ratings.rater.astype(str), sort=True)
            single = pd.DataFrame({"image": ratings.image.astype(str), "rater": numbers * 1.0})
            groups = ratings.filter(regex=f"^{GROUP}").astype(str)
            sources.single_ratings[trait] = single.assign(rating=ratings.value).join(groups)
            sources.rater_ids[trait] = list(raters)
    return rated, photoless[[]] if dataset.shown else photoless, sources


def _join(entries: pd.DataFrame, find: Find, corpus: Corpus) -> pd.DataFrame:
    matched = match(entries, find)
    if not matched.found.any():
        example = f" (such as {entries['name'].iloc[0]!r})" if len(entries) else ""
        raise RaytraitsError(
            f"No name in {entries.origin.cat.categories[0]}{example} matches a "
            f"photo in {corpus.dataset.images} (such as {corpus.photos[0]!r}). Check image_column "
            "and image_pattern. If the table names people, set rated: people. If it has other "
            "names for the photos, give photo_names."
        )
    if len(nobody := matched[matched.found & (matched.question == PERSON) & matched.text.isna()]):
        raise RaytraitsError(f"{place(nobody.iloc[0])}: the person column names nobody.")
    return matched


def _info(info: Info, locate: Locate, find: Find, corpus: Corpus) -> pd.DataFrame:
    key = info.image_column or info.person_column or ""
    person = info.person_column if info.image_column else None
    table = read_table(locate(info.table), list(filter(None, [key, person, *info.subgroups])), info)
    table.require_values([key, *filter(None, [person]), *info.subgroups])
    entries = with_names(fact_entries(table, key, facts_of(table, person, info.subgroups)), key)
    matched = _join(entries, find, corpus)
    return per_image(matched[matched.found])


def _outcomes(entries: pd.DataFrame, reason: str) -> pd.DataFrame:
    rows = entries.assign(reason=reason, example=entries.image, row=entries.row % PER_SLOT)
    return rows[OUTCOME].drop_duplicates().astype({"table": str, "example": str})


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
    labelled, nobody = known.filter(regex=f"^{LABEL}").notna().any(axis=1), known.person.isna()
    if (dataset.person_folder or dataset.person_pattern) and (labelled & nobody).any():
        key = "person_folder" if dataset.person_folder else "person_pattern"
        photo = (labelled & nobody).idxmax()
        raise RaytraitsError(f"{name}: {key}: {getattr(dataset, key)} finds nobody in {photo}.")
    unknown = NO_LABEL if dataset.person_column else NO_PERSON
    return pd.Series("", known.index).mask(nobody, unknown).mask(~labelled, NO_LABEL)


def _in_folder(photo: str, glob: str) -> bool:
    return any(fnmatchcase(fold(part), fold(glob)) for part in PurePosixPath(photo).parent.parts)


def _require_disagreement(name: str, trait: str, entries: pd.DataFrame) -> None:
    photos = entries.groupby("image").value.agg(["count", "min", "max"]).dropna()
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
