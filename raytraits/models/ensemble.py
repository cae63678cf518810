"""A weighted mean of other arms, with weights from their winning trials' validation predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raytraits.models.base import Kind, in_words
from raytraits.models.fit import (
    WEIGHT_OF,
    Examples,
    FoldResult,
    Labels,
    Outcome,
    Trial,
    face_losses,
)
from raytraits.models.settings import Task

INNER_FOLDS = 5
SUM_STIFFNESS = 1e3  # the weight of the extra equation that holds the weights' sum at 1


@dataclass(frozen=True)
class Ensemble(Kind):
    is_trained = False
    in_plain_words = "a weighted mean of other models' predictions"

    of: tuple[str, ...] | None = field(default=None, metadata={"min_length": 1})

    def members(self, trained: Sequence[str]) -> Sequence[str]:
        return self.of or trained

    def combine(self, task: Task, held: Examples, members: Mapping[str, FoldResult]) -> FoldResult:
        """A member that failed in this fold is left out of it."""
        winners = {arm: result.winner for arm, result in members.items() if result.winner}
        if not winners:
            failure = Outcome("failed", "none of the arms that it weighs has a model")
            return FoldResult([], None, failure)
        validation = np.array([winner.outcome.predictions for winner in winners.values()])
        weights = blend_weights(validation, held.labels)
        named = {WEIGHT_OF + arm: float(own) for arm, own in zip(winners, weights, strict=True)}
        blended = cross_validated(validation, held)
        loss = float(face_losses(task, blended, held.labels).mean())
        trial = Trial(0, named, Outcome("complete", validation_loss=(loss,), predictions=blended))
        tested = blend(weights, np.array([members[arm].refit.predictions for arm in winners]))
        return FoldResult([trial], trial, Outcome("complete", predictions=tested))

    def describe(self, stored: Mapping[str, Any], unit: str) -> str:
        return (
            f"a weighted mean of {in_words(self.of) if self.of else 'the other arms'}, with "
            "weights fitted to each fold's validation predictions"
        )


def blend_weights(predictions: Labels, labels: Labels) -> NDArray[np.float64]:
    """(members, faces, traits) -> (members,): the shares with the least squared error."""
    from scipy.optimize import nnls

    rated = ~np.isnan(labels)
    errors = (predictions - labels)[:, rated].T / np.sqrt(max(1, rated.sum()))
    equations = np.vstack([errors, np.full(len(predictions), SUM_STIFFNESS)])
    weights, _ = nnls(equations, np.r_[np.zeros(len(errors)), SUM_STIFFNESS])
    return np.asarray(weights / weights.sum())


def blend(weights: NDArray[np.float64], predictions: Labels) -> Labels:
    return np.tensordot(weights, predictions, 1).astype(np.float32)


def cross_validated(predictions: Labels, faces: Examples) -> Labels:
    """Each person is blended with weights from other people, or the blend would always win."""
    assert faces.people is not None
    blended, parts = np.empty_like(faces.labels), faces.people % INNER_FOLDS
    for part in np.unique(parts):
        held = parts == part
        weights = blend_weights(predictions[:, ~held], faces.labels[~held])
        blended[held] = blend(weights, predictions[:, held])
    return blended
