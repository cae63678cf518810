"""How often do the 95% intervals of R² cover the true value?  python benchmarks/coverage.py 1000

The ridge solver of `landmarks` learns from 44 simulated measures in five folds. The true value is
the R² of the folds' models on 20 times as many further people, and at least 2,000. The second table
is about `explain`: what hiding half of the measures costs, and what a model adds to measures that
it has not seen.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

from raytraits.models.families import RidgeShape
from raytraits.models.fit import Examples, Fit
from raytraits.models.readings import Measures
from raytraits.models.settings import RidgeSettings
from raytraits.models.training import ridge
from raytraits.statistics.cues import Trait
from raytraits.statistics.folds import Fold, FoldId, outer_folds
from raytraits.statistics.intervals import difference
from raytraits.statistics.scores import score

PEOPLE, TRUE_R2 = (30, 100, 1000), (0, 0.1, 0.4, 0.7)
# As in a face, a few things vary much and matter most.
SIZES = np.arange(1, 45) ** -0.5


def draw(rng, people):
    """Return measures, and the standardised part of the ratings that they explain."""
    count = people + max(2000, 20 * people)
    causes, weights = rng.normal(size=(count, len(SIZES))), SIZES**1.5
    mixing = np.linalg.qr(rng.normal(size=(len(SIZES),) * 2)).Q
    return (causes * SIZES @ mixing).astype("f"), causes @ weights / np.linalg.norm(weights)


def folds_of(people, seed):
    splits = enumerate(outer_folds(np.arange(people).astype(str), 5, seed))
    return [Fold(FoldId(0, number), *split, np.empty(0)) for number, split in splits]


def cross_validated(measures, ratings, folds):
    """Return the out-of-fold predictions, and the models' mean R² on the further people."""
    people = sum(len(fold.test) for fold in folds)
    predicted, truths, everyone = np.empty(people), [], np.arange(len(ratings))
    for fold in folds:
        known = Examples(fold.training, ratings[fold.training, None].astype("f"))
        fit = Fit(RidgeShape(Measures()), "regression", ("",), RidgeSettings(), 0, known)
        guesses = ridge.predict(ridge.fit_head(fit, measures, None).model, measures, everyone)[:, 0]
        predicted[fold.test] = guesses[fold.test]
        truths.append(1 - np.mean((ratings - guesses)[people:] ** 2) / ratings[people:].var())
    return predicted, np.mean(truths)


def study(people, signal, seed):
    """Return the R² with its interval, and its true value."""
    rng, folds = np.random.default_rng([seed, people]), folds_of(people, seed)
    measures, explained = draw(rng, people)
    noise = rng.normal(size=len(explained))
    ratings = 4 + 0.7 * (explained * signal**0.5 + noise * (1 - signal) ** 0.5)
    predicted, truth = cross_validated(measures, ratings, folds)
    rows = pd.DataFrame({"rating": ratings[:people], "prediction": predicted, "fold": 0})
    for fold in folds:
        rows.loc[fold.test, "fold"] = fold.id.number
    rows = rows.assign(model="m", task="regression", regime="r", repeat=0, trait="t")
    scores = score(rows.assign(image=rows.index, group=rows.index), only=["r2"])
    return *scores.loc[0, ["value", "low", "high"]], truth


@cache
def signal_for(people, r2):
    """Find the share of explained variance with which the models reach this R²."""

    def excess(signal):
        return np.mean([study(people, signal, 10**6 + seed)[-1] for seed in range(30)]) - r2

    return brentq(excess, 0, 0.999, xtol=0.005) if r2 else 0


def differences(people, signal, seed):
    """Two sets of measures each explain `signal`. Return both differences and their true values."""
    rng, folds = np.random.default_rng([seed, people]), folds_of(people, seed)
    (first, one), (second, other) = draw(rng, people), draw(rng, people)
    noise = rng.normal(size=len(one)) * (1 - 2 * signal) ** 0.5
    ratings = 4 + 0.7 * ((one + other) * signal**0.5 + noise)
    trait = Trait(ratings[:people], np.arange(people).astype(str), folds)
    (whole, of_whole), (half, of_half), (model, of_model) = (
        cross_validated(own, ratings, folds) for own in (np.c_[first, second], first, second)
    )
    lost = difference(trait.r2(whole[None]), trait.r2(half[None]), people)
    added = trait.together(first[:people], model[None])
    # The two sets are independent, so the model's own R² is all new.
    adds = added["added"], added["added_low"], added["added_high"], max(of_model, 0)
    return {"lost if hidden": (*lost, of_whole - of_half), "the model adds": adds}


def summary(runs):
    value, low, high, truth = np.array(runs, float).T
    found = {"true": truth, "estimated": value, "no interval": np.isnan(low), "width": high - low}
    misses = {"covered": (low <= truth) & (truth <= high), "true value above": truth > high}
    return pd.concat([pd.DataFrame(found).mean(), pd.DataFrame(misses)[~np.isnan(low)].mean()])


if __name__ == "__main__":
    threadpool_limits(1)
    seeds = range(int(sys.argv[1]))
    grid = {
        (people, r2): summary([study(people, signal_for(people, r2), seed) for seed in seeds])
        for people in PEOPLE
        for r2 in TRUE_R2
    }
    print(pd.DataFrame(grid).T.rename_axis(["people", "R²"]).round(3).to_string(), flush=True)
    gaps = {
        (name, people, signal): summary(runs)
        for people in PEOPLE
        for signal in (0, 0.15, 0.35)
        for name, runs in pd.DataFrame(differences(people, signal, s) for s in seeds[::5]).items()
        for runs in [list(runs)]
    }
    print(
        pd.DataFrame(gaps).T.rename_axis(["", "people", "signal"]).sort_index().round(3).to_string()
    )
