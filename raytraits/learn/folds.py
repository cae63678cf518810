"""Splits by group. They see group names only, so neither ratings nor row order can move them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, GroupShuffleSplit

from raytraits.learn.fit import Rows

Groups = NDArray[np.str_]


def outer_folds(groups: Groups, folds: int, seed: int) -> Iterator[tuple[Rows, Rows]]:
    """Yield the training and test positions of each fold."""
    yield from GroupKFold(folds, shuffle=True, random_state=seed).split(groups, groups=groups)


def hold_out(groups: Groups, share: float, seed: int) -> tuple[Rows, Rows]:
    """Training and validation positions, with at least one group on each side."""
    count = len(set(groups))
    held = min(max(1, round(count * share)), count - 1)
    splitter = GroupShuffleSplit(1, test_size=held, random_state=seed)
    training, validation = next(splitter.split(groups, groups=groups))
    return training, validation
