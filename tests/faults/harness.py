"""A study to disturb, as a real process, and what it must end with."""

import re
import subprocess
import uuid
from contextlib import suppress

import psutil

from tests.studies import RAYTRAITS, mlflow_runs, run_counts, wait_for

# Long enough to be hit in every phase: a stage of some seconds, and fits of under one.
SETTINGS = {
    "regimes": {"baseline": [], "transfer": ["tags"]},
    "pretraining": {"epochs": 300, "batch_size": 10, "patience": None, "workers": 2},
    "training": {"epochs": 25, "batch_size": 10, "learning_rate": 0.003},
    "folds": 3,
    "trials": 3,
}
TRIALS, REFITS = 2 * 3 * 3, 2 * 3


class Run:
    def __init__(self, study, workspace, *arguments, prefix=(), **options):
        self._log = study.parent / f"{uuid.uuid4().hex}.log"
        command = [*prefix, *RAYTRAITS, "tune", study, "--out", workspace, *arguments]
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return self._log.read_text()

    def until(self, condition):
        def met():
            assert self.process.poll() is None, f"the study ended too soon:\n{self.output}"
            return condition()

        return wait_for(met)

    def kill(self):
        """SIGKILL for the driver alone. Ray's processes must follow by themselves."""
        family, agents = (
            self.process.children(recursive=True),
            descendants(self.process, "[aA]gent$|agent/main|/agent.py"),
        )
        self.process.kill()
        self.process.wait()
        for agent in filter(alive, agents):  # idle, but they try for a minute to report the death
            with suppress(psutil.NoSuchProcess):
                agent.kill()
        wait_for(lambda: not any(map(alive, family)), seconds=60)

    def finish(self, status=0):
        assert self.process.wait(600) == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def descendants(parent, title):
    """The processes below `parent` that Ray has given this title."""
    found = []
    for process in parent.children(recursive=True):
        with suppress(psutil.Error):
            if re.search(title, " ".join(process.cmdline()[:3]).strip()):
                found.append(process)
    return found


def assert_as_if_undisturbed(workspace, reference, name="small"):
    for table in ("predictions.csv", "trials.csv"):
        assert (workspace / name / table).read_bytes() == (reference / "small" / table).read_bytes()
    client, runs = mlflow_runs(workspace, name)
    assert run_counts(runs) == {"selected": 1, "arm": 2, "fold": REFITS, "trial": TRIALS}
    assert {run.info.status for run in runs} == {"FINISHED"}
    for run in runs:
        steps = [
            point.step for point in client.get_metric_history(run.info.run_id, "training_loss")
        ]
        assert len(steps) == len(set(steps))
