"""`raytraits ui` as a process."""

import signal
import socket
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest
from mlflow import MlflowClient

from raytraits.inference.bundle import read_index, write_index
from raytraits.reporting.write_up import write_up
from raytraits.results.stored import load_stored
from raytraits.results.summary import analyse
from raytraits.tracking.logged_models import is_shared
from raytraits.tracking.tracker import Tracker
from raytraits.workspace import Workspace
from tests.studies import mlflow_experiment, wait_for
from tests.tracking.workspaces import OLD, Listener, old_workspace, serving


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    elsewhere = "file:///elsewhere/mlflow-artifacts"
    MlflowClient(f"sqlite:///{folder}/mlflow.db").create_experiment("mine", elsewhere)
    return folder


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def stop(ui, port, how):
    family = ui.children(recursive=True)
    ui.send_signal(how)
    status = ui.wait(30)
    wait_for(lambda: all(map(has_ended, family)), 30)
    socket.create_server(("127.0.0.1", port)).close()
    return status


def test_it_serves_this_machine_only_until_ctrl_c(workspace):
    with serving(workspace, "mine") as (ui, port):
        experiment = mlflow_experiment(port, "mine")
        assert experiment["artifact_location"].startswith(workspace.as_uri())
        assert not experiment.get("tags")  # it is no study of raytraits
        family = ui.children(recursive=True)
        listening = {c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"}
        assert listening == {("127.0.0.1", port)}
        assert urlopen(f"http://127.0.0.1:{port}/").status == 200
        for path in ("", "raytraits/opening-state", "api/2.0/mlflow/experiments/search"):
            with pytest.raises(HTTPError, match="403"):
                urlopen(Request(f"http://127.0.0.1:{port}/{path}", headers={"Host": "a.example"}))
        assert stop(ui, port, signal.SIGINT) == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=str)
def test_killing_it_leaves_no_server_and_frees_the_port(workspace, how):
    with serving(workspace, "mine") as (ui, port):
        assert stop(ui, port, how) == -how


def test_a_server_gets_a_model_with_faces_only_on_request(workspace, tmp_path, monkeypatch):
    stored = load_stored(old_workspace(tmp_path) / OLD)
    models = stored.folder / "models"
    about, entries = read_index(models)
    for task in ("regression", "classification"):
        kind = "kernel" if task == "regression" else "cnn"
        entries[f"selected-{task}"] = entries[f"{kind}-{task}-baseline"]
    write_index(models, about | {"format_version": 1}, entries)

    def uploaded():
        with Tracker(OLD, stored.study, Workspace.at(tmp_path), heard := Listener()) as tracker:
            for arm, past in stored.history.items():
                tracker.start_arm(arm, past.key)
            tracker.finish(results)
        experiment = client.get_experiment_by_name(OLD).experiment_id
        tasks = sorted(model.params["task"] for model in client.search_logged_models([experiment]))
        return tasks, getattr(heard, "said", "")

    write_up(results := analyse(stored))
    with serving(workspace, "mine") as (_, port):
        client = MlflowClient(address := f"http://127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        tasks, said = uploaded()
        assert tasks == [] and "RAYTRAITS_UPLOAD_MODELS=yes" in said, said
        write_index(models, about | {"format_version": 2, "scales": stored.scales.dump()}, entries)
        tasks, said = uploaded()
        assert tasks == ["classification"] and "RAYTRAITS_UPLOAD_MODELS=yes" in said, said
        monkeypatch.setenv("RAYTRAITS_UPLOAD_MODELS", "yes")
        assert uploaded() == (["classification", "regression"], "")
        monkeypatch.delenv("RAYTRAITS_UPLOAD_MODELS")
        assert uploaded() == (["classification", "regression"], "")  # it is not called withheld
        write_index(models, about | {"format_version": 1}, entries)
        (stored.folder / "report.html").write_text("rewritten")
        assert uploaded() == (["classification", "regression"], "")  # nor is another one sent


def test_a_database_whose_files_go_to_a_bucket_counts_as_shared(workspace):
    client = MlflowClient(f"sqlite:///{workspace}/mlflow.db")
    for place, shared in {"s3://lab/files": True, "file:///files": False, "/files": False}.items():
        run = client.create_run(client.create_experiment(place, place))
        assert is_shared(client, run.info.run_id) is shared
