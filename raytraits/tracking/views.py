"""Views for MLflow's table of runs, which by itself shows no score."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self

from mlflow import MlflowClient
from mlflow.entities import Experiment

from raytraits.files import digest
from raytraits.statistics.metrics import HEADLINE
from raytraits.study.schema import Study
from raytraits.tracking.records import (
    HEADLINE_METRIC,
    HEADLINE_METRICS,
    PLACE_TAG,
    RESULTS_TAG,
    WINNER_TAG,
)

VIEW_TAG = "mlflow.sharedViewState."
COLUMNS_TAG = "mlflow.raytraits.columns"  # with MLflow's prefix, which keeps it off the pages
MOST_TRAITS = 6
NAME, STUDY = "attributes.`Run Name`", "attributes.`Experiment Name`"
REASON, WINNER = "tags.`reason`", f"tags.`{WINNER_TAG}`"
CREATED, DURATION = "runDateAndNestInfo", "duration"  # which MLflow always shows
State = dict[str, Any]  # of MLflow's page of runs
LATEST_ARMS: State = {"searchFilter": f"tags.{RESULTS_TAG} = 'latest'"}
TRIALS: State = {
    "searchFilter": "tags.level = 'trial'",
    # This lists a search's trials together. Sorted by time, they would be hidden under their fold.
    "orderByKey": f"tags.`{PLACE_TAG}`",
    "orderByAsc": True,
}


@dataclass(frozen=True)
class Columns:
    """The part of the views that differs between studies."""

    scores: list[str]
    settings: list[str]

    @classmethod
    def of_study(cls, study: Study, traits: list[str], has_ceiling: bool) -> Self:
        """Choose a study's columns. `traits` are spelt as in the names of the metrics."""
        scores = []
        for task in study.tasks:
            ends = ("mean_low", "mean_high", *traits[:MOST_TRAITS])
            names = [f"{HEADLINE[task]}_{end}" for end in ends]
            scores += [HEADLINE_METRIC[task], *names, f"floor_{HEADLINE[task]}_mean"]
        return cls([*scores, "ceiling_mean"] if has_ceiling else scores, study.setting_names)

    @classmethod
    def of_experiment(cls, experiment: Experiment) -> Self:
        return cls(**json.loads(experiment.tags[COLUMNS_TAG]))


def save_views(client: MlflowClient, experiment: Experiment, columns: Columns) -> None:
    """Save the views Arms and Trials, except one that somebody has edited."""
    views = {
        "Arms": LATEST_ARMS | _table([*_scores([columns]), REASON, DURATION]),
        "Trials": TRIALS | _table(_trial_columns([columns])),
    }
    tags = {VIEW_TAG + name.lower(): _saved(name, state) for name, state in views.items()}
    tags = {tag: view for tag, view in tags.items() if not _is_edited(experiment.tags.get(tag))}
    for tag, value in (tags | {COLUMNS_TAG: json.dumps(asdict(columns))}).items():
        if experiment.tags.get(tag) != value:
            client.set_experiment_tag(experiment.experiment_id, tag, value)


def opening_state(studies: list[Columns], several: bool) -> State:
    """Return what the table of these studies shows while no saved view is applied.

    After a reload, MLflow keeps a saved view's filter but takes the columns from here, so these
    include the trials' own. It leaves out a column that none of the listed runs has.
    """
    study = [STUDY] if several else []
    return LATEST_ARMS | _table([*study, *_scores(studies), *_trial_columns(studies)])


def _scores(studies: list[Columns]) -> list[str]:
    scores = dict.fromkeys(name for study in studies for name in study.scores)
    headlines = [name for name in HEADLINE_METRICS if name in scores]
    return _columns("metrics", *headlines, *(name for name in scores if name not in headlines))


def _trial_columns(studies: list[Columns]) -> list[str]:
    settings = dict.fromkeys(name for study in studies for name in study.settings)
    return [
        *_columns("metrics", "inner_loss"),
        DURATION,
        WINNER,
        *_columns("tags", "outcome", "model", "regime", "fold"),
        *_columns("params", *settings),
        REASON,
    ]


def _table(columns: list[str]) -> State:
    chosen = [column for column in columns if column != DURATION]
    widths = {column: max(80, 7 * len(column.split("`")[1]) + 40) for column in chosen}
    return {
        "selectedColumns": chosen,
        "columnOrder": [NAME, CREATED, *columns],
        "columnWidths": widths | {NAME: 420, REASON: 400, WINNER: 440},
    }


def _columns(kind: str, *names: str) -> list[str]:
    return [f"{kind}.`{name}`" for name in names]


def _saved(name: str, state: State) -> str:
    view = {"name": name, "createdAt": 0, "state": json.dumps(state)}
    return json.dumps(view | {"digest": digest(view)})


def _is_edited(saved: str | None) -> bool:
    if saved is None:
        return False
    with suppress(ValueError, AttributeError, KeyError):
        view = json.loads(saved)
        return bool(view.pop("digest") != digest(view))
    return True
