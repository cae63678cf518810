"""Writes runs to MLflow so that writing one again changes nothing. No run is deleted."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from raytraits.files import atomically, digest
from raytraits.tracking.records import (
    CONTENT_TAG,
    KEY_TAG,
    ORIGIN_TAG,
    PARENT_TAG,
    PASSED_OVER,
    RESULTS_TAG,
    STUDY_PARAM,
    WINNER_TAG,
    WON,
    every,
)
from raytraits.tracking.server import follow_move, is_server, sqlite_uri, tracking_uri
from raytraits.tracking.upgrade import UP_TO_DATE, adopt, is_old, upgrade
from raytraits.tracking.views import Columns, save_views
from raytraits.workspace import Workspace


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
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float]

    @classmethod
    def of(cls, run: Run) -> "_Run":
        info, data = run.info, run.data
        return cls(info.run_id, info.start_time, info.status, data.params, data.tags, data.metrics)

    def contradicts(self, params: dict[str, str]) -> bool:
        return any(self.params.get(name, value) != value for name, value in params.items())


class RunStore:
    def __init__(
        self, workspace: Workspace, experiment: str, description: str, columns: Columns
    ) -> None:
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)
        self._study, self._description = experiment, description
        uri = tracking_uri(workspace)
        # A server chooses where artifacts go. With only a database, they would go to ./mlruns.
        artifacts = None if is_server(uri) else workspace.artifacts.as_uri()
        # Two writers that create the tables at the same moment crash.
        with FileLock(workspace.lock("mlflow")):
            if uri == sqlite_uri(workspace.database) and not workspace.database.exists():
                # A study killed while the tables are being made would leave a useless database.
                with atomically(workspace.database) as scratch:
                    MlflowClient(sqlite_uri(scratch)).search_experiments()
            follow_move(workspace)
            client = self.client = MlflowClient(uri)
            found = client.get_experiment_by_name(experiment)
            if found is None:
                tags = UP_TO_DATE | {
                    "mlflow.note.content": description,
                    "mlflow.experimentKind": "custom_model_development",
                }
                self._experiment = client.create_experiment(experiment, artifacts, tags)
            else:
                self._experiment = found.experiment_id
                if found.lifecycle_stage == "deleted":  # its name stays taken
                    client.restore_experiment(self._experiment)
                if is_old(client, found):
                    upgrade(client, found)
            save_views(client, client.get_experiment(self._experiment), columns)
        runs = map(_Run.of, every(client.search_runs, [self._experiment]))
        self._runs = {run.tags[KEY_TAG]: run for run in runs if KEY_TAG in run.tags}

    def open_arm(self, origin: str, name: str, tags: dict[str, str], params: dict[str, str]) -> str:
        """Open the run of the results that `origin` stands for, and return its key.

        Other names, tags or further parameters make no new run. A parameter with another value
        does, such as a renamed data set, since parameters cannot be edited.
        """
        tags, key = tags | {ORIGIN_TAG: origin}, digest(origin, params)
        arms = [run for run in self._runs.values() if PARENT_TAG not in run.tags]
        for run in sorted(arms, key=lambda run: run.started):
            if ORIGIN_TAG not in run.tags:
                adopt(self.client, run.id, run.tags, run.params, tags, params)
            if run.tags.get(ORIGIN_TAG) == origin and not run.contradicts(params):
                key = run.tags[KEY_TAG]
                break
        self.open(key, name, None, tags, params | {STUDY_PARAM: self._study})
        return key

    def open(
        self,
        key: str,
        name: str,
        parent: str | None,
        tags: dict[str, str],
        params: dict[str, str],
        seconds_ago: float = 0,
    ) -> None:
        """Make sure that the run with this key exists, under the run with the key `parent`."""
        run = self._runs.get(key)
        if run and parent and run.contradicts(params):
            # Retrying a crashed trial changed later suggestions, and parameters cannot be edited.
            self._set_tag(run, "level", "replaced")
            self.mark_winner(key, "")
            self.client.delete_tag(run.id, KEY_TAG)
            run = None
        if run is None:
            tags = tags | {KEY_TAG: key, "mlflow.note.content": self._description}
            if parent is not None:
                tags[PARENT_TAG] = self._runs[parent].id
            started = _milliseconds(time.time() - seconds_ago)
            created = self.client.create_run(self._experiment, started, tags, name)
            run = self._runs[key] = _Run.of(created)
        elif CONTENT_TAG not in run.tags:
            self.client.update_run(run.id, "RUNNING")
        if missing := [Param(*pair) for pair in params.items() if pair[0] not in run.params]:
            self.client.log_batch(run.id, params=missing)
            run.params = params | run.params

    def id_of(self, key: str) -> str:
        return self._runs[key].id

    def finish(
        self,
        key: str,
        content: Content,
        seconds: float = 0,
        attach: Callable[[MlflowClient, str], None] | None = None,
    ) -> None:
        """Log the run's content. Without `seconds`, it gets no end time and shows no duration."""
        run, fingerprint = self._runs[key], digest(content)
        if run.tags.get(CONTENT_TAG) == fingerprint:
            return
        again = CONTENT_TAG in run.tags
        # MLflow ignores a point that it already has, so an interrupted write can be repeated.
        at = _milliseconds(time.time()) if again else run.started
        series = {name: [(0, value)] for name, value in content.metrics.items()}
        series |= {name: list(enumerate(curve, 1)) for name, curve in content.curves.items()}
        metrics = []
        for name, points in series.items():
            finite = [Metric(name, y, at, step) for step, y in points if math.isfinite(y)]
            if finite and not (again and run.metrics.get(name) == finite[-1].value):
                metrics += finite
                run.metrics[name] = finite[-1].value
        # An empty tag clears the reason for an earlier failure, but must not erase a user's text.
        same = again and run.status == content.status
        tags = [RunTag(*pair) for pair in content.tags.items() if pair[1] or not same]
        self.client.log_batch(run.id, metrics, tags=tags)
        if attach:
            attach(self.client, run.id)
        if seconds:
            ended = run.started + max(1, _milliseconds(seconds))
            self.client.set_terminated(run.id, content.status, ended)
        else:
            self.client.update_run(run.id, content.status)
        run.status = content.status
        self._set_tag(run, CONTENT_TAG, fingerprint)

    def mark_winner(self, key: str, verdict: str) -> None:
        """Set the trial's tag, or remove it if `verdict` is empty, unless a user changed it."""
        run = self._runs[key]
        old = run.tags.get(WINNER_TAG, "")
        if old == verdict or not (old in ("", WON) or old.startswith(PASSED_OVER)):
            return
        if verdict:
            self._set_tag(run, WINNER_TAG, verdict)
        else:
            self.client.delete_tag(run.id, WINNER_TAG)
            del run.tags[WINNER_TAG]

    def mark_latest(self, keys: set[str]) -> None:
        """Tag these runs as latest and the others as earlier, unless a user changed the tag."""
        for key, run in self._runs.items():
            mark, stale = ("latest", "earlier") if key in keys else ("earlier", "latest")
            if run.tags.get(RESULTS_TAG) == stale:
                self._set_tag(run, RESULTS_TAG, mark)
        # The view Trials would list the earlier arms' trials too, under the same names.
        arms, runs = set(map(self.id_of, keys)), self._runs.values()
        folds = {run.id for run in runs if run.tags.get(PARENT_TAG) in arms}
        for run in runs:
            is_latest = run.tags.get(PARENT_TAG) in folds
            level, stale = ("trial", "earlier") if is_latest else ("earlier", "trial")
            if run.tags.get("level") == stale:
                self._set_tag(run, "level", level)

    def abandon(self, key: str) -> None:
        if (run := self._runs.get(key)) and CONTENT_TAG not in run.tags:
            self.client.update_run(run.id, "KILLED")

    def _set_tag(self, run: _Run, name: str, value: str) -> None:
        self.client.set_tag(run.id, name, value)
        run.tags[name] = value


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
