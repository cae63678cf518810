"""Collects finished cells and lays them out as the tables of predictions and trials."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, fields

import numpy as np
import pandas as pd

from raytraits.learn.fit import Labels, Model
from raytraits.learn.folds import Groups
from raytraits.learn.settings import Settings, Task
from raytraits.results.records import Floats, Fold, FoldId, Verdict
from raytraits.results.scores import ARM, score
from raytraits.study.schema import FLOOR, SELECTED, Arm, Study

TRIAL_COLUMNS = [
    *ARM,
    *("repeat", "fold", "trial", "status", "inner_loss"),
    *(field.name for field in fields(Settings)),
    *("best_epoch", "epochs_run", "winner", "selected", "reason"),
]


class Ledger:
    def __init__(
        self, study: Study, faces: pd.DataFrame, groups: Groups, ratings: Floats, folds: list[Fold]
    ) -> None:
        self._study, self._ratings, self._folds = study, ratings, folds
        self._faces = faces[["image", "person"]].assign(group=groups)
        self._verdicts: dict[tuple[Arm, FoldId], Verdict] = {}
        self._predictions: dict[tuple[Arm, FoldId], Labels] = {}

    def add(self, arm: Arm, fold: Fold, verdict: Verdict, predictions: Labels | None) -> None:
        self._verdicts[arm, fold.id] = verdict
        if predictions is not None:
            self._predictions[arm, fold.id] = predictions

    def fold_scores(self, arm: Arm, fold: Fold) -> pd.DataFrame | None:
        if (predictions := self._predictions.get((arm, fold.id))) is None:
            return None
        return score(self._rows(arm, fold, predictions), resamples=0)

    def predictions(self) -> pd.DataFrame:
        return pd.concat(self._prediction_blocks(), ignore_index=True)

    def verdicts(self, arm: Arm) -> dict[FoldId, Verdict]:
        return {fold.id: self._verdicts[arm, fold.id] for fold in self._folds}

    def stand_in(self, arm: Arm, fold: Fold) -> Arm:
        """The arm itself or, for `selected`, the one that this fold chose."""
        return (arm.regime == SELECTED and self._selected(arm.task, fold)) or arm

    def models(self) -> Iterator[tuple[Arm, Fold, Model]]:
        for arm in self._study.arms:
            for fold in self._folds:
                if model := self._verdicts[arm, fold.id].refit.model:
                    yield arm, fold, model

    def places(self) -> dict[str, int]:
        """How many trials and refits ran on each node and device, or group of them."""
        verdicts = self._verdicts.values()
        fits = [fit for v in verdicts for fit in (v.refit, *(trial.outcome for trial in v.trials))]
        return dict(Counter(sorted(" + ".join(fit.places) for fit in fits if fit.places)))

    def failures(self) -> dict[Arm, str]:
        failures: dict[Arm, str] = {}
        for arm in self._study.arms:
            for fold in self._folds:
                if (refit := self._verdicts[arm, fold.id].refit).model is None:
                    failures.setdefault(arm, f"{fold.id}: {refit.reason}")
        return failures

    def _selected(self, task: Task, fold: Fold) -> Arm | None:
        """Judged within the fold alone: how an arm fares elsewhere depends on this test fold."""
        losses = {
            arm: winner.outcome.best_loss
            for arm in self._study.arms
            if arm.task == task and (winner := self._verdicts[arm, fold.id].winner)
        }
        return min(losses, key=losses.__getitem__, default=None)

    def _prediction_blocks(self) -> Iterator[pd.DataFrame]:
        failures = self.failures()
        for task in self._study.tasks:
            for fold in self._folds:
                floor = np.nanmean(fold.labels(task, self._ratings[fold.training]), axis=0)
                yield self._rows(Arm(FLOOR, task, FLOOR), fold, np.tile(floor, (len(fold.test), 1)))
            for arm in self._study.arms:
                if arm.task == task and arm not in failures:
                    for fold in self._folds:
                        yield self._rows(arm, fold, self._predictions[arm, fold.id])
            picks = [(fold, pick) for fold in self._folds if (pick := self._selected(task, fold))]
            if len(picks) == len(self._folds):
                for fold, pick in picks:
                    yield self._rows(
                        Arm(SELECTED, task, SELECTED), fold, self._predictions[pick, fold.id]
                    )

    def _rows(self, arm: Arm, fold: Fold, predictions: Labels | Floats) -> pd.DataFrame:
        traits, count = self._study.traits, len(fold.test)
        faces = self._faces.iloc[np.repeat(fold.test, len(traits))]
        thresholds = np.tile(fold.thresholds, count)
        return pd.DataFrame(
            {
                **asdict(arm),
                "repeat": fold.id.repeat,
                "fold": fold.id.number,
                "image": faces.image.to_numpy(),
                "person": faces.person.to_numpy(),
                "trait": np.tile(traits, count),
                "rating": fold.labels(arm.task, self._ratings[fold.test]).ravel(),
                "prediction": predictions.astype(np.float64).ravel(),
                "threshold": thresholds,
                "group": faces.group.to_numpy(),
            }
        )

    def trials(self) -> pd.DataFrame:
        rows = []
        for arm in self._study.arms:
            for fold in self._folds:
                verdict = self._verdicts[arm, fold.id]
                for trial in verdict.trials:
                    outcome, won = trial.outcome, trial is verdict.winner
                    rows.append(
                        asdict(arm)
                        | asdict(trial.settings)
                        | {
                            "repeat": fold.id.repeat,
                            "fold": fold.id.number,
                            "trial": trial.number,
                            "status": outcome.status,
                            "inner_loss": trial.inner_loss,
                            "best_epoch": None if trial.inner_loss is None else outcome.best_epoch,
                            "epochs_run": len(outcome.training_loss),
                            "winner": won,
                            "selected": won and arm == self._selected(arm.task, fold),
                            "reason": outcome.reason,
                        }
                    )
        types = {"inner_loss": "float64", "best_epoch": "Int64", "patience": "Int64"}
        return pd.DataFrame(rows, columns=TRIAL_COLUMNS).astype(types)
