"""Clusters of real Ray nodes on this machine: lost workers, new nodes and logical GPUs."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import transformers
import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)

from tests.faults.harness import Run, assert_as_if_undisturbed, descendants
from tests.models.test_encoders import PICTURES, TINY, saved
from tests.studies import read, stored, wait_for, with_photos_of, write_study


class Nodes:
    """Each node has a loopback address of its own, by which the records tell them apart."""

    address = "127.0.0.10:6379"

    def __init__(self, home):
        self.home, self._nodes = home, []
        home.mkdir()
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)  # short, for Ray's sockets
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks which cloud it is on
        self.environment = os.environ | {
            "RAY_ADDRESS": "",
            "HOME": str(home),
            "RAY_TMPDIR": self._scratch.name,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "0" * 64,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "RAY_worker_niceness": "0",
        }

    def add(self, cpus, *options):
        number = len(self._nodes)
        role = (
            ["--head", "--port=6379", "--include-dashboard=false"]
            if number == 0
            else [f"--address={self.address}"]
        )
        command = [Path(sys.executable).with_name("ray"), "start", "--block", *role]
        command += [
            f"--num-cpus={cpus}",
            f"--node-ip-address=127.0.0.{10 + number}",
        ]
        command += ["--object-store-memory=200000000", "--min-worker-port=0", "--max-worker-port=0"]
        command += options
        log = self.home / f"node{number}.log"
        with log.open("w") as file:
            unbuffered = self.environment | {"PYTHONUNBUFFERED": "1"}
            node = psutil.Popen(command, env=unbuffered, stdout=file, stderr=subprocess.STDOUT)
        self._nodes.append(node)
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def run(self, study, workspace, *arguments):
        return Run(study, workspace, "--address", self.address, *arguments, env=self.environment)

    def remove(self, node):
        if node.poll() is None:
            for process in [*node.children(recursive=True), node]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            node.wait()

    def close(self):
        for node in self._nodes:
            self.remove(node)


@pytest.fixture
def nodes(isolated, tmp_path):
    nodes = Nodes(tmp_path / "home")
    yield nodes
    nodes.close()


def provenance(workspace):
    return json.loads((workspace / "small" / "provenance.json").read_text())


def test_killed_workers_a_lost_node_and_a_new_one_change_nothing(nodes, study, reference, tmp_path):
    workspace = with_photos_of(reference, tmp_path / "runs")
    nodes.add(cpus=0)
    first = nodes.add(cpus=2)
    run = nodes.run(study, workspace)

    run.until(lambda: stored(workspace, "checkpoints"))
    descendants(first, "RayTrainWorker")[-1].kill()
    run.until(lambda: len(stored(workspace, "fits")) > 2)
    run.until(lambda: descendants(first, "FitActor|Trainable"))[0].kill()
    run.until(lambda: len(stored(workspace, "fits")) > 10)
    nodes.remove(first)
    run.until(lambda: "Waiting for nodes" in run.output)
    nodes.add(cpus=2)

    run.finish()
    assert_as_if_undisturbed(workspace, reference)
    assert list(provenance(workspace)["fits_by_place"]) == ["127.0.0.11 cpu", "127.0.0.12 cpu"]


@pytest.fixture
def autoscaled(nodes, monkeypatch):
    """A CPU head, and Ray's real autoscaler, which may start one node with two logical GPUs."""
    kinds = {
        "ray.head.default": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
        "gpu": {"resources": {"CPU": 4, "GPU": 2}, "node_config": {}, "max_workers": 1},
    }
    provider = {
        # By its class, since Ray's wheel lacks the defaults of the type fake_multinode.
        "type": "external",
        "module": f"{FakeMultiNodeProvider.__module__}.FakeMultiNodeProvider",
        "head_node_id": FAKE_HEAD_NODE_ID,
        "launch_multiple": True,
    }
    provider |= {"disable_node_updaters": True, "disable_launch_config_check": True}
    config = {"cluster_name": "test", "max_workers": 1, "provider": provider, "auth": {}}
    config |= {"available_node_types": kinds, "head_node_type": "ray.head.default"}
    config |= {"head_start_ray_commands": [], "worker_start_ray_commands": [], "file_mounts": {}}
    config |= {
        f"{kind}_commands": [] for kind in ("setup", "head_setup", "worker_setup", "initialization")
    }
    config |= {"cluster_synced_files": [], "idle_timeout_minutes": 5, "upscaling_speed": 1}
    (file := nodes.home / "autoscaler.yaml").write_text(json.dumps(config))

    nodes.environment |= {"RAYTRAITS_LOGICAL_GPUS": "1", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    for name, value in nodes.environment.items():
        monkeypatch.setenv(name, value)
    nodes.environment |= {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1"}
    nodes.environment |= dict.fromkeys(
        ["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], FAKE_HEAD_NODE_ID
    )
    nodes.add(1, "--node-ip-address=127.0.0.1", f"--autoscaling-config={file}")


def test_gpus_are_found_waited_for_and_shared_out(autoscaled, tmp_path):
    regimes, long = {"transfer": ["tags"], "serial": ["rated"]}, {"epochs": 500, "patience": None}
    study = write_study(tmp_path, regimes=regimes, folds=2, trials=2, pretraining=long)
    workspace = tmp_path / "runs"
    refused = Run(study, tmp_path / "other", "--set", "workers_per_fit=3")
    assert "needs 3 GPUs, but there can be at most 5 cores and 2 GPUs" in refused.finish(status=2)

    run, everything = Run(study, workspace), psutil.Process(1)
    run.until(lambda: len(descendants(everything, "RayTrainWorker")) == 2)
    run.until(lambda: len(descendants(everything, "FitActor|Trainable")) > 2)
    output = run.finish()
    assert "The autoscaler can grow it to 5 cores and 2 GPUs" in output
    assert "Waiting for nodes: the next fit needs 1 GPU," in output
    record = provenance(workspace)
    stages = {
        place for chain in record["pretraining"]["cnn"].values() for place in chain[0]["places"]
    }
    assert stages == {"127.0.0.1 cpu (GPU 0)", "127.0.0.1 cpu (GPU 1)"}
    assert set(record["fits_by_place"]) <= stages


def test_fits_in_closed_form_rent_no_gpu_and_embedding_says_that_it_waits(autoscaled, tmp_path):
    study = write_study(tmp_path, regimes={"baseline": []}, trials=4)
    plain = yaml.safe_load(study.read_text())
    plain = {key: plain[key] for key in plain.keys() - {"cnn", "training", "pretraining"}}

    def run(**models):
        study.write_text(yaml.safe_dump(plain | {"models": models}))
        return Run(study, tmp_path / "runs").finish()

    run(landmarks={})
    record = provenance(tmp_path / "runs")
    assert (record["device"], record["fits_by_place"]) == ("cpu", {"driver cpu": 15})
    assert len(descendants(psutil.Process(1), "raylet/raylet ")) == 1

    small = transformers.ViTModel(transformers.ViTConfig(**TINY, **PICTURES))
    output = run(encoder={"encoder": saved(small, tmp_path / "vit").name})
    assert "Waiting for nodes: embedding needs 1 GPU," in output
    assert list(provenance(tmp_path / "runs")["fits_by_place"]) == ["driver cpu"]


def test_fits_on_train_groups_that_need_every_core_do_not_deadlock(reference, tmp_path):
    plain = {"regimes": {"baseline": []}, "models": {"cnn": {}, "landmarks": {}}}
    study = write_study(tmp_path, folds=2, trials=0, workers_per_fit=2, **plain)
    workspace = with_photos_of(reference, tmp_path / "runs")
    Run(study, workspace, "--cpus", 2).finish()
    places = provenance(workspace)["fits_by_place"]
    assert places == {"127.0.0.1 cpu + 127.0.0.1 cpu": 2, "driver cpu": 2}
    assert read(workspace, "predictions").query("regime == 'baseline'").prediction.count() == 540
