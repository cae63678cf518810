"""Converts between each trait's own units and 1-7, on which all models are trained."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from raytraits.models.settings import SCALE

STEPS = SCALE[1] - SCALE[0]
# Without a scale, a step of 1-7 is about this many standard deviations, as for usual mean ratings.
# No rating lies more than so many steps from the middle, since predictions are clipped at 1 and 7.
DEVIATIONS, FURTHEST = 1.4, 2.5
Values = Any  # a Series or an array


@dataclass(frozen=True)
class Units:
    """What 1 and 7 are in a trait's own units."""

    low: float = SCALE[0]
    high: float = SCALE[1]
    bounded: bool = True

    @classmethod
    def of(cls, scale: tuple[float, float] | None, ratings: pd.Series) -> Self:
        if scale:
            return cls(*scale)
        # Both numbers are rounded so coarsely that they tell next to nothing about a test fold.
        spread, furthest = ratings.std(), (ratings - ratings.mean()).abs().max()
        step = 2.0 ** round(np.log2(DEVIATIONS * spread)) if spread > 0 else 1.0
        while furthest > (FURTHEST - 0.5) * step:
            step *= 2
        middle = float(np.nan_to_num(np.round(ratings.mean() / step))) * step
        return cls(middle - step * STEPS / 2, middle + step * STEPS / 2, bounded=False)

    @property
    def step(self) -> float:
        return (self.high - self.low) / STEPS

    def common(self, own: Values) -> Values:
        return own if self == Units() else SCALE[0] + (own - self.low) / self.step

    def own(self, common: Values) -> Values:
        if self == Units():
            return common
        return (self.low + (common - SCALE[0]) * self.step).round(12 - int(np.log10(self.step)))

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" if self.bounded else "no fixed scale"


class Scales(dict[str, Units]):
    """The units of each trait."""

    @classmethod
    def load(cls, stored: dict[str, dict[str, Any]]) -> Self:
        return cls({trait: Units(**units) for trait, units in stored.items()})

    def dump(self) -> dict[str, dict[str, Any]]:
        return {trait: asdict(units) for trait, units in self.items()}

    def labels(self, own: pd.DataFrame) -> pd.DataFrame:
        """Put a column per trait on 1-7. Attributes stay 0 or 1."""
        return own.assign(**{trait: units.common(own[trait]) for trait, units in self.items()})

    def own(self, predictions: pd.DataFrame) -> pd.DataFrame:
        return self._converted(predictions, Units.own)

    def common(self, predictions: pd.DataFrame) -> pd.DataFrame:
        return self._converted(predictions, Units.common)

    def comparable(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Leave out the errors that would add up traits with different units."""
        mixed = len(self) > 1 and not (len({*self.values()}) == 1 and self[min(self)].bounded)
        errors = scores.metric.isin(["mae", "rmse", "euclidean"]) & ~scores.trait.isin(self)
        return scores[~(errors & mixed)]

    def _converted(self, rows: pd.DataFrame, convert: Callable[..., Any]) -> pd.DataFrame:
        """`rows` are those of predictions.csv, in which a classifier has only a threshold."""
        columns = {
            c: rows[c].to_numpy(float, copy=True) for c in ("rating", "prediction", "threshold")
        }
        for trait, units in self.items():
            for name, values in columns.items():
                own = (rows.trait == trait) & ((rows.task == "regression") | (name == "threshold"))
                values[own] = convert(units, values[own])
        return rows.assign(**columns)

    def __str__(self) -> str:
        words = {trait: str(units) for trait, units in self.items()}
        if len({*words.values()}) == 1:
            return words[min(words)]
        return ", ".join(f"{own} for {trait}" for trait, own in words.items())
