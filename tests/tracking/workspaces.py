"""Workspaces with MLflow records, made without training."""

import socket
import tarfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from raytraits.progress import Progress
from raytraits.results.summary import analyse
from raytraits.tracking.tracker import Tracker
from raytraits.workspace import Workspace
from tests.studies import RAYTRAITS, mlflow_experiment, wait_for

OLD = "every-model"


class Listener(Progress):
    def say(self, text):
        """The tracker speaks only when it has failed."""
        self.said = text


def old_workspace(folder, release="0.1"):
    """As that release wrote it."""
    with tarfile.open(Path(__file__).parents[1] / f"formats/release-{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "runs"


def record(stored, workspace, name="small"):
    """What `raytraits report` does after the write-up."""
    with Tracker(name, stored.study, Workspace.at(workspace), progress := Listener()) as tracker:
        tracker.replay(stored)
        tracker.finish(analyse(stored))
    assert not hasattr(progress, "said"), progress.said


def with_results(stored, change):
    history = {
        arm: replace(past, results={fold: change(v) for fold, v in past.results.items()})
        for arm, past in stored.history.items()
    }
    return replace(stored, history=history)


def with_trials(stored, change):
    return with_results(stored, lambda v: replace(v, trials=list(map(change, v.trials))))


@contextmanager
def serving(workspace, study):
    """Yield `raytraits ui` and its port, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["env", "--default-signal=HUP", *RAYTRAITS, "ui", "--out", workspace]
    with psutil.Popen([*command, "--port", str(port)]) as ui:
        try:
            wait_for(lambda: mlflow_experiment(port, study) or ui.poll() is not None)
            assert ui.poll() is None
            yield ui, port
        finally:
            with suppress(psutil.NoSuchProcess):
                ui.kill()
