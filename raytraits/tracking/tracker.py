"""Records a study in MLflow as it runs, with nested runs for arms, folds and trials."""

import json
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any, Self

import pandas as pd
from mlflow import MlflowClient

from raytraits.files import digest
from raytraits.models.fit import FoldResult, Outcome, Trial
from raytraits.models.settings import OVER_TRIAL_0
from raytraits.progress import Progress
from raytraits.results.answer import label
from raytraits.results.stored import Stored
from raytraits.results.summary import Results
from raytraits.statistics.folds import FoldId
from raytraits.statistics.metrics import HEADLINE
from raytraits.statistics.scores import ARM, MEAN, score
from raytraits.study.schema import FLOOR, SELECTED, Arm, Study
from raytraits.study.space import dump_space
from raytraits.tracking import attachments
from raytraits.tracking.logged_models import (
    UPLOAD,
    is_shared,
    log_model,
    may_share,
    models_of,
    pack,
    score_models,
)
from raytraits.tracking.records import (
    HEADLINE_METRIC,
    LATEST,
    PASSED_OVER,
    PLACE_TAG,
    WON,
    trial_name,
    trial_place,
)
from raytraits.tracking.run_store import Content, RunStore
from raytraits.tracking.views import Columns
from raytraits.workspace import Workspace

SHOWN_DIGITS = 4  # MLflow's table cuts longer numbers off
NOT_UPLOADED = (
    "The model {arm} was not sent to the MLflow server, because it can give away who was in the "
    f"photos. To send it, set {UPLOAD}=yes and run raytraits report on the results."
)
STATUS = {"complete": "FINISHED", "pruned": "FINISHED", "diverged": "FAILED", "failed": "FAILED"}


class Tracker:
    """Writes on its own thread, so that a slow or broken MLflow never delays or loses a fit."""

    def __init__(self, name: str, study: Study, workspace: Workspace, progress: Progress) -> None:
        self._study, self._progress = study, progress
        has_ceiling = bool(study.ceiling_from or study.datasets[study.target].gives_ceiling)
        columns = Columns.of_study(study, list(map(_metric_name, study.traits)), has_ceiling)
        self._connect = partial(RunStore, workspace, name, study.notice, columns)
        self._store: RunStore | None = None
        self._broken = False
        self._thread = ThreadPoolExecutor(1)
        self._arm_keys: dict[Arm, str] = {}  # only the writing thread may use these keys
        self._fold_keys: dict[tuple[Arm, FoldId], str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, traceback: TracebackType | None) -> None:
        self._thread.shutdown(cancel_futures=kind is not None)
        if kind is not None and self._store is not None:
            for key in [*self._arm_keys.values(), *self._fold_keys.values()]:
                self._write(partial(RunStore.abandon, key=key))

    def start_arm(self, arm: Arm, key: str) -> None:
        study, stages = self._study, self._study.stages(arm)
        params = _params(study, arm, " then ".join(map(str, stages)) or "none")
        # These are tags, since Compare would plot parameters and invent values for other arms.
        pretraining: dict[str, object] = {}
        if stages and not study.leaves_people_out(arm):
            stated = vars(study.pretraining) | study.kind(arm.model).idle_settings
            pretraining = {f"pretraining.{k}": v for k, v in stated.items()}
        for number, stage in enumerate(stages, 1):
            pretraining |= {f"stage_{number}.{k}": v for k, v in stage.pretraining.items()}
        pretraining |= {k: params.pop(k) for k in list(params) if k.endswith(".frozen_layers")}
        tags = self._tags(arm, "arm", **pretraining) | LATEST

        def write(store: RunStore) -> None:
            self._arm_keys[arm] = store.open_arm(key, self._name(arm), tags, params)

        self._later(write)

    def log_trial(self, arm: Arm, fold: FoldId, trial: Trial) -> None:
        def write(store: RunStore) -> None:
            parent, outcome = self._open_fold(store, arm, fold), trial.outcome
            key = digest(parent, trial.number)
            tags = self._tags(
                arm, "trial", repeat=fold.repeat, fold=fold.number, trial=trial.number
            )
            name = trial_name(self._name(arm), fold, trial.number)
            tags[PLACE_TAG] = trial_place(self._name(arm), fold, trial.number)
            store.open(key, name, parent, tags, _texts(trial.settings), outcome.seconds)
            losses = {} if trial.inner_loss is None else {"inner_loss": trial.inner_loss}
            ending = {"outcome": outcome.status, "reason": outcome.reason}
            content = Content(STATUS[outcome.status], ending, losses, _curves("", outcome))
            store.finish(key, content, outcome.seconds)

        self._later(write)

    def finish_fold(
        self, arm: Arm, fold: FoldId, result: FoldResult, scores: pd.DataFrame | None
    ) -> None:
        tags, metrics = {"reason": result.refit.reason}, _metrics("", scores)
        if winner := result.winner:
            chosen = winner.settings | {"trial": winner.number}
            if winner.best_epoch:
                chosen["best_epoch"] = winner.best_epoch
            tags |= _texts({f"winner.{name}": value for name, value in chosen.items()})
            metrics["inner_loss"] = winner.outcome.best_loss
        refit = result.refit
        content = Content(STATUS[refit.status], tags, metrics, _curves("refit_", refit))

        def write(store: RunStore) -> None:
            key = self._open_fold(store, arm, fold)
            for trial in result.trials:
                verdict = _verdict(trial, result, self._study.leaves_people_out(arm))
                store.mark_winner(digest(key, trial.number), verdict)
            store.finish(key, content)

        self._later(write)

    def replay(self, stored: Stored) -> None:
        """Log all that a running study would have. Runs that are there already stay as they are."""
        folds = dict(iter(stored.predictions.groupby([*ARM, "repeat", "fold"])))
        for arm, past in stored.history.items():
            self.start_arm(arm, past.key)
        for arm, past in stored.history.items():
            for fold, result in past.results.items():
                for trial in result.trials:
                    self.log_trial(arm, fold, trial)
                rows = folds.get((arm.model, arm.task, arm.regime, *fold))
                scores = None if rows is None else stored.scales.comparable(score(rows, 0))
                self.finish_fold(arm, fold, result, scores)

    def finish(self, results: Results) -> None:
        study, tasks = self._study, set(results.scores.task[results.scores.regime == SELECTED])
        for arm in study.arms:
            self._finish_arm(arm, results, study.trained_on(arm), with_model=arm.task not in tasks)
        for task in (task for task in study.tasks if task in tasks):
            self._finish_selected(Arm(SELECTED, task, SELECTED), results)
        self._later(lambda store: store.mark_latest(set(self._arm_keys.values())))

    def _finish_selected(self, arm: Arm, results: Results) -> None:
        members = [member for member in self._study.arms if member.task == arm.task]
        params = _params(self._study, arm, "by validation")
        name, tags = f"{SELECTED} ({arm.task})", self._tags(arm, SELECTED) | LATEST

        def write(store: RunStore) -> None:
            origin = digest([self._arm_keys[member] for member in members])
            self._arm_keys[arm] = store.open_arm(origin, name, tags, params)

        self._later(write)
        datasets = {name: None for member in members for name in self._study.trained_on(member)}
        self._finish_arm(arm, results, list(datasets), with_model=True)

    def _finish_arm(
        self, arm: Arm, results: Results, datasets: list[str], with_model: bool
    ) -> None:
        stored = results.stored
        scores = results.scores[results.scores.task == arm.task]
        own = scores[(scores.model == arm.model) & (scores.regime == arm.regime)]
        floor = scores[(scores.regime == FLOOR) & (scores.metric == HEADLINE[arm.task])]
        metrics = {}
        for row in own[(own.metric == HEADLINE[arm.task]) & (own.trait == MEAN)].to_dict("records"):
            metrics[HEADLINE_METRIC[arm.task]] = row["value"]  # Compare plots the first metric
            metrics |= {f"{row['metric']}_{MEAN}_{end}": row[end] for end in ("low", "high")}
        metrics |= _metrics("", own) | _metrics("floor_", floor)
        metrics = {name: round(value, SHOWN_DIGITS) for name, value in metrics.items()}
        curves: dict[str, tuple[float, ...]] = {}
        stages = stored.history[arm].stages if arm in stored.history else []
        for number, (_, outcome) in enumerate(stages, 1):
            curves |= _curves(f"stage_{number}_", outcome)
        cause = results.failures.get(str(arm), "")
        has_model = with_model and not cause and (stored.folder / "models").is_dir()

        def attach(logs_model: bool, client: MlflowClient, run_id: str) -> None:
            attachments.attach_files(client, run_id, stored)
            attachments.log_datasets(client, run_id, stored, datasets)
            if logs_model:
                with TemporaryDirectory() as scratch:
                    log_model(client, run_id, pack(stored.folder, str(arm), Path(scratch)))
            score_models(client, run_id)

        def write(store: RunStore) -> None:
            key, status = self._arm_keys[arm], "FAILED" if cause else "FINISHED"
            files = list(attachments.digests(attachments.files(stored)).values())
            tags, sends, run_id = {"reason": cause}, has_model, store.id_of(key)
            if has_model and is_shared(store.client, run_id):
                sends = may_share(stored.folder, str(arm))
                is_there = sends or models_of(store.client.get_run(run_id))
                tags["model_uploaded"] = "yes" if is_there else "no"
            content = Content(status, tags, metrics, curves, files)
            store.finish(key, content, attach=partial(attach, sends))
            if tags.get("model_uploaded") == "no":
                self._progress.say(NOT_UPLOADED.format(arm=arm))

        self._later(write)

    def _open_fold(self, store: RunStore, arm: Arm, fold: FoldId) -> str:
        if (arm, fold) not in self._fold_keys:
            parent = self._arm_keys[arm]
            # The key holds the parent's id, so that a deleted arm comes back with new child runs.
            key = self._fold_keys[arm, fold] = digest(store.id_of(parent), fold)
            tags = self._tags(arm, "fold", repeat=fold.repeat, fold=fold.number)
            store.open(key, str(fold), parent, tags, {})
        return self._fold_keys[arm, fold]

    def _name(self, arm: Arm) -> str:
        if len(self._study.models) > 1:
            return f"{label(self._study, arm.model, arm.regime)} ({arm.task})"
        return f"{arm.regime} ({arm.model}, {arm.task})"

    def _tags(self, arm: Arm, level: str, **more: object) -> dict[str, str]:
        return _texts(asdict(arm) | {"level": level, "drawn_faces": self._study.drawn} | more)

    def _later(self, write: Callable[[RunStore], None]) -> None:
        self._thread.submit(self._write, write)

    def _write(self, write: Callable[[RunStore], None]) -> None:
        if self._broken:
            return
        try:
            self._store = self._store or self._connect()
            write(self._store)
        except Exception as error:
            self._broken, cause = True, str(error).partition("\n")[0]
            self._progress.say(
                f"MLflow could not be written ({cause[:300]}). No result depends on it, and "
                "raytraits report on the results folder fills in the missing runs later."
            )


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items()}


def _params(study: Study, arm: Arm, stages: str) -> dict[str, str]:
    plain = {"target", "folds", "folds_by", "repeats", "trials", "seed"}
    if arm.model == SELECTED or not study.leaves_people_out(arm):
        plain |= {"pruning", "validation_share", "workers_per_fit"}
    params = study.model_dump(mode="json", include=plain)
    sections: dict[str, dict[str, Any]] = {}
    if members := study.members(arm) if arm.model != SELECTED else None:
        params["of"] = ", ".join(map(str, members))
    elif arm.model != SELECTED:
        as_json = json.loads(json.dumps(study.kind(arm.model).options))
        sections = {
            study.models[arm.model].kind_name: as_json,
            "training": vars(study.settings(arm)),
            "space": dump_space(study.searched(arm)),
        }
    for section, values in sections.items():
        params |= {f"{section}.{name}": value for name, value in values.items()}
    return _texts(asdict(arm) | params | {"stages": stages})


def _verdict(trial: Trial, result: FoldResult, leaves_people_out: bool) -> str:
    """Say that the trial won, or why it did not despite a lower loss than the winner's."""
    winner, loss = result.winner, trial.inner_loss
    if winner and trial.number == winner.number:
        return WON
    if winner is None or loss is None or loss >= winner.outcome.best_loss:
        return ""
    if trial.outcome.status == "pruned":
        return f"{PASSED_OVER}it was pruned"
    first = next(one.number for one in result.trials if one.outcome.status == "complete")
    if leaves_people_out and trial.number != first:  # results do not record which of the two
        margin = f"{OVER_TRIAL_0} standard errors"
        return f"{PASSED_OVER}it did not beat trial {first} by {margin}, or its refit failed"
    return f"{PASSED_OVER}its refit on all training faces failed"


def _curves(prefix: str, outcome: Outcome) -> dict[str, tuple[float, ...]]:
    return {
        f"{prefix}training_loss": outcome.training_loss,
        f"{prefix}validation_loss": outcome.validation_loss,
    }


def _metrics(prefix: str, scores: pd.DataFrame | None) -> dict[str, float]:
    if scores is None:
        return {}
    names = zip(scores.metric, map(_metric_name, scores.trait), scores.value, strict=True)
    return {f"{prefix}{metric}_{trait}": float(value) for metric, trait, value in names}


def _metric_name(trait: str) -> str:
    """Replace the punctuation that MLflow refuses, and add a digest to keep the name unique."""
    allowed = re.sub(r"[^\w-]", "_", trait)[:100]
    return allowed if allowed == trait else f"{allowed}_{digest(trait)[:4]}"
