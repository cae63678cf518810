"""Says how far the raters of each trait agree, as the rows of raters.csv."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from raytraits.data.ratings.entries import COUNT, GROUP, VARIANCE
from raytraits.data.text import loose_id
from raytraits.statistics import metrics
from raytraits.statistics.folds import Floats
from raytraits.statistics.intervals import Estimate, resample_people, with_interval
from raytraits.statistics.panels import PANEL, find_panels
from raytraits.statistics.scores import ARM, r2_and_pearson
from raytraits.statistics.subgroups import NOT_GIVEN, SCORES, levels
from raytraits.statistics.unusual_raters import CONSTANT, DISAGREEING, unusual_raters
from raytraits.statistics.variance import FEWEST_UNITS, Components, one_way, two_way

TARGETS = (0.8, 0.9)  # reliabilities, for which the number of raters is worked out
FEWEST_FACES = 3
NOISE = "noise:"  # in faces.csv
COLUMNS = ["trait", "group", "measure", "value", "low", "high"]
Measures = Iterator[tuple[str, Estimate]]


@dataclass(frozen=True, eq=False)
class Raters:
    table: pd.DataFrame  # raters.csv
    by_face: pd.DataFrame  # by image: noise:<trait> and panel:<trait>, where raters are known
    group_means: pd.DataFrame  # trait, group, image, raters, rating
    unusual: pd.DataFrame  # a row for each trait and rater who stands out

    def named(self, ids: dict[str, list[str]]) -> pd.DataFrame:
        """Return the unusual raters with their ids. `ids` has each trait's, in order of number."""
        raters = zip(self.unusual.trait, self.unusual.rater, strict=True)
        return self.unusual.assign(rater=[ids[trait][int(number)] for trait, number in raters])


def describe_raters(
    traits: Sequence[str],
    faces: pd.DataFrame,
    single_ratings: Mapping[str, pd.DataFrame],
    halves: Mapping[str, pd.DataFrame] = {},
) -> Raters:
    """`faces` has the kept photos' rows of faces.csv, and is indexed by image."""
    rows, means, unusual, by_face = [], [], [], pd.DataFrame(index=faces.index)
    person = pd.Series(pd.factorize(faces.person.map(loose_id), sort=True)[0], faces.index)
    # A variance of 0 leaves some measures undefined, and their cells empty.
    with np.errstate(invalid="ignore", divide="ignore"):
        for trait in traits:
            if trait in halves:
                scored = halves[trait].reindex(faces.index)[faces[trait].notna()]
                found = [("", "reliability", _split_half(scored, person[scored.index]))]
            elif trait in single_ratings:
                ratings = _of_kept_faces(single_ratings[trait], person)
                everyone = _Ratings.of(ratings)
                unusual.append(odd := unusual_raters(everyone.cells).assign(trait=trait))
                panel, gaps = find_panels(everyone.cells, everyone.parts)
                counts = [*_count_unusual(odd), *((k, Estimate(v)) for k, v in gaps.items())]
                found = [("", *one) for one in (*everyone.measures(), *counts)]
                own = everyone.faces.set_axis(faces.index[everyone.faces.index])
                by_face[NOISE + trait] = own.noise
                if gaps:
                    by_face[PANEL + trait] = pd.Series(panel, own.index, "Int64")
                for column in ratings.columns[ratings.columns.str.startswith(GROUP)]:
                    groups = _groups(ratings, column)
                    found += _about_groups(groups, column.removeprefix(GROUP))
                    means += [
                        group.faces.assign(
                            trait=trait,
                            group=group_name(column.removeprefix(GROUP), value),
                            image=faces.index[group.faces.index],
                        )
                        for value, group in groups.items()
                    ]
            elif COUNT + trait in faces:
                summary = faces[[trait, COUNT + trait, VARIANCE + trait]].astype(float)
                summary = summary.set_axis(["rating", "ratings", "variance"], axis=1)
                rated = summary.assign(person=person).dropna(subset=["rating", "ratings"])
                found = [("", *one) for one in _of_unknown_raters(rated)]
            else:
                continue
            rows += [(trait, group, measure, *estimate) for group, measure, estimate in found]
    # Rounded, so that the order in which a processor adds cannot change the file.
    table = pd.DataFrame(rows, columns=COLUMNS).replace(np.inf, np.nan).round(6)
    return Raters(
        table,
        by_face.round(9),
        _joined(means, ["trait", "group", "image", "raters", "rating"]).round(6),
        _joined(unusual, ["trait", "rater", "reason", "faces", "correlation"]).round(3),
    )


def by_rater_group(predictions: pd.DataFrame, group_means: pd.DataFrame) -> pd.DataFrame:
    """Score every arm's predictions against the mean ratings of each group of raters."""
    parts = []
    for name, means in group_means.groupby("group", sort=False) if len(group_means) else ():
        rows = predictions.drop(columns="rating").merge(means[["trait", "image", "rating"]])
        parts.append(r2_and_pearson(rows).assign(group=name))
    return _joined(parts, [*ARM, "trait", "group", *SCORES])


def group_name(column: str, value: str) -> str:
    return f"{column}: {value}"


@dataclass(frozen=True, eq=False)
class _Ratings:
    """The ratings of one trait by all raters, or by a group of them."""

    cells: pd.DataFrame  # a row for each face and rater who saw it
    faces: pd.DataFrame  # by image: person, mean rating, its noise, and counts
    parts: Components | None  # None if the ratings are too few to split their variance

    @classmethod
    def of(cls, ratings: pd.DataFrame) -> "_Ratings":
        pairs, by_face = ratings.groupby(["image", "rater"]), ratings.groupby("image")
        cells = pairs.agg(
            person=("person", "first"),
            rating=("rating", "mean"),
            times=("rating", "size"),
            squares=("rating", "var"),
        ).reset_index()
        cells["squares"] = cells.squares.fillna(0) * (cells.times - 1)
        faces = by_face.rating.agg(rating="mean", ratings="size").assign(
            person=by_face.person.first(),
            raters=cells.groupby("image").size(),
            variance=cells.groupby("image").rating.var(),
        )
        if not _can_be_split(faces):
            return cls(cells, faces.assign(noise=np.nan), None)
        parts = two_way(cells) or _one_way(faces.assign(ratings=faces.raters))
        return cls(cells, faces.assign(noise=parts.noise_by_face), parts)

    def measures(self) -> Measures:
        yield "raters", Estimate(self.cells.rater.nunique())
        yield from _counts(self.faces)
        if self.parts:
            yield from _agreement(self.parts)


def _of_kept_faces(ratings: pd.DataFrame, person: pd.Series) -> pd.DataFrame:
    """Replace the photos' names with their positions, which are far quicker to group by."""
    codes, names = pd.factorize(ratings.image)
    position = person.index.get_indexer(names)[codes]
    return ratings.assign(image=position, person=person.to_numpy()[position])[position >= 0]


def _of_unknown_raters(faces: pd.DataFrame) -> Measures:
    yield from _counts(faces)
    if _can_be_split(faces):
        yield from _agreement(_one_way(faces))


def _split_half(halves: pd.DataFrame, people: pd.Series) -> Estimate:
    """Correlate the scores from each two halves of the choices, and step up to all of them."""
    person, counts = resample_people(people)
    both = halves.to_numpy().T.reshape(-1, 2, len(halves))
    r = np.mean([metrics.pearson(one, other, counts[:, person]) for one, other in both], 0)
    return with_interval(2 * r.clip(min=0) / (1 + r.clip(min=0)))


def _counts(faces: pd.DataFrame) -> Measures:
    yield "faces", Estimate(len(faces))
    yield "ratings", Estimate(faces.ratings.sum())


def _can_be_split(faces: pd.DataFrame) -> bool:
    compared = faces.variance.count()
    return bool(compared >= FEWEST_FACES and faces.rating.var() > metrics.LEAST_VARIANCE)


def _one_way(faces: pd.DataFrame) -> Components:
    means, counts, variances = faces[["rating", "ratings", "variance"]].to_numpy(float).T
    return one_way(means, counts, variances, faces.person.to_numpy())


def _agreement(parts: Components) -> Measures:
    count = parts.raters_per_face
    # Perfect agreement leaves no rest, and nothing could be divided by it.
    rest = parts.rest.clip(min=metrics.LEAST_VARIANCE)
    chance = rest[0] / count
    # A component that is estimated below 0 counts as 0.
    face, rater = parts.face.clip(min=0), 0 * rest if parts.rater is None else parts.rater.clip(0)
    error, taste = rest, 0 * rest
    if parts.error is not None:
        error = parts.error.clip(min=metrics.LEAST_VARIANCE)
        taste = rest - error * parts.error_in_rest
    others = rater + taste.clip(min=0) + error

    yield "raters_per_face", Estimate(count)
    yield "face_share", (single := parts.share(parts.face, others, chance))
    if parts.rater is not None:
        noise = rest[0] / parts.faces_per_rater
        yield "rater_share", parts.share(parts.rater, face + taste.clip(min=0) + error, noise)
    if parts.error is not None:
        noise = error[0] * parts.error_in_rest
        yield "face_by_rater_share", parts.share(taste, face + rater + error, noise)
    value, low, high = parts.share(face + rater + taste.clip(min=0), error, chance)
    yield "residual_share", Estimate(1 - value, 1 - high, 1 - low)
    yield "icc_single", single
    yield "icc_mean", parts.share(parts.face, (rater + rest) / count, chance)
    if parts.rater is not None:
        yield "alpha", parts.share(parts.face, rest / count, chance)

    in_means = parts.noise.clip(min=metrics.LEAST_VARIANCE)
    yield "reliability", (reliability := parts.share(parts.face, in_means, in_means[0]))
    for target in TARGETS:  # the Spearman-Brown formula
        factors = target / (1 - target) * (1 / np.array(reliability) - 1)
        value, high, low = np.ceil((count * factors).round(6)).clip(min=1)
        yield f"raters_for_{target}", Estimate(value, low, high)


def _reliability(faces: pd.DataFrame, weights: Floats) -> Floats:
    return metrics.reliability(faces.rating.to_numpy(), faces.noise.to_numpy(), weights)


def _count_unusual(unusual: pd.DataFrame) -> Measures:
    yield "constant_raters", Estimate((unusual.reason == CONSTANT).sum())
    yield "disagreeing_raters", Estimate((unusual.reason == DISAGREEING).sum())


def _groups(ratings: pd.DataFrame, column: str) -> dict[str, _Ratings]:
    """Split the ratings by a column. A group that is small enough to recognise is left out."""
    codes, texts = pd.factorize(ratings[column].astype(str).fillna(""))
    ratings = ratings[["image", "person", "rater", "rating"]].assign(text=codes)
    # Quartiles are of raters, however many ratings each of them gave.
    raters = ratings.drop_duplicates(["rater", "text"]).text
    level = levels(pd.Series(texts[raters], raters.to_numpy(), str).reset_index(drop=True))
    named = level.groupby(raters.to_numpy()).first()
    own = {
        value: ratings[np.isin(codes, named.index[named == value])] for value in sorted({*named})
    }
    return {
        value: _Ratings.of(rows)
        for value, rows in own.items()
        if value != NOT_GIVEN and rows.rater.nunique() >= FEWEST_UNITS
    }


def _about_groups(groups: dict[str, _Ratings], column: str) -> Iterator[tuple[str, str, Estimate]]:
    for value, group in groups.items():
        yield from ((group_name(column, value), *one) for one in group.measures())
    for (first, one), (second, other) in combinations(groups.items(), 2):
        if len(shared := one.faces.index.intersection(other.faces.index)) < FEWEST_UNITS:
            continue
        own, theirs = one.faces.loc[shared], other.faces.loc[shared]
        person, counts = resample_people(own.person)
        weights = counts[:, person]
        observed = metrics.pearson(own.rating.to_numpy(), theirs.rating.to_numpy(), weights)
        # Spearman's correction for the noise in both groups' means
        limits = np.sqrt(_reliability(own, weights)) * np.sqrt(_reliability(theirs, weights))
        both = {"correlation": observed, "corrected_correlation": (observed / limits).clip(-1, 1)}
        for measure, values in both.items():
            estimate = with_interval(values)
            yield group_name(column, first), f"{measure}:{second}", estimate


def _joined(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)
