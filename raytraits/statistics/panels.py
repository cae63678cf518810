"""Finds panels of raters who rated different faces, and keeps their chance gaps out of scores.

If one panel rates the men and another the women, and one happens to be kinder, a model learns that
as a difference between the sexes. It would not recur with other raters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import fdtri

from raytraits.models.fit import Rows
from raytraits.statistics.folds import Floats
from raytraits.statistics.metrics import LEAST_VARIANCE
from raytraits.statistics.variance import Components, differences_of_raters
from raytraits.study.schema import FLOOR

PANEL = "panel:"  # in faces.csv
# Faces fall into two panels if few ratings link them: at most this share of the links that the
# best split leaves when the raters are dealt out at random.
FEW_LINKS, NEARLY_ALL, STEPS = 0.5, 0.9, 20


def find_panels(cells: pd.DataFrame, parts: Components | None) -> tuple[Rows, dict[str, float]]:
    """Number each face's panel from 1, and give the rows of raters.csv if there are several.

    `cells` and `parts` are as for `two_way`.
    """
    face, rater = (pd.factorize(cells[name], sort=True)[0] for name in ("image", "rater"))
    panel = _panels(face, rater, np.random.default_rng(0))
    count, people = panel.max() + 1, len(set(zip(panel[face], cells.person, strict=True)))
    # A gap between single people is only noise, and so is that of a few stray faces.
    if people < 2 * count or np.bincount(panel).max() > NEARLY_ALL * len(panel):
        return np.ones_like(panel), {}
    sizes, times = np.bincount(panel).astype(float), cells.times.to_numpy(float)
    weight = times / np.bincount(face, times)[face] / sizes[panel[face]]
    weights = sparse.csr_array((weight, (panel[face], rater)))
    means = np.bincount(panel[face], weight * cells.rating)
    gaps = sizes @ (means - sizes @ means / sizes.sum()) ** 2
    chance = 1.0  # unless some faces had several raters, nothing tells how far raters differ
    if parts and parts.rater is not None and (freedom := rater.max() + 1 - count) > 0:
        levels = max(parts.rater[0], 0) + parts.rest[0] / parts.faces_per_rater
        expected = levels * sizes @ differences_of_raters(weights, sizes)
        most = expected * fdtri(count - 1, freedom, 0.95)
        chance = min(1, np.sqrt(most / max(gaps, LEAST_VARIANCE)))
    separate = _linked(face, rater).max() + 1
    return panel + 1, {"panels": count, "separate_panels": separate, "chance_gap": chance}


@dataclass(frozen=True)
class Panels:
    """The traits that several panels rated."""

    faces: pd.DataFrame  # by image, with the column panel:<trait>
    chance: dict[str, float]  # the share of the panels' gaps that drawing raters can explain

    @classmethod
    def of(cls, faces: pd.DataFrame, raters: pd.DataFrame) -> Self:
        own = raters[(raters.measure == "chance_gap") & (raters.group == "")]
        return cls(faces, dict(zip(own.trait, own.value, strict=True)))

    def credited(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return rows of predictions.csv as they are scored: without the panels' chance gaps."""
        values = predictions.prediction.to_numpy(float, copy=True)
        rows = predictions.assign(row=np.arange(len(values))).dropna(subset="rating")
        rows = rows[rows.trait.isin(self.chance) & (rows.regime != FLOOR)]
        for _, own in rows.groupby(["model", "task", "regime", "repeat", "trait"]):
            values[own.row] -= self.gaps(own.trait.iloc[0], own, values[own.row])
        return predictions.assign(prediction=values)

    def gaps(self, trait: str, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Return what chance can explain of each prediction. `rows` has the image and group."""
        if trait not in self.chance:
            return np.zeros_like(predicted)
        panel = self.faces[PANEL + trait].loc[rows.image].to_numpy()
        centred = pd.Series(predicted - predicted.mean())
        people = centred.groupby([panel, rows.group.to_numpy()]).mean()
        means, count = people.groupby(level=0).transform("mean"), len(set(panel))
        between = means.var(ddof=0) / max(count - 1, 1)
        within = (people - means).var(ddof=0) / max(len(people) - count, 1)
        # Panels that got faces at random cannot be told apart, and differ only as any faces do.
        learnt = 1 - within / between if between > within else 0
        return self.chance[trait] * learnt * centred.groupby(panel).transform("mean").to_numpy()


def _panels(face: Rows, rater: Rows, rng: np.random.Generator) -> Rows:
    """Split the faces for as long as few ratings link the parts. Both are numbered from 0."""
    part = _linked(face, rater)
    if not part.any() and face.max() > 2 and len(face) < (face.max() + 1) * (rater.max() + 1):
        halves, links = _halves(face, rater, rng)
        if links < FEW_LINKS * _halves(face, rng.permutation(rater), rng)[1]:
            part = halves
    if not part.any():
        return part
    # A rater belongs with most of their faces, so that a stray rating does not join two parts.
    shares = sparse.csr_array((np.ones(len(face)), (rater, part[face])))
    at_home = shares.argmax(axis=1)[rater] == part[face]
    panel = np.zeros_like(part)
    for _, rows in pd.Series(np.flatnonzero(at_home)).groupby(part[face[at_home]]):
        (faces, own), raters = np.unique(face[rows], return_inverse=True), rater[rows]
        panel[faces] = _panels(own, pd.factorize(raters)[0], rng)
    return np.asarray(pd.factorize(part * len(part) + panel)[0])


def _halves(face: Rows, rater: Rows, rng: np.random.Generator) -> tuple[Rows, float]:
    """Split the faces spectrally. Also give the links, as a share of the smaller half's ratings."""
    seen = sparse.csr_array((np.ones(len(face)), (face, rater)))
    of_face, of_rater, place = seen.sum(axis=1), seen.sum(axis=0), rng.normal(size=seen.shape[0])
    for _ in range(STEPS):  # each face moves to the mean place of its raters' faces
        place = seen @ (place @ seen / of_rater) / of_face
        place -= np.average(place, weights=of_face)
        place /= np.abs(place).max() + LEAST_VARIANCE
    order = np.argsort(place)
    below = np.cumsum(of_face[order])[:-1]
    apart = np.cumsum((place * of_face)[order])[:-1] ** 2 / (below * (len(face) - below))
    half = (np.argsort(order) > apart.argmax()).astype(int)
    upper = half @ seen
    return half, np.minimum(upper, of_rater - upper).sum() / np.bincount(half, of_face).min()


def _linked(face: Rows, rater: Rows) -> Rows:
    """Number the sets of faces that share raters."""
    faces, size = face.max() + 1, face.max() + rater.max() + 2
    links = sparse.coo_array((np.ones(len(face)), (face, faces + rater)), (size, size))
    return np.asarray(connected_components(links, directed=False)[1][:faces], int)
