"""Writes a finished study's results folder: its tables, history, provenance and models."""

import platform
from collections import defaultdict
from dataclasses import astuple
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import dlib
import numpy as np
import pandas as pd

from raytraits.data.faces import measures
from raytraits.data.faces.copies import fingerprints
from raytraits.data.faces.inspection import PREPARATION_VERSION
from raytraits.data.ratings.labels import NO_PHOTO
from raytraits.data.units import Scales
from raytraits.inference import bundle
from raytraits.inference.looks import describe_looks
from raytraits.inference.training_set import write_training_set
from raytraits.models.fit import Fit, Outcome
from raytraits.models.readings import Embedding
from raytraits.models.registry import dump_shape
from raytraits.models.settings import PRUNING_GRACE, PRUNING_MARGIN
from raytraits.prepare.face_set import FaceSet
from raytraits.prepare.photo_store import patches_of
from raytraits.results.folder import draft_of, put_in_place, write_stored
from raytraits.results.history import ArmHistory
from raytraits.results.stored import Stored, kept_faces, photos_digest
from raytraits.search.cells import seen_people
from raytraits.search.collector import Collector
from raytraits.search.plan import Plan
from raytraits.statistics.folds import FoldId
from raytraits.statistics.margins import margins, unlearnt
from raytraits.statistics.panels import Panels
from raytraits.statistics.scores import ARM
from raytraits.store.fits import LIBRARIES, METHOD_VERSION
from raytraits.study.schema import FLOOR, Arm, Study
from raytraits.workspace import Workspace

PACKAGES = (
    "raytraits",
    *LIBRARIES,
    "ray",
    "optuna",
    "mlflow",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
)


def write_results(
    name: str, plan: Plan, stages: dict[str, Outcome], collector: Collector, workspace: Workspace
) -> Path | None:
    """Write the results. If earlier ones differed, return the folder that they were moved to."""
    study, history = plan.study, {}
    for arm, key in plan.arm_keys.items():
        chain = [(stage.name, stages[stage.job.key]) for stage in plan.chains[arm]]
        history[arm] = ArmHistory(key, chain, collector.results(arm))
    origin = {"study": name} | _provenance(plan, history, collector)
    faces, raters = plan.data.faces_table(), plan.data.raters
    panels = Panels.of(kept_faces(faces, study.target), raters.table)
    tables = {
        "faces": faces[faces.reason != NO_PHOTO],
        "predictions": collector.predictions(),
        "trials": collector.trials(),
        "weights": _weights(study, collector, plan.data.target.scales),
        "learning_curve": collector.learning_curve(panels),
        "raters": raters.table,
        "rater_group_means": raters.group_means,
    }
    noted = {name: table.assign(note=study.short_notice) for name, table in tables.items()}
    with draft_of(folder := workspace.results(name)) as draft:
        write_stored(stored := Stored(draft, plan.data.shared_study, origin, history, **noted))
        _write_models(stored, collector, plan)
        return put_in_place(draft, folder, workspace)


def _provenance(plan: Plan, history: dict[Arm, ArmHistory], collector: Collector) -> dict[str, Any]:
    study, data = plan.study, plan.data
    pretraining: dict[str, dict[str, Any]] = {model: {} for model in plan.shapes}
    for arm in study.trained_arms:
        pretraining[arm.model][arm.regime] = [_stage(*stage) for stage in history[arm].stages]
    versions = {package: version(package) for package in PACKAGES}
    versions.update(python=platform.python_version(), opencv=cv2.__version__, dlib=dlib.__version__)
    return {
        "drawn_faces": study.drawn,
        "failed_arms": {str(arm): cause for arm, cause in collector.failures().items()},
        "versions": versions,
        "method": {"preparation": PREPARATION_VERSION, "training": METHOD_VERSION},
        "pruning": {"grace": PRUNING_GRACE, "margin": PRUNING_MARGIN, "against": "best"},
        "scales": data.target.scales.dump(),
        "arms_chosen_by": "arm_loss",
        "left_people_out": [model for model in plan.shapes if study.kind(model).leaves_people_out],
        "trial_faces": max(len(c.sample.rows) if c.sample else 0 for c in plan.trained_cells),
        "device": plan.device,
        "precision": {c.arm.model: _precision(plan.first_job(c).fit) for c in plan.trained_cells},
        "pretraining_workers": plan.stage_workers,
        "landmark_model_sha256": data.store.model_digest,
        "datasets": {name: _dataset(faces) for name, faces in data.sets.items()},
        "models": {m: dump_shape(s) | {"version": s.version} for m, s in plan.shapes.items()},
        "pretraining": pretraining,
        "test_photos_of_seen_people": sum(seen_people(f, data.target_groups) for f in plan.folds),
        "fits_by_place": collector.places(),
    }


def _precision(fit: Fit) -> str:
    """A frozen encoder's precision is the one that decides its head's numbers."""
    return reads.precision if isinstance(reads := fit.shape.reads, Embedding) else fit.precision


def _dataset(faces: FaceSet) -> dict[str, Any]:
    kept = faces.kept
    return {
        "drawn": faces.dataset.drawn is not None,
        "kept": len(kept),
        "dropped": len(faces.photos) - len(kept),
        "photos_sha256": photos_digest(kept.image, [one.content_digest for one in kept.photo]),
        "tables_sha256": faces.table_digests,
        "rows": [
            {"table": one.table, "reason": one.reason, "rows": one.rows, "first": one.first_rows}
            for one in faces.row_account()
        ],
    }


def _stage(name: str, outcome: Outcome) -> dict[str, Any]:
    validated = outcome.status == "complete" and outcome.validation_loss
    return {
        "stage": name,
        "status": outcome.status,
        "places": outcome.places,
        "epochs": len(outcome.training_loss),
        "kept_epoch": outcome.best_epoch if validated else None,
        "validation_loss": outcome.best_loss if validated else None,
    }


def _write_models(stored: Stored, collector: Collector, plan: Plan) -> None:
    folder, study, data, folds = stored.folder / "models", stored.study, plan.data, plan.folds
    files_of = _write_arms(folder, collector, plan)
    photos = {name: fingerprints(patches_of(faces.kept.photo)) for name, faces in data.sets.items()}
    splits = [(fold.training, fold.test) for fold in folds if fold.id.repeat == 0]
    looks = describe_looks(data.target_array.values, splits)
    write_training_set(folder, photos, looks, study.notice)

    predictions, entries = stored.predictions, {}
    floors = predictions[predictions.regime == FLOOR]
    for key, rows in predictions[predictions.regime != FLOOR].groupby(ARM, sort=False):
        arm = Arm(*key)  # type: ignore[arg-type]
        shares = [(one, f, share) for f in folds for one, share in collector.shares(arm, f).items()]
        files: dict[str, float] = defaultdict(float)
        for one, fold, share in shares:
            for file, part in files_of[one, fold.id].items():
                files[file] += part * share / len(folds)
        # Even a member with no weight has helped to decide the other members' weights.
        trained = study.trained_on(arm) if arm.model in study.models else []
        trained += [name for one, _, _ in shares for name in study.trained_on(one)]
        entries[str(arm)] = bundle.Entry(
            arm.model,
            arm.task,
            arm.regime,
            dict(files),
            list(dict.fromkeys(trained)),
            margins(rows),
            unlearnt(rows, floors[floors.task == arm.task]),
        )
    about = {
        "notice": study.notice,
        "note": study.short_notice,
        "scales": stored.scales.dump(),
        "preparation": PREPARATION_VERSION,
        "crop_size": data.crops.size,
        "landmark_model_sha256": data.store.model_digest,
    }
    bundle.write_index(folder, about, entries)


def _write_arms(
    folder: Path, collector: Collector, plan: Plan
) -> dict[tuple[Arm, FoldId], dict[str, float]]:
    """Write every arm's models, and return the files that stand for each fold, with shares."""
    files, notice = {}, plan.study.notice
    for arm, found in groupby(collector.models(), lambda one: one[0]):
        _, folds, models = zip(*found, strict=True)
        merged, shares = plan.shapes[arm.model].merge(list(models)), {}
        for number, (model, share) in enumerate(merged):
            shares[file := f"{arm}/folds-averaged-{number}.safetensors"] = share
            thresholds = np.mean([fold.thresholds for fold in folds], 0)
            bundle.write_model(folder / file, model, thresholds.tolist(), notice)
        for fold, model in zip(folds, models, strict=True):
            file = f"{arm}/repeat-{fold.id.repeat}-fold-{fold.id.number}.safetensors"
            files[arm, fold.id] = shares or {file: 1.0}
            if not merged:
                bundle.write_model(folder / file, model, fold.thresholds.tolist(), notice)
    return files


def _weights(study: Study, collector: Collector, scales: Scales) -> pd.DataFrame:
    """List the weights of the models that read measures, per standard deviation of each."""
    rows = [
        (*astuple(arm), *fold.id, trait, measure, weight * step)
        for arm, fold, model in collector.models()
        if (own := study.kind(arm.model).measure_weights(model)) is not None
        for trait, column in zip(model.outputs, own.T, strict=True)
        for step in [scales[trait].step if arm.task == "regression" else 1]
        for measure, weight in zip(measures.NAMES, column, strict=True)
    ]
    return pd.DataFrame(rows, columns=[*ARM, "repeat", "fold", "trait", "measure", "weight"])
