"""Brings the records of earlier releases up to date. No other module knows what those held.

Every step can be repeated safely, and the tag that marks the upgrade as complete is set last.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run

from raytraits.files import digest
from raytraits.statistics.folds import FoldId
from raytraits.tracking.logged_models import log_model, score_models
from raytraits.tracking.records import (
    HEADLINE_METRICS,
    KEY_TAG,
    MODEL,
    ORIGIN_TAG,
    PARENT_TAG,
    PLACE_TAG,
    STUDY_PARAM,
    WINNER_TAG,
    WON,
    every,
    files_at,
    trial_name,
    trial_place,
)
from raytraits.tracking.views import COLUMNS_TAG, VIEW_TAG, Columns, save_views

VERSION_TAG = "mlflow.raytraits.version"
UP_TO_DATE = {VERSION_TAG: "2"}
# What went into the key of an arm's run, beside the options of its model.
KEYED_PARAMS = {
    *("model", "task", "regime", "target", "folds", "folds_by", "repeats", "trials", "seed"),
    *("pruning", "validation_share", "workers_per_fit", "of", "stages", "training", "space"),
}
KEYED_TAGS = r"(pretraining|stage_\d+)\.\w+|(training|space)\.frozen_layers"
OLD_FILTERS = {"arms": "tags.results = 'latest'", "trials": "tags.level = 'trial'"}


def is_old(client: MlflowClient, experiment: Experiment) -> bool:
    return VERSION_TAG not in experiment.tags and bool(
        client.search_runs([experiment.experiment_id], f"tags.`{KEY_TAG}` != ''", max_results=1)
    )


def upgrade(client: MlflowClient, experiment: Experiment) -> None:
    listed = every(client.search_runs, [experiment.experiment_id])
    runs = {run.info.run_id: run for run in listed if KEY_TAG in run.data.tags}
    if COLUMNS_TAG in experiment.tags:
        save_views(client, experiment, Columns.of_experiment(experiment))
    else:
        _upgrade_first_release(client, experiment, runs)
    for run in runs.values():
        fold = runs.get(run.data.tags.get(PARENT_TAG))
        if fold and (arm := runs.get(fold.data.tags.get(PARENT_TAG))):
            _name_trial(client, run, fold, arm)
    client.set_experiment_tag(experiment.experiment_id, VERSION_TAG, UP_TO_DATE[VERSION_TAG])


def adopt(
    client: MlflowClient,
    run_id: str,
    old_tags: dict[str, str],
    old_params: dict[str, str],
    tags: dict[str, str],
    params: dict[str, str],
) -> None:
    """Give an old run the origin in `tags`, if it holds those results. This updates `old_tags`.

    Its key was a digest of the origin and its wording, so its own wording can prove that.
    """
    origin, sections = tags[ORIGIN_TAG], KEYED_PARAMS | {name.split(".")[0] for name in params}
    keyed = {name: value for name, value in old_params.items() if name.split(".")[0] in sections}
    settings = {name: value for name, value in old_tags.items() if re.fullmatch(KEYED_TAGS, name)}
    arm = {name: tags[name] for name in ("model", "task", "regime", "drawn_faces")}
    worded = digest(origin, keyed, arm | settings | {"level": "arm", "results": "latest"})
    if old_tags[KEY_TAG] in (worded, origin):  # the latter is the key of `selected`
        client.set_tag(run_id, ORIGIN_TAG, origin)
        old_tags[ORIGIN_TAG] = origin
        for name in settings.keys() - tags.keys():  # closed-form models had those of networks
            client.delete_tag(run_id, name)


def _upgrade_first_release(
    client: MlflowClient, experiment: Experiment, runs: dict[str, Run]
) -> None:
    for run in runs.values():
        tags = run.data.tags
        if PARENT_TAG not in tags:
            if STUDY_PARAM not in run.data.params:
                client.log_param(run.info.run_id, STUDY_PARAM, experiment.name)
            _log_attached_model(client, run)
        if run.info.end_time and tags.get("level") != "arm":
            # This was the time of logging, and showed as a false duration. MLflow reads 0 as none.
            client.set_terminated(run.info.run_id, run.info.status, end_time=0)

    scores, settings = (_old_columns(experiment, view) for view in OLD_FILTERS)
    metrics = _names("metrics", scores) if scores else HEADLINE_METRICS
    for view in OLD_FILTERS:
        if _old_columns(experiment, view):
            del experiment.tags[VIEW_TAG + view]  # only from this copy, so that it is saved again
    save_views(client, experiment, Columns(metrics, _names("params", settings)))


def _log_attached_model(client: MlflowClient, run: Run) -> None:
    """Log the run's attached model. The attachment stays, since programs may use its path."""
    attached = files_at(client, run.info.artifact_uri)
    if attached.list_artifacts(MODEL):
        with TemporaryDirectory() as scratch:
            log_model(client, run.info.run_id, Path(attached.download_artifacts(MODEL, scratch)))
        score_models(client, run.info.run_id)


def _name_trial(client: MlflowClient, trial: Run, fold: Run, arm: Run) -> None:
    tags = trial.data.tags
    if not {"trial", "repeat", "fold"} <= tags.keys():
        return
    where, number = FoldId(int(tags["repeat"]), int(tags["fold"])), int(tags["trial"])
    arm_name = arm.info.run_name
    if as_given := re.fullmatch(rf"(?:(.+), {where}, )?trial {number}", trial.info.run_name):
        arm_name = as_given[1] or arm_name
        client.update_run(trial.info.run_id, name=trial_name(arm_name, where, number))
    if PLACE_TAG not in tags:
        client.set_tag(trial.info.run_id, PLACE_TAG, trial_place(arm_name, where, number))
    if fold.data.tags.get("winner.trial") == tags["trial"] and WINNER_TAG not in tags:
        client.set_tag(trial.info.run_id, WINNER_TAG, WON)


def _old_columns(experiment: Experiment, name: str) -> list[str]:
    """Return an old view's columns, or [] if it was deleted or edited, which gives it a date."""
    with suppress(ValueError, KeyError, TypeError):
        view = json.loads(experiment.tags[VIEW_TAG + name])
        state = json.loads(view["state"])
        as_written = {"name": name.title(), "createdAt": 0, "state": view["state"]}
        if view == as_written and state["searchFilter"] == OLD_FILTERS[name]:
            return list(state["selectedColumns"])
    return []


def _names(kind: str, columns: list[str]) -> list[str]:
    return [column.split("`")[1] for column in columns if column.startswith(f"{kind}.`")]
