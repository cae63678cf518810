"""The pairs of faces that a metric may compare: those of different people in the same fold.

Each fold has a model, a mean and a threshold of its own. Across folds, a prediction could score by
telling folds apart, with no regard to the face. Two photos of one person are no pair either,
because small folds would then mostly measure how a person's photos differ.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from raytraits.models.fit import Rows
from raytraits.statistics.folds import Floats


@dataclass(frozen=True, eq=False)
class Blocks:
    """Puts some rows of an array into blocks, which are numbered from 0."""

    rows: Rows
    block: Rows  # of each of those rows
    size: int

    @classmethod
    def by(cls, names: Rows | Floats, rows: Rows | None = None) -> "Blocks":
        """Make a block for each distinct name, in sorted order."""
        distinct, block = np.unique(names, return_inverse=True)
        return cls(np.arange(len(names)) if rows is None else rows, block, len(distinct))

    def sums(self, values: Floats, factors: Floats | None = None) -> Floats:
        """Sum the rows of each block, each multiplied by its factor if there are any."""
        members = self._members
        if factors is not None:
            members = copy(members)
            members.data = factors[members.indices]
        sums: Floats = members @ values[: members.shape[1]]
        return sums

    @cached_property
    def _members(self) -> csr_array:
        shape = self.size, self.rows.max(initial=-1) + 1
        return csr_array((np.ones(len(self.rows)), (self.block, self.rows)), shape)

    def within(self, larger: "Blocks") -> "Blocks":
        """Put these blocks into the larger ones that they are part of."""
        block = np.empty(self.size, int)
        block[self.block] = larger.block[np.searchsorted(larger.rows, self.rows)]
        return Blocks(np.arange(self.size), block, larger.size)


class Pairs:
    def __init__(self, fold: Rows, person: Rows) -> None:
        self._folds = Blocks.by(fold)
        people = Blocks.by(self._folds.block * (person.max() + 1) + person)
        # With fewer than two people to a fold, the few pairs would not represent the sample.
        self.are_enough = people.size >= 2 * self._folds.size
        repeated = np.flatnonzero(np.bincount(people.block)[people.block] > 1)
        self._people = Blocks.by(people.block[repeated], repeated)

    @classmethod
    def every(cls, faces: int) -> "Pairs":
        """Allow every pair, which suits predictions that all come from one model."""
        return cls(np.zeros(faces, int), np.arange(faces))

    def by_fold(
        self, pair_sums: Callable[[Blocks], list[Floats]], weights: Floats
    ) -> tuple[Floats, list[Floats]]:
        """Return each fold's face count and its sums over pairs / count², as (folds, resamples).

        `pair_sums` gives sums over all pairs within each block, as (blocks, resamples).
        """
        faces, people = self._folds.sums(weights.T), self._people.within(self._folds)
        both = zip(pair_sums(self._folds), pair_sums(self._people), strict=True)
        return faces, [(every - people.sums(own)) / faces.clip(min=1) ** 2 for every, own in both]
