"""Collects finished cells and lays them out as the tables of predictions and trials."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd

from raytraits.learn.fit import Labels, Model
from raytraits.learn.folds import Groups
from raytraits.learn.settings import Settings, Task
from raytraits.results.records import Floats, Fold, Verdict
from raytraits.results.scores import ARM, score
from raytraits.results.summary import Results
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
        self._verdicts: dict[tuple[Arm, int], Verdict] = {}
        self._predictions: dict[tuple[Arm, int], Labels] = {}

    def add(self, arm: Arm, fold: Fold, verdict: Verdict, predictions: Labels | None) -> None:
        self._verdicts[arm, fold.number] = verdict
        if predictions is not None:
            self._predictions[arm, fold.number] = predictions

    def fold_scores(self, arm: Arm, fold: Fold) -> pd.DataFrame | None:
        if (predictions := self._predictions.get((arm, fold.number))) is None:
            return None
        return score(self._rows(arm, fold, predictions), resamples=0)

    def results(self, folder: Path, faces: pd.DataFrame) -> Results:
        predictions = pd.concat(self._prediction_blocks(), ignore_index=True)
        tables = faces, predictions, self._trials(), score(predictions)
        noted = [table.assign(note=self._study.short_notice) for table in tables]
        failures = {str(arm): cause for arm, cause in self._failures().items()}
        return Results(folder, *noted, failures=failures, notice=self._study.notice)

    def models(self) -> Iterator[tuple[Arm, Fold, Model]]:
        for arm in self._study.arms:
            for fold in self._folds:
                if model := self._verdicts[arm, fold.number].refit.model:
                    yield arm, fold, model

    def places(self) -> dict[str, int]:
        """How many trials and refits ran on each node and device, or group of them."""
        verdicts = self._verdicts.values()
        fits = [fit for v in verdicts for fit in (v.refit, *(trial.outcome for trial in v.trials))]
        return dict(Counter(sorted(" + ".join(fit.places) for fit in fits if fit.places)))

    def _failures(self) -> dict[Arm, str]:
        failures: dict[Arm, str] = {}
        for arm in self._study.arms:
            for fold in self._folds:
                if (refit := self._verdicts[arm, fold.number].refit).model is None:
                    failures.setdefault(arm, f"fold {fold.number}: {refit.reason}")
        return failures

    def _selected(self, task: Task, fold: Fold) -> Arm | None:
        """Judged within the fold alone: how an arm fares elsewhere depends on this test fold."""
        losses = {
            arm: winner.outcome.best_loss
            for arm in self._study.arms
            if arm.task == task and (winner := self._verdicts[arm, fold.number].winner)
        }
        return min(losses, key=losses.__getitem__, default=None)

    def _prediction_blocks(self) -> Iterator[pd.DataFrame]:
        failures = self._failures()
        for task in self._study.tasks:
            for fold in self._folds:
                floor = np.nanmean(fold.labels(task, self._ratings[fold.training]), axis=0)
                yield self._rows(Arm(FLOOR, task, FLOOR), fold, np.tile(floor, (len(fold.test), 1)))
            for arm in self._study.arms:
                if arm.task == task and arm not in failures:
                    for fold in self._folds:
                        yield self._rows(arm, fold, self._predictions[arm, fold.number])
            picks = [(fold, pick) for fold in self._folds if (pick := self._selected(task, fold))]
            if len(picks) == len(self._folds):
                for fold, pick in picks:
                    yield self._rows(
                        Arm(SELECTED, task, SELECTED), fold, self._predictions[pick, fold.number]
                    )

    def _rows(self, arm: Arm, fold: Fold, predictions: Labels | Floats) -> pd.DataFrame:
        traits, count = self._study.traits, len(fold.test)
        faces = self._faces.iloc[np.repeat(fold.test, len(traits))]
        thresholds = np.tile(fold.thresholds, count) if arm.task == "classification" else np.nan
        return pd.DataFrame(
            {
                **asdict(arm),
                "repeat": 0,
                "fold": fold.number,
                "image": faces.image.to_numpy(),
                "person": faces.person.to_numpy(),
                "trait": np.tile(traits, count),
                "rating": fold.labels(arm.task, self._ratings[fold.test]).ravel(),
                "prediction": predictions.astype(np.float64).ravel(),
                "threshold": thresholds,
                "group": faces.group.to_numpy(),
            }
        )

    def _trials(self) -> pd.DataFrame:
        rows = []
        for arm in self._study.arms:
            for fold in self._folds:
                verdict = self._verdicts[arm, fold.number]
                for trial in verdict.trials:
                    outcome, won = trial.outcome, trial is verdict.winner
                    rows.append(
                        asdict(arm)
                        | asdict(trial.settings)
                        | {
                            "repeat": 0,
                            "fold": fold.number,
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
