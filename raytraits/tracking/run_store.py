"""Writes runs to MLflow so that writing one again changes nothing."""

import logging
import math
import os
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from raytraits.files import atomically, digest
from raytraits.tracking.server import (
    MLFLOW_ENVIRONMENT,
    follow_move,
    is_server,
    sqlite_uri,
    tracking_uri,
)
from raytraits.tracking.views import RESULTS_TAG
from raytraits.workspace import Workspace

# MLflow reads these when it is imported.
os.environ.update(MLFLOW_ENVIRONMENT)
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

# Its input is a path, so no example would work on another machine.
warnings.filterwarnings("ignore", ".*An input example was not provided")

KEY_TAG, CONTENT_TAG = "raytraits.key", "raytraits.content"


@dataclass(frozen=True)
class Content:
    status: str
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, tuple[float, ...]] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)  # digests of the attachments


@dataclass
class _Run:
    id: str
    started: int
    params: dict[str, str]
    content: str | None  # a digest of what was logged, set once all of it is
    results: str | None


class RunStore:
    def __init__(
        self, workspace: Workspace, experiment: str, description: str, views: dict[str, str]
    ) -> None:
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)
        self._description = description
        uri = tracking_uri(workspace)
        # A server chooses its own place; a bare database would use ./mlruns.
        artifacts = None if is_server(uri) else workspace.artifacts.as_uri()
        # Two writers that create the tables at the same moment crash.
        with FileLock(workspace.lock("mlflow")):
            if uri == sqlite_uri(workspace.database) and not workspace.database.exists():
                # A study killed while the tables are being made would leave a useless database.
                with atomically(workspace.database) as scratch:
                    MlflowClient(sqlite_uri(scratch)).search_experiments()
            follow_move(workspace)
            self._client = MlflowClient(uri)
            found = self._client.get_experiment_by_name(experiment)
            if found is None:
                tags = {
                    "mlflow.note.content": description,
                    "mlflow.experimentKind": "custom_model_development",
                }
                self._experiment = self._client.create_experiment(experiment, artifacts, tags)
            else:
                self._experiment = found.experiment_id
                if found.lifecycle_stage == "deleted":  # its name stays taken
                    self._client.restore_experiment(self._experiment)
        for tag, view in views.items():
            if found is None or found.tags.get(tag) != view:
                self._client.set_experiment_tag(self._experiment, tag, view)
        self._runs = self._existing_runs()

    def open(
        self, key: str, name: str, parent: str | None, tags: dict[str, str], params: dict[str, str]
    ) -> None:
        """Make sure that the run with this key exists, under the run with the key `parent`."""
        run = self._runs.get(key)
        if run is not None and run.params not in (params, {}):
            # Retrying a crashed trial changed later suggestions, and parameters cannot be edited.
            self._client.delete_run(run.id)
            run = None
        if run is None:
            tags = tags | {KEY_TAG: key, "mlflow.note.content": self._description}
            if parent is not None:
                tags["mlflow.parentRunId"] = self._runs[parent].id
            info = self._client.create_run(self._experiment, tags=tags, run_name=name).info
            run = self._runs[key] = _Run(
                info.run_id, info.start_time, {}, None, tags.get(RESULTS_TAG)
            )
        elif run.content is None:
            self._client.update_run(run.id, "RUNNING")
        if run.params != params:
            self._client.log_batch(run.id, params=[Param(*pair) for pair in params.items()])
            run.params = params

    def id_of(self, key: str) -> str:
        return self._runs[key].id

    def has(self, key: str, content: Content) -> bool:
        return self._runs[key].content == digest(content)

    def attach(self, key: str, path: Path, folder: str | None) -> None:
        self._client.log_artifact(self.id_of(key), str(path), folder)

    def note_dataset(self, key: str, name: str, use: str, about: str) -> None:
        dataset = Dataset(name, digest(about)[:16], "raytraits", about)
        self._client.log_inputs(
            self.id_of(key), [DatasetInput(dataset, [InputTag("mlflow.data.context", use)])]
        )

    def finish(self, key: str, content: Content) -> None:
        if self.has(key, content):
            return
        run, fingerprint = self._runs[key], digest(content)
        # MLflow ignores a point that it already has, so an interrupted write can be repeated.
        at = run.started if run.content is None else round(time.time() * 1000)
        points = [(name, value, 0) for name, value in content.metrics.items()]
        points += [
            (name, value, epoch)
            for name, curve in content.curves.items()
            for epoch, value in enumerate(curve, 1)
        ]
        metrics = [
            Metric(name, value, at, step) for name, value, step in points if math.isfinite(value)
        ]
        self._client.log_batch(
            run.id, metrics, tags=[RunTag(*pair) for pair in content.tags.items()]
        )
        self._client.set_terminated(run.id, content.status)
        self._client.set_tag(run.id, CONTENT_TAG, fingerprint)
        run.content = fingerprint

    def mark_latest(self, keys: set[str]) -> None:
        for key, run in self._runs.items():
            if run.results not in (None, mark := "latest" if key in keys else "earlier"):
                self._client.set_tag(run.id, RESULTS_TAG, mark)
                run.results = mark

    def abandon(self, key: str) -> None:
        if (run := self._runs.get(key)) and run.content is None:
            self._client.set_terminated(run.id, "KILLED")

    def _existing_runs(self) -> dict[str, _Run]:
        runs, token = {}, None
        while True:
            page = self._client.search_runs([self._experiment], page_token=token)
            for run in page:
                if key := run.data.tags.get(KEY_TAG):
                    content = run.data.tags.get(CONTENT_TAG)
                    runs[key] = _Run(
                        run.info.run_id,
                        run.info.start_time,
                        run.data.params,
                        content,
                        run.data.tags.get(RESULTS_TAG),
                    )
            if not (token := page.token):
                return runs


def save_pyfunc(path: Path, models: Path, outputs: dict[str, str], requirements: list[str]) -> None:
    """`outputs` gives each column's pandas type."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    types = {"str": "string", "float64": "double", "bool": "boolean"}
    returned = Schema([ColSpec(types[kind], name) for name, kind in outputs.items()])
    pyfunc.save_model(
        path,
        loader_module="raytraits.inference.pyfunc",
        data_path=str(models),
        signature=ModelSignature(Schema([ColSpec("string", "image")]), returned),
        pip_requirements=requirements,
    )
