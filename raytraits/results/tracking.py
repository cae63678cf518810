"""Records a study in MLflow as it runs: a run per arm, under it per fold, under that per trial."""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from types import TracebackType
from typing import Self

import pandas as pd

from raytraits.files import digest
from raytraits.learn.fit import Outcome
from raytraits.progress import Progress
from raytraits.results.mlflow_store import Content, RunStore
from raytraits.results.records import Trial, Verdict
from raytraits.results.summary import Results
from raytraits.study.schema import FLOOR, Arm, Study
from raytraits.workspace import Workspace

STATUS = {"complete": "FINISHED", "pruned": "FINISHED", "diverged": "FAILED", "failed": "FAILED"}


class Tracker:
    """Writes on a thread of its own, so that a slow or broken MLflow holds up and loses no fit."""

    def __init__(self, name: str, study: Study, workspace: Workspace, progress: Progress) -> None:
        self._study, self._progress = study, progress
        self._connect = partial(RunStore, workspace, name, study.notice)
        self._store: RunStore | None = None
        self._broken = False
        self._thread = ThreadPoolExecutor(1)
        self._arm_keys: dict[Arm, str] = {}
        self._fold_keys: dict[tuple[Arm, int], str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, traceback: TracebackType | None) -> None:
        self._thread.shutdown(cancel_futures=kind is not None)
        if kind is not None and self._store is not None:
            for key in [*self._arm_keys.values(), *self._fold_keys.values()]:
                self._write(partial(RunStore.abandon, key=key))

    def start_arm(self, arm: Arm, key: str) -> None:
        study, self._arm_keys[arm] = self._study, key
        settings = study.model_dump(
            mode="json",
            include={
                "folds",
                "folds_by",
                "trials",
                "seed",
                "pruning",
                "validation_share",
                "workers_per_fit",
            },
        )
        stages = study.regimes[arm.regime].stages
        sections = {"cnn": study.cnn, "training": study.settings(arm)} | (
            {"pretraining": study.pretraining} if stages else {}
        )
        for section, values in sections.items():
            settings |= {f"{section}.{name}": value for name, value in vars(values).items()}
        settings |= {
            f"space.{name}": span.model_dump(exclude_defaults=True)
            for name, span in study.space.items()
        }
        settings["stages"] = " then ".join(map(str, stages)) or "none"
        for number, stage in enumerate(stages, 1):
            settings |= {
                f"stage_{number}.{name}": value for name, value in stage.pretraining.items()
            }
        params = _texts(asdict(arm) | {"target": study.target} | settings)
        # Runs with the same results but other names or wording are different runs.
        key = self._arm_keys[arm] = digest(key, params)
        name = f"{arm.regime} ({arm.model}, {arm.task})"
        self._later(lambda store: store.open(key, name, None, self._tags(arm, "arm"), params))

    def log_trial(self, arm: Arm, fold: int, trial: Trial) -> None:
        def write(store: RunStore) -> None:
            parent, outcome = self._open_fold(store, arm, fold), trial.outcome
            key = digest(parent, trial.number)
            tags = self._tags(arm, "trial") | _texts({"fold": fold, "trial": trial.number})
            store.open(key, f"trial {trial.number}", parent, tags, _texts(asdict(trial.settings)))
            losses = {} if trial.inner_loss is None else {"inner_loss": trial.inner_loss}
            ending = {"outcome": outcome.status, "reason": outcome.reason}
            store.finish(key, Content(STATUS[outcome.status], ending, losses, _curves("", outcome)))

        self._later(write)

    def finish_fold(
        self, arm: Arm, fold: int, verdict: Verdict, scores: pd.DataFrame | None
    ) -> None:
        tags, metrics = {"reason": verdict.refit.reason}, _metrics("", scores)
        if winner := verdict.winner:
            chosen = asdict(winner.settings) | {
                "trial": winner.number,
                "best_epoch": winner.outcome.best_epoch,
            }
            tags |= _texts({f"winner.{name}": value for name, value in chosen.items()})
            metrics["inner_loss"] = winner.outcome.best_loss
        content = Content(
            STATUS[verdict.refit.status], tags, metrics, _curves("refit_", verdict.refit)
        )
        self._later(lambda store: store.finish(self._open_fold(store, arm, fold), content))

    def finish_arm(self, arm: Arm, results: Results, stages: list[tuple[str, Outcome]]) -> None:
        scores = results.scores[results.scores.task == arm.task]
        own = scores[(scores.model == arm.model) & (scores.regime == arm.regime)]
        metrics = _metrics("", own) | _metrics("floor_", scores[scores.regime == FLOOR])
        curves: dict[str, tuple[float, ...]] = {}
        for number, (_, outcome) in enumerate(stages, 1):
            curves |= _curves(f"stage_{number}_", outcome)
        cause = results.failures.get(str(arm), "")
        content = Content("FAILED" if cause else "FINISHED", {"reason": cause}, metrics, curves)
        self._later(lambda store: store.finish(self._arm_keys[arm], content))

    def _open_fold(self, store: RunStore, arm: Arm, fold: int) -> str:
        if (arm, fold) not in self._fold_keys:
            parent = self._arm_keys[arm]
            # By the parent's id, so that an arm deleted in the UI comes back with its own children.
            key = self._fold_keys[arm, fold] = digest(store.id_of(parent), fold)
            store.open(
                key, f"fold {fold}", parent, self._tags(arm, "fold") | {"fold": str(fold)}, {}
            )
        return self._fold_keys[arm, fold]

    def _tags(self, arm: Arm, level: str) -> dict[str, str]:
        return _texts(asdict(arm) | {"level": level, "drawn_faces": self._study.drawn})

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
                f"MLflow could not be written ({cause[:300]}). The study goes on, and the "
                "same command fills in the missing runs later without training again."
            )


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items()}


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
    """MLflow refuses most punctuation; the digest keeps names apart that differ only in that."""
    allowed = re.sub(r"[^\w-]", "_", trait)[:100]
    return allowed if allowed == trait else f"{allowed}_{digest(trait)[:4]}"
