"""Turns choices among photos into a score for each, by the Bradley-Terry model."""

import numpy as np
import pandas as pd
from scipy import sparse

from raytraits.data.photos import file_name_in, without_suffix
from raytraits.data.ratings.numbers import Numbers, key_of
from raytraits.data.ratings.table import Table
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import Dataset

# A normal prior keeps the score of a photo that always won finite. It also keeps the gap small
# between sets of photos that seldom met, which a model could otherwise learn.
PRIOR_VARIANCE = 1.0
SPLITS, FEWEST_RATERS = 10, 4


def places(table: Table, dataset: Dataset, trait: str, numbers: Numbers) -> dict[str, pd.Series]:
    """Give each shown column 1 where its photo was best, -1 where it was worst, and otherwise 0."""
    best = _chosen(table, dataset.rating_column or dataset.traits[trait], dataset.shown, numbers)
    worst = best * np.nan
    if column := dataset.worst.get(trait):
        worst = _chosen(table, column, dataset.shown, numbers)
    if (same := best == worst).any():
        raise RaytraitsError(f"{table.place(same.idxmax())}: one photo is both best and worst.")
    sign, answered = -1 if trait in dataset.reversed else 1, best.notna() | worst.notna()
    return {
        column: sign * ((best == at).astype(float) - (worst == at)).where(answered & shows)
        for at, column in enumerate(dataset.shown, 1)
        for shows in [(table.texts(column) != "") | (best == at) | (worst == at)]
    }


def _chosen(table: Table, column: str, shown: tuple[str, ...], numbers: Numbers) -> pd.Series:
    """Return the number of the chosen photo among those shown, from 1."""
    texts, keys = table.texts(column), {key_of(one) for one in numbers.answers}
    chosen = numbers.values(texts).where(texts.map(key_of).isin(keys))
    for at, name in enumerate(shown, 1):
        same = (table.texts(name).map(photo_key) == texts.map(photo_key)) & (texts != "")
        chosen = chosen.mask(same & chosen.isna(), at)
    if (unknown := numbers.answered(texts) & ~chosen.isin(range(1, len(shown) + 1))).any():
        row = unknown.index[unknown][0]
        raise RaytraitsError(
            f"{table.place(row)}, column {column!r}: {texts[row][:80]!r} does not say which of the "
            "shown photos was chosen. Give its place among them under answers, as in "
            "answers: {left: 1, right: 2}, or list it under missing."
        )
    return chosen


def photo_key(name: str) -> str:
    return key_of(without_suffix((file_name_in(name) or name).rpartition("/")[2]))


def scores(entries: pd.DataFrame) -> pd.DataFrame:
    """Score one trait's photos from all choices, in column 0, and from halves in the others.

    Columns 1 and 2 come from one split of the raters, columns 3 and 4 from the next, and so on.
    """
    shown = entries.dropna(subset="value")[["row", "name", "image", "rater", "value"]]
    # A name that stands for several photos is compared once, and all of them get its score.
    first = shown.image.astype(str).groupby([shown.row, shown["name"]]).transform("min")
    photo, photos = pd.factorize(first, sort=True)
    rater = shown.rater.cat.codes if shown.rater.nunique() >= FEWEST_RATERS else shown.row
    trials = shown[["row", "value"]].assign(photo=photo, rater=rater).drop_duplicates()
    pairs = trials.merge(trials, on=["row", "rater"], suffixes=("", "_below"))
    pairs = pairs[(pairs.value > pairs.value_below) & (pairs.photo != pairs.photo_below)]
    unit, units = pd.factorize(pairs.rater)
    rng, parts = np.random.default_rng(0), [pairs]
    for _ in range(SPLITS):
        half = rng.permutation(len(units))[unit] % 2 == 0
        parts += [pairs[half], pairs[~half]]
    found = np.column_stack([_bradley_terry(part, len(photos)) for part in parts])
    return pd.DataFrame(found[photo], shown.image.astype(str)).groupby("image").first()


def _bradley_terry(pairs: pd.DataFrame, photos: int) -> np.ndarray:
    """This is a logistic regression, with +1 for one photo of a pair and -1 for the other."""
    from sklearn.linear_model import LogisticRegression

    if pairs.empty:
        return np.full(photos, np.nan)
    wins = pairs.groupby(["photo", "photo_below"]).size()
    each = sparse.identity(photos, format="csr")
    won = each[wins.index.get_level_values(0)] - each[wins.index.get_level_values(1)]
    # Each pair is given from both sides, since the library needs both outcomes.
    model = LogisticRegression(C=PRIOR_VARIANCE, fit_intercept=False, tol=1e-8, max_iter=1000)
    model.fit(sparse.vstack([won, -won]), np.repeat([1, 0], len(wins)), np.tile(wins / 2, 2))
    return np.asarray(model.coef_[0].round(6))
