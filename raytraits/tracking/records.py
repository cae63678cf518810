"""The names of our tags, metrics and runs in MLflow, and helpers for reading its records."""

from collections.abc import Callable, Iterator
from typing import Any

from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from raytraits.statistics.metrics import HEADLINE

KEY_TAG = "raytraits.key"
ORIGIN_TAG = "mlflow.raytraits.origin"  # of an arm's run: a digest of what decides its results
CONTENT_TAG = "raytraits.content"  # a digest of what was logged, set when logging is complete
FILES_TAG = "mlflow.raytraits.files"  # the digest of each attachment, as it was logged
PARENT_TAG = "mlflow.parentRunId"
RESULTS_TAG = "results"  # of an arm's run: latest, or earlier once a rerun has replaced it
LATEST = {RESULTS_TAG: "latest"}
WINNER_TAG, WON = "winner", "yes"  # of the trial whose settings its fold took
PASSED_OVER = "no: "  # followed by the reason, if a trial lost with a lower loss than the winner's
PLACE_TAG = "place"  # of a trial: sorting by it lists the trials of each search together
STUDY_PARAM = "study"  # of an arm's run, so that Compare can plot it
MODEL = "model"  # as in runs:/<id>/model

# These have a capital letter, so that they come first in tables.
HEADLINE_METRIC = {"regression": "R2", "classification": "Accuracy"}
# Each headline metric is followed by the two ends of its interval.
HEADLINE_METRICS = [
    name
    for task, headline in HEADLINE_METRIC.items()
    for name in (headline, f"{HEADLINE[task]}_mean_low", f"{HEADLINE[task]}_mean_high")
]


def trial_name(arm: str, fold: object, number: int) -> str:
    """The number comes first, since MLflow's pages cut long names off."""
    return f"trial {number}, {fold}, {arm}"


def trial_place(arm: str, fold: object, number: int) -> str:
    return f"{arm}, {fold}, {number:04}"


def every(search: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    """Yield the items on all pages of one of the client's searches."""
    token = None
    while True:
        yield from (page := search(*arguments, page_token=token))
        if not (token := page.token):
            return


def files_at(client: MlflowClient, location: str) -> ArtifactRepository:
    """Open artifacts by location. The client caches them by id, which copied workspaces share."""
    return get_artifact_repository(location, tracking_uri=client.tracking_uri)
