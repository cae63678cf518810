"""How often the intervals of raters.csv cover the true shares:  python benchmarks/raters.py 300"""

import sys

import numpy as np
import pandas as pd

from raytraits.statistics.raters import describe_raters

SDS = {"face": 0.8, "rater": 0.6, "face_by_rater": 0.5, "residual": 0.7}
DESIGNS = {
    "100 faces, 30 raters": {},
    "30 faces, 8 raters": {"faces": 30, "raters": 8},
    "200 raters who each see a tenth": {"raters": 200, "seen": 0.1},
    "each rating given twice": {"times": 2},
    "raters who use the scale unequally": {"unequal": 0.4},
    "50 people with two like photos each": {"photos_each": 2},
    "one panel for neutral and one for smiling faces": {"smile": 1.0},
}


def simulate(rng, faces=100, raters=30, seen=1.0, times=1, unequal=0.0, photos_each=1, smile=0.0):
    """Return single ratings, and the true share of each component."""
    effect = np.repeat(rng.normal(0, SDS["face"], faces // photos_each), photos_each)
    reach = rng.normal(1, unequal, raters)  # how far each rater spreads the faces
    true = np.outer(effect, reach) + rng.normal(0, SDS["rater"], raters)
    true += rng.normal(0, SDS["face_by_rater"], true.shape)
    shown = rng.random(true.shape) < seen
    if smile:
        smiling = np.arange(faces)[:, None] % 2
        true, shown = true + smile * smiling, smiling == np.arange(raters) % 2
    face, rater = np.repeat(np.nonzero(shown), times, axis=1)
    rating = true[face, rater] + rng.normal(0, SDS["residual"], len(face))
    variances = pd.Series(SDS) ** 2
    variances["face_by_rater"] += (unequal * SDS["face"]) ** 2
    variances["face"] += smile**2 / 4
    if times == 1:
        variances["residual"] += variances.pop("face_by_rater")
    ratings = pd.DataFrame({"image": face, "rater": rater, "rating": rating})
    return ratings, (variances / variances.sum()).add_suffix("_share")


def coverage(design, runs):
    covered = []
    for seed in range(runs):
        ratings, truth = simulate(np.random.default_rng(seed), **design)
        images = np.unique(ratings.image)
        faces = pd.DataFrame(
            {"person": (images // design.get("photos_each", 1)).astype(str)}, images
        )
        found = describe_raters(["trait"], faces, {"trait": ratings}).table
        found = found.set_index("measure").loc[truth.index]
        covered.append((found.low <= truth) & (truth <= found.high))
    return pd.DataFrame(covered).mean()


if __name__ == "__main__":
    rows = {name: coverage(design, int(sys.argv[1])) for name, design in DESIGNS.items()}
    print(pd.DataFrame(rows).T.to_string(float_format="{:.1%}".format, na_rep=""))
