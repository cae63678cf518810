"""Do scores from choices inflate R², and is their reliability right?

Simulated raters choose among 100 faces, of whose true scores ten measures explain a known share. A
ridge regression predicts the estimated scores in five folds. Its R² is compared with what the same
predictions reach on the scores of a second, independent experiment.
Example:  python benchmarks/choices.py 200
"""

import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

from raytraits.data.ratings.choices import scores
from raytraits.statistics.raters import describe_raters

FACES, RATERS = 100, 20
NAMES = np.array([f"{number:03}" for number in range(FACES)])
# Photos in a trial, trials, and the share of trials that mix the two kinds of face
DESIGNS = {
    "pairs, 10 per face": (2, 500, 1),
    "pairs, 40 per face": (2, 2000, 1),
    "pairs, seldom across kinds": (2, 1000, 0.02),
    "best and worst of 4": (4, 300, 1),
}


def experiment(rng, truth, shown, trials, mixed):
    pools = [
        np.arange(FACES) if rng.random() < mixed else np.arange(n % 2, FACES, 2)
        for n in range(trials)
    ]
    faces = np.array([rng.choice(pool, shown, replace=False) for pool in pools])
    liking = truth[faces] + rng.gumbel(size=faces.shape)
    value = (liking == liking.max(1, keepdims=True)) * 1.0
    value -= (liking == liking.min(1, keepdims=True)) * (shown > 2)
    row = np.arange(trials).repeat(shown)
    texts = {
        "name": NAMES[faces.ravel()],
        "image": NAMES[faces.ravel()],
        "rater": row // 2 % RATERS,
    }
    return scores(pd.DataFrame(texts, dtype="category").assign(row=row, value=value.ravel()))


def study(design, signal, seed):
    rng = np.random.default_rng(seed)
    measures = np.c_[rng.normal(size=(FACES, 9)), np.arange(FACES) % 2 * 2]  # the last is the kind
    truth = (
        measures[:, :3].sum(1) * (signal / 3) ** 0.5 + rng.normal(size=FACES) * (1 - signal) ** 0.5
    )
    first, second = (experiment(rng, truth, *design).reindex(NAMES) for _ in range(2))
    known = first[0].notna() & second[0].notna()
    first, second, ridge = first[known], second[known], RidgeCV(np.logspace(0, 4, 9))
    predicted = cross_val_predict(
        ridge, measures[known], first[0], cv=KFold(5, shuffle=True, random_state=0)
    )
    faces = pd.DataFrame({"person": first.index, "t": first[0]})
    _, low, high = found = describe_raters(
        ["t"], faces, {}, {"t": first.drop(columns=0)}
    ).table.loc[0, ["value", "low", "high"]]
    return {
        "R²": r2_score(first[0], predicted),
        "R² in a second experiment": r2_score(second[0], predicted),
        "reliability": found.iloc[0],
        "r with a second experiment": first[0].corr(second[0]),
        "low": low,
        "high": high,
    }


if __name__ == "__main__":
    table = {}
    for name, design in DESIGNS.items():
        for signal in (0, 0.5):
            runs = pd.DataFrame(study(design, signal, seed) for seed in range(int(sys.argv[1])))
            true = runs["r with a second experiment"].mean()
            covered = ((runs.pop("low") <= true) & (true <= runs.pop("high"))).mean()
            table[name, signal] = runs.mean().to_dict() | {"covered": covered}
    print(pd.DataFrame(table).T.rename_axis(["design", "explained"]).round(3).to_string())
