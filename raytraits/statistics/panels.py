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
# A few faces that every panel rated, or a few raters who rated all, do not make the panels one.
# They stand out by so many times the usual count of ratings, and are at most this share of all.
BRIDGING, FEW = 1.5, 0.25
NEARLY_ALL = 0.9


def find_panels(cells: pd.DataFrame, parts: Components | None) -> tuple[Rows, dict[str, float]]:
    """Number each face's panel from 1, and give the rows of raters.csv if there are several.

    `cells` and `parts` are as for `two_way`.
    """
    face, rater = (pd.factorize(cells[name], sort=True)[0] for name in ("image", "rater"))
    separate = _linked(face, rater, own := np.ones(len(face), bool))
    if np.bincount(separate).max() > NEARLY_ALL * len(separate):
        own = ~(_bridges(face) | _bridges(rater))
    panel = _linked(face, rater, own)
    count, people = panel.max() + 1, len(set(zip(panel[face], cells.person, strict=True)))
    linked = np.bincount(panel[np.unique(face[own])])
    # A gap between single people is only noise, and so is that of a few stray faces.
    if people < 2 * count or linked.max() > NEARLY_ALL * linked.sum():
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
    # The faces that all panels share are scored as a set of their own, but are no further panel.
    counts = {"panels": np.count_nonzero(linked), "separate_panels": separate.max() + 1}
    return panel + 1, counts | {"chance_gap": chance}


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


def _bridges(unit: Rows) -> np.ndarray:
    counts = np.bincount(unit)
    many = counts > BRIDGING * np.median(counts)
    return np.asarray(many[unit] & (many.mean() <= FEW))


def _linked(face: Rows, rater: Rows, used: np.ndarray) -> Rows:
    """Number the sets of faces that the used ratings link. All faces with none make one set."""
    faces = face.max() + 1
    ends, size = (face[used], faces + rater[used]), faces + rater.max() + 1
    links = sparse.coo_array((np.ones(used.sum()), ends), (size, size))
    sets = connected_components(links, directed=False)[1][:faces]
    return pd.factorize(np.where(np.isin(np.arange(faces), face[used]), sets, -1))[0]
