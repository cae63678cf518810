"""Collects the result of each cell, and makes the tables of predictions and trials from them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, astuple
from itertools import product

import numpy as np
import pandas as pd

from raytraits.data.units import Scales
from raytraits.models.fit import WEIGHT_OF, FoldResult, Labels, Model
from raytraits.models.settings import Task
from raytraits.search.cells import Cell
from raytraits.search.selection import select
from raytraits.statistics.folds import Floats, Fold, FoldId, Groups
from raytraits.statistics.panels import Panels
from raytraits.statistics.scores import ARM, score
from raytraits.study.schema import FLOOR, SELECTED, Arm, Study

BEFORE_SETTINGS = [*ARM, "repeat", "fold", "trial", "status", "inner_loss"]
AFTER_SETTINGS = ["best_epoch", "epochs_run", "winner", "arm_loss", "selected", "reason"]


class Collector:
    def __init__(
        self,
        study: Study,
        faces: pd.DataFrame,
        groups: Groups,
        ratings: Floats,
        folds: list[Fold],
        scales: Scales,
    ) -> None:
        """`ratings` are on 1-7, and `scales` puts the predictions in each trait's own units."""
        self._study, self._ratings, self._folds, self._scales = study, ratings, folds, scales
        self._faces = faces[["image", "person"]].assign(group=groups)
        self._results: dict[tuple[Arm, FoldId], FoldResult] = {}
        self._cells: dict[tuple[Arm, FoldId], Cell] = {}

    def add(self, cell: Cell, result: FoldResult) -> None:
        self._cells[cell.arm, cell.fold], self._results[cell.arm, cell.fold] = cell, result

    def judged(self, arm: Arm, fold: FoldId) -> tuple[Cell, FoldResult]:
        return self._cells[arm, fold], self._results[arm, fold]

    def fold_scores(self, arm: Arm, fold: FoldId) -> pd.DataFrame | None:
        if self._results[arm, fold].refit.status != "complete":
            return None
        whole = next(one for one in self._folds if one.id == fold)
        rows = self._scales.own(self._rows(arm, whole, self._tested(arm, whole)))
        return self._scales.comparable(score(rows, resamples=0))

    def predictions(self) -> pd.DataFrame:
        return self._scales.own(pd.concat(self._prediction_blocks(), ignore_index=True))

    def results(self, arm: Arm) -> dict[FoldId, FoldResult]:
        return {fold.id: self._results[arm, fold.id] for fold in self._folds}

    def shares(self, arm: Arm, fold: Fold) -> dict[Arm, float]:
        """Return the weight of each trained arm in this arm's predictions for the fold."""
        own = (arm.model == SELECTED and self._selected(arm.task, fold)) or arm
        if not (members := self._study.members(own)):
            return {own: 1.0}
        weights = self._results[own, fold.id].trials[0].settings
        return {one: share for one in members if (share := weights.get(f"{WEIGHT_OF}{one}"))}

    def _in_order(self) -> Iterator[tuple[Arm, Fold, FoldResult]]:
        for arm, fold in product(self._study.arms, self._folds):
            yield arm, fold, self._results[arm, fold.id]

    def models(self) -> Iterator[tuple[Arm, Fold, Model]]:
        for arm, fold, result in self._in_order():
            if model := result.refit.model:
                yield arm, fold, model

    def places(self) -> dict[str, int]:
        """Count the trials and refits that ran on each node and device, or group of them."""
        results = self._results.values()
        fits = [fit for one in results for fit in (one.refit, *(t.outcome for t in one.trials))]
        return dict(Counter(sorted(" + ".join(fit.places) for fit in fits if fit.places)))

    def failures(self) -> dict[Arm, str]:
        failures: dict[Arm, str] = {}
        for arm, fold, result in self._in_order():
            if result.refit.status != "complete":
                failures.setdefault(arm, f"{fold.id}: {result.refit.reason}")
        return failures

    def _selected(self, task: Task, fold: Fold) -> Arm | None:
        return select([self.judged(arm, fold.id) for arm in self._study.arms if arm.task == task])

    def learning_curve(self, panels: Panels) -> pd.DataFrame:
        """Score each closed-form arm by how many people it was trained on."""
        rows, failures = [], self.failures()
        people = round(np.mean([self._faces.group.iloc[f.training].nunique() for f in self._folds]))
        for arm in (arm for arm in self._study.arms if arm not in failures):
            folds = [self._results[arm, fold.id].with_fewer for fold in self._folds]
            sizes = {n: [own[n] for own in folds] for n in folds[0] if all(n in f for f in folds)}
            sizes |= {people: [self._tested(arm, fold) for fold in self._folds]} if sizes else {}
            for size, tested in sizes.items():
                blocks = [self._rows(arm, *pair) for pair in zip(self._folds, tested, strict=True)]
                scores = score(panels.credited(pd.concat(blocks, ignore_index=True)), resamples=0)
                r2 = scores[scores.metric == "r2"]
                pairs = zip(r2.trait, r2.value, strict=True)
                rows += [(*astuple(arm), trait, size, value) for trait, value in pairs]
        return pd.DataFrame(rows, columns=[*ARM, "trait", "people", "r2"])

    def _prediction_blocks(self) -> Iterator[pd.DataFrame]:
        failures = self.failures()
        for task in self._study.tasks:
            for fold in self._folds:
                floor = np.nanmean(fold.labels(task, self._ratings[fold.training]), axis=0)
                yield self._rows(Arm(FLOOR, task, FLOOR), fold, np.tile(floor, (len(fold.test), 1)))
            for arm in self._study.arms:
                if arm.task == task and arm not in failures:
                    for fold in self._folds:
                        yield self._rows(arm, fold, self._tested(arm, fold))
            picks = [(fold, pick) for fold in self._folds if (pick := self._selected(task, fold))]
            if len(picks) == len(self._folds):
                for fold, pick in picks:
                    yield self._rows(Arm(SELECTED, task, SELECTED), fold, self._tested(pick, fold))

    def _tested(self, arm: Arm, fold: Fold) -> Labels:
        predictions = self._results[arm, fold.id].refit.predictions
        assert predictions is not None
        return predictions

    def _rows(self, arm: Arm, fold: Fold, predictions: Labels | Floats) -> pd.DataFrame:
        traits, count = self._study.traits, len(fold.test)
        faces = self._faces.iloc[np.repeat(fold.test, len(traits))]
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
                "threshold": np.tile(fold.thresholds, count),
                "group": faces.group.to_numpy(),
            }
        )

    def trials(self) -> pd.DataFrame:
        rows = []
        for arm, fold, result in self._in_order():
            for trial in result.trials:
                outcome, won = trial.outcome, trial is result.winner
                row = {
                    "repeat": fold.id.repeat,
                    "fold": fold.id.number,
                    "trial": trial.number,
                    "status": outcome.status,
                    "inner_loss": trial.inner_loss,
                    "best_epoch": trial.best_epoch,
                    "epochs_run": len(outcome.training_loss),
                    "winner": won,
                    "arm_loss": float(np.mean(result.fair_losses)) if won else None,  # type: ignore[arg-type]
                    "selected": won and arm == self._selected(arm.task, fold),
                    "reason": outcome.reason,
                }
                rows.append(asdict(arm) | trial.settings | row)
        settings = self._study.setting_names
        weights = [name for row in rows for name in row if name.startswith(WEIGHT_OF)]
        columns = [*BEFORE_SETTINGS, *dict.fromkeys([*settings, *weights]), *AFTER_SETTINGS]
        table = pd.DataFrame(rows, columns=columns).astype({"inner_loss": float, "arm_loss": float})
        # A column of whole numbers with gaps would otherwise be written as decimals.
        decimal = {name for row in rows for name, value in row.items() if type(value) is float}
        whole = {name for row in rows for name, value in row.items() if type(value) is int}
        return table.astype(dict.fromkeys((whole - decimal) & {*settings, "best_epoch"}, "Int64"))
