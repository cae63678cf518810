"""Compares arms on the same folds, allowing for training sets that overlap."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit  # of Student's t; scipy.stats is slow to import

from raytraits.statistics.folds import Floats
from raytraits.statistics.metrics import HEADLINE
from raytraits.statistics.scores import with_steady_floor
from raytraits.study.schema import FLOOR, SELECTED

LEVEL = 0.05
CLEAR, UNCLEAR = "first is better", "no clear difference"
COLUMNS = [
    *("task", "metric", "first_model", "first_regime", "second_model", "second_regime"),
    *("difference", "low", "high", "p", "p_adjusted", "verdict"),
]


def compare(predictions: pd.DataFrame) -> pd.DataFrame:
    """Test every pair of arms, and each arm against the floor, on the mean score of all traits.

    The arm that scored higher comes first. The two families of tests are corrected separately.
    """
    rows = []
    predictions = with_steady_floor(predictions.dropna(subset="rating"))
    for task, rated in predictions.groupby("task", sort=False):
        gains, shares = _gains(str(task), rated)
        arms = [arm for arm in gains if arm[1] not in (FLOOR, SELECTED)]
        against_floor = [(arm, (FLOOR, FLOOR)) for arm in gains if arm[1] != FLOOR]
        # `selected` is often identical to one arm, and the same test must not count twice.
        selected = gains.get((SELECTED, SELECTED), shares)
        twin = next((arm for arm in arms if gains[arm].equals(selected)), None)
        for family in (list(combinations(arms, 2)), against_floor):
            pairs = [sorted(pair, key=lambda arm: -gains[arm].sum()) for pair in family]
            tests = [corrected_test(gains[a] - gains[b], shares) for a, b in pairs]
            names = [tuple(twin if twin and a[1] == SELECTED else a for a in two) for two in pairs]
            distinct = {name: test[-1] for name, test in zip(names, tests, strict=True)}
            adjusted = dict(zip(distinct, holm(np.array(list(distinct.values()))), strict=True))
            for (first, second), test, name in zip(pairs, tests, names, strict=True):
                p = adjusted[name]
                verdict = CLEAR if p < LEVEL else UNCLEAR
                rows.append((task, HEADLINE[str(task)], *first, *second, *test, p, verdict))
    return pd.DataFrame(rows, columns=COLUMNS)


def corrected_test(gaps: pd.Series, shares: pd.Series) -> tuple[float, float, float, float]:
    """Return the difference, its 95% interval and p, by Nadeau and Bengio's corrected t-test.

    Both series are by repeat, fold and group; in each repeat `gaps` sums to the difference and
    `shares` to 1. Five folds tell little about their own variance, so it is taken to be at least
    what the sampling of people implies, and only the excess has the folds' few degrees of freedom.
    """
    repeats, folds, people = (gaps.index.unique(level).size for level in range(3))
    difference = gaps.sum() / repeats
    by_fold = gaps.groupby(level=[0, 1]).sum() / shares.groupby(level=[0, 1]).sum()
    by_person = (gaps - difference * shares).groupby(level=[0, 2]).sum()
    sampling = folds * (by_person**2).sum() / repeats * people / (people - 1)
    excess = max(0.0, by_fold.to_numpy().var(ddof=1) - sampling)
    if sampling + excess == 0:
        return difference, difference, difference, float(difference == 0)
    error = np.sqrt((1 / len(by_fold) + 1 / (folds - 1)) * (sampling + excess))
    freedom = (sampling + excess) ** 2 / (
        sampling**2 / (people - 1) + excess**2 / (len(by_fold) - 1)
    )
    margin = -stdtrit(freedom, LEVEL / 2) * error
    p = 2 * stdtr(freedom, -abs(difference) / error)
    return difference, difference - margin, difference + margin, p


def holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def _gains(task: str, rated: pd.DataFrame) -> tuple[dict[tuple[str, str], pd.Series], pd.Series]:
    """Return what each person adds to each arm's score (plus a constant), and their weight."""
    by_trait = rated.groupby(["model", "regime", "repeat", "trait"]).rating
    share = 1 / by_trait.transform("size") / rated.trait.nunique()
    if task == "regression":
        gain = -((rated.rating - rated.prediction) ** 2) / by_trait.transform("var", ddof=0)
    else:
        gain = ((rated.prediction > 0.5) == rated.rating).astype(float)
    arms = rated.assign(gain=gain * share, share=share).groupby(["model", "regime"], sort=False)
    people = {(str(m), str(r)): rows.groupby(["repeat", "fold", "group"]) for (m, r), rows in arms}
    return {arm: rows.gain.sum() for arm, rows in people.items()}, people[FLOOR, FLOOR].share.sum()
