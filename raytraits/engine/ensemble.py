"""An ensemble's cell: it weighs other arms by their winning trials' validation predictions."""

import numpy as np

from raytraits.engine.cells import Cell
from raytraits.learn.blend import blend, blend_loss, blend_weights
from raytraits.learn.fit import Outcome
from raytraits.results.records import WEIGHT_OF, Trial, Verdict
from raytraits.study.schema import Arm


def blend_cell(cell: Cell, members: dict[Arm, Verdict]) -> Verdict:
    """A member that failed in this fold is left out of it."""
    winners = {arm: verdict.winner for arm, verdict in members.items() if verdict.winner}
    if not winners:
        return Verdict([], None, Outcome("failed", "none of the arms that it weighs has a model"))
    validation = np.array([winner.outcome.predictions for winner in winners.values()])
    weights = blend_weights(validation, cell.inner_validation.labels)
    loss = blend_loss(cell.arm.task, validation, cell.inner_validation)
    named = {f"{WEIGHT_OF}{arm}": float(own) for arm, own in zip(winners, weights, strict=True)}
    trial = Trial(0, named, Outcome("complete", validation_loss=(loss,)))
    tested = blend(weights, np.array([members[arm].refit.predictions for arm in winners]))
    return Verdict([trial], trial, Outcome("complete", predictions=tested))
