"""Splits faces into folds by their groups alone, so neither ratings nor row order matter."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from raytraits.models.fit import Rows
from raytraits.models.settings import Task

Floats = NDArray[np.float64]
Groups = NDArray[np.str_]
# Rounding errors from averaging and rescaling must not push a rating across a threshold.
ROUNDING = 1e-9


class FoldId(NamedTuple):
    repeat: int
    number: int

    def __str__(self) -> str:
        return f"fold {self.number}" + (f" of repeat {self.repeat}" if self.repeat else "")


@dataclass(frozen=True)
class Fold:
    id: FoldId
    training: Rows
    test: Rows
    thresholds: Floats  # per trait, decided on the training faces

    def labels(self, task: Task, ratings: Floats) -> Floats:
        """Return the ratings, or for a classifier 1 above the threshold and else 0. NaN stays."""
        if task == "regression":
            return ratings
        return np.where(np.isnan(ratings), np.nan, ratings > self.thresholds + ROUNDING)


def outer_folds(
    groups: Groups, folds: int, seed: int, repeat: int = 0
) -> Iterator[tuple[Rows, Rows]]:
    """Yield the training and test positions of each fold."""
    from sklearn.model_selection import GroupKFold  # slow to import, and only planning needs it

    if repeat:  # adding it to the seed would give the folds of another seed's first repeat
        seed = int(np.random.SeedSequence(seed, spawn_key=[repeat]).generate_state(1)[0])
    yield from GroupKFold(folds, shuffle=True, random_state=seed).split(groups, groups=groups)


def hold_out(groups: Groups, share: float, seed: int) -> tuple[Rows, Rows]:
    """Return training and validation positions, with at least one group on each side."""
    from sklearn.model_selection import GroupShuffleSplit

    count = len(set(groups))
    held = min(max(1, round(count * share)), count - 1)
    splitter = GroupShuffleSplit(1, test_size=held, random_state=seed)
    training, validation = next(splitter.split(groups, groups=groups))
    return training, validation
