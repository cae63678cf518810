"""Chooses among the trials of one cell, and among the arms of one fold.

An arm's least loss is flattered by its search, and the more so the more it could try. So each
person is judged here by the trial and epoch that did best on the other people.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from raytraits.models.base import Kind
from raytraits.models.fit import (
    WEIGHT_OF,
    Examples,
    FoldResult,
    Labels,
    Outcome,
    Trial,
    face_losses,
)
from raytraits.models.settings import OVER_ALL_PEOPLE, OVER_TRIAL_0, Task
from raytraits.search.cells import Cell
from raytraits.statistics.folds import Floats
from raytraits.study.schema import Arm


def contenders(trials: list[Trial], cell: Cell) -> list[Trial]:
    """Return the trials that may win, the best first.

    Closed-form models are so near their best untuned that on few faces a search finds only luck.
    """
    usable = [trial for trial in trials if trial.outcome.status == "complete"]
    if cell.leaves_people_out and usable:
        stated, *others = (_losses(cell.arm.task, one.outcome, cell.tried_on)[0] for one in usable)
        clear = [_is_clear(stated - own, cell.tried_on, OVER_TRIAL_0) for own in others]
        usable = [usable[0], *compress(usable[1:], clear)]
    return sorted(usable, key=lambda trial: trial.outcome.best_loss)


def with_fair_losses(result: FoldResult, cell: Cell) -> FoldResult:
    if result.winner is None:
        return result
    faces, task = cell.judged_by, cell.arm.task
    usable = [trial.outcome for trial in contenders(result.trials, cell)]
    losses = np.concatenate([_losses(task, outcome, faces) for outcome in usable])
    totals = np.array([_by_person(one, faces) for one in losses])
    best = (totals.sum(1, keepdims=True) - totals).argmin(0)
    fair = losses[best[faces.people], np.arange(len(faces.rows))]
    return replace(result, validated=result.winner.outcome.predictions, fair_losses=fair)


def judged_again(result: FoldResult, cell: Cell, outcome: Outcome) -> FoldResult:
    """Judge a sample's winner by its outcome on everyone. A clear win on so many is no luck."""
    if outcome.status != "complete":
        failure = f"the best trial {outcome.status} on all training faces: {outcome.reason}"
        return FoldResult(result.trials, None, Outcome("failed", failure))
    (losses,) = _losses(cell.arm.task, outcome, cell.judged_by)
    return replace(result, validated=outcome.predictions, fair_losses=losses)


def combine(kind: Kind, cell: Cell, members: Mapping[str, tuple[Cell, FoldResult]]) -> FoldResult:
    """Make an ensemble's result, on the faces that all its members were judged by."""
    faces, narrowed, flattery = cell.judged_by, {}, {}
    for arm, (own, result) in members.items():
        narrowed[arm], at = result, np.searchsorted(own.judged_by.rows, faces.rows)
        if (winner := result.winner) and result.fair_losses is not None:
            assert result.validated is not None
            outcome = replace(winner.outcome, predictions=(guessed := result.validated[at]))
            narrowed[arm] = replace(result, winner=replace(winner, outcome=outcome))
            flattery[arm] = result.fair_losses[at] - face_losses(
                cell.arm.task, guessed, faces.labels
            )
    blended = kind.combine(cell.arm.task, faces, narrowed)
    if blended.winner is None:
        return blended
    # It is made of its members' winning trials, so it has been flattered as they have.
    shares, losses = blended.winner.settings, _losses(cell.arm.task, blended.winner.outcome, faces)
    inherited = sum(shares[WEIGHT_OF + arm] * own for arm, own in flattery.items())
    return replace(blended, fair_losses=losses[0] + inherited)


def select(results: list[tuple[Cell, FoldResult]]) -> Arm | None:
    """Choose the best arm from one fold alone, since other folds train on its test faces."""
    finalists = []
    for everyone in (True, False):
        alike = [
            (cell, result.fair_losses)
            for cell, result in results
            if cell.leaves_people_out == everyone and result.fair_losses is not None
        ]
        finalists += sorted(alike, key=lambda pair: float(pair[1].mean()))[:1]
    if len(finalists) < 2:
        return finalists[0][0].arm if finalists else None
    # Only the validation people have judged both. They are few, so they must be clear to overrule.
    (surer, its_losses), (other, losses) = finalists
    shared = np.searchsorted(surer.judged_by.rows, other.judged_by.rows)
    overruled = _is_clear(its_losses[shared] - losses, other.judged_by, OVER_ALL_PEOPLE)
    return other.arm if overruled else surer.arm


def _is_clear(gains: Labels, faces: Examples, standard_errors: float) -> bool:
    each = _by_person(gains, faces)
    return bool(each.mean() > standard_errors * each.std() / len(each) ** 0.5)


def _losses(task: Task, outcome: Outcome, faces: Examples) -> Labels:
    """(epochs, faces)"""
    if outcome.face_losses is not None:
        return outcome.face_losses
    assert outcome.predictions is not None
    return face_losses(task, outcome.predictions, faces.labels)[None]


def _by_person(losses: Labels, faces: Examples) -> Floats:
    assert faces.people is not None
    return np.bincount(faces.people, losses).astype(float)
