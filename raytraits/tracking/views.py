"""Saved views for MLflow's table of runs, which by itself shows no score."""

import json

from raytraits.results.metrics import HEADLINE
from raytraits.study.schema import Study

VIEW_TAG = "mlflow.sharedViewState."
ARMS_VIEW = "arms"
# With a capital, so that it comes first in tables.
HEADLINE_METRIC = {"regression": "R2", "classification": "Accuracy"}
RESULTS_TAG = "results"  # of an arm's run: latest, or earlier once a rerun has replaced it
LATEST = {RESULTS_TAG: "latest"}
MOST_TRAITS = 6


def view_tags(study: Study, traits: list[str], has_ceiling: bool) -> dict[str, str]:
    """`traits` as they stand in the metrics' names."""
    scores = []
    for task in study.tasks:
        names = [
            f"{HEADLINE[task]}_{end}" for end in ("mean_low", "mean_high", *traits[:MOST_TRAITS])
        ]
        scores += [HEADLINE_METRIC[task], *names, f"floor_{HEADLINE[task]}_mean"]
    scores += ["ceiling_mean"] * has_ceiling
    arms = {
        "searchFilter": f"tags.{RESULTS_TAG} = 'latest'",
        "selectedColumns": _columns("metrics", scores),
    }
    trials = {
        "searchFilter": "tags.level = 'trial'",
        "selectedColumns": _columns("metrics", ["inner_loss"])
        + _columns("tags", ["model", "regime", "fold", "outcome"])
        + _columns("params", study.setting_names),
        # In the default order, by time, MLflow would hide each trial under its fold.
        "orderByKey": "metrics.`inner_loss`",
        "orderByAsc": True,
    }
    return {VIEW_TAG + ARMS_VIEW: _view("Arms", arms), f"{VIEW_TAG}trials": _view("Trials", trials)}


def _columns(kind: str, names: list[str]) -> list[str]:
    return [f"{kind}.`{name}`" for name in names]


def _view(name: str, state: object) -> str:
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state)})
