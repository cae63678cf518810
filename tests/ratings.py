"""Simulated single ratings with known variances."""

import numpy as np
import pandas as pd

from raytraits.statistics.raters import describe_raters


def simulate(seed, faces=30, raters=20, seen=1.0, times=1, sds=(0.8, 0.6, 0.5, 0.7)):
    """`sds` are those of face, rater, taste and error. Each rater sees a share of the faces."""
    rng = np.random.default_rng(seed)
    true = sum(
        rng.normal(0, sd, shape)
        for sd, shape in zip(sds, [(faces, 1), (1, raters), (faces, raters)], strict=False)
    )
    face, rater = np.repeat(np.nonzero(rng.random((faces, raters)) < seen), times, axis=1)
    rating = 4 + true[face, rater] + rng.normal(0, sds[3], len(face))
    return pd.DataFrame({"image": [f"{n}.jpg" for n in face], "rater": rater, "rating": rating})


def described(ratings, known=True, person=str):
    by_face = ratings.groupby("image").rating
    columns = {"warm": by_face.mean(), "count:warm": by_face.size(), "variance:warm": by_face.var()}
    faces = pd.DataFrame(columns).assign(person=lambda faces: faces.index.map(person))
    return describe_raters(["warm"], faces, {"warm": ratings} if known else {})


def in_panels(seed, gap=0.0, faces=100, raters=10, shared=0, sds=(0.5, 0.7, 0, 0.8)):
    """Two panels rate half of the faces each, and the second half is truly `gap` higher.

    Both panels rate the first `shared` faces too.
    """
    ratings = simulate(seed, faces, 2 * raters, sds=sds)
    number = ratings.image.str.removesuffix(".jpg").astype(int)
    second = number >= faces / 2
    ratings["rating"] += gap * second
    return ratings[(second == (ratings.rater >= raters)) | (number < shared)]


def measures(ratings, group="", **options):
    table = described(ratings, **options).table
    return table[table.group == group].set_index("measure")[["value", "low", "high"]]
