"""The commands of docs/clusters.md, with cluster-lab.yaml as shipped, on two hosts."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import grpc
import pandas as pd
import psutil
import pytest

from tests.cluster.hosts import Hosts
from tests.studies import mlflow_experiment, read, run_cli, wait_for, with_photos_of

ROOT = Path(__file__).parents[2]
DEMO = ["--set", "pretraining.workers=2", "--set", "pretraining.epochs=5", "--set", "trials=2"]


@pytest.fixture
def hosts(isolated, tmp_path):
    hosts = Hosts(tmp_path, 2)
    yield hosts
    hosts.close()


def test_the_demo_runs_across_two_hosts_as_on_one(hosts, tmp_path):
    head, worker = hosts.addresses
    text = (ROOT / "cluster-lab.yaml").read_text()
    values = {
        "HEAD_ADDRESS": head,
        "WORKER_ADDRESS": worker,
        "ACCOUNT": "root",
        "KEY_FILE": hosts.key,
    }
    for blank, value in values.items():
        text = text.replace(blank, str(value))
    file, laptop = tmp_path / "cluster-lab.yaml", tmp_path / "laptop"
    file.write_text(text)
    laptop.mkdir()

    def start(command, *arguments):
        return psutil.Popen(
            [Path(sys.executable).with_name("ray"), command, file, *arguments],
            cwd=ROOT,
            env=os.environ | {"HOME": str(laptop), "TMPDIR": str(laptop), "RAY_ADDRESS": ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def ray(*arguments):
        process = start(*arguments)
        output, _ = process.communicate(timeout=600)
        assert process.returncode == 0, output

    ray("up", "--yes")
    (sent := tmp_path / "my-data").mkdir()
    shutil.copy(ROOT / "search_spaces" / "demo.yaml", sent)
    ray("rsync-up", f"{sent}/", "~/data/")
    log, status = hosts.home(0) / "log", hosts.home(0) / "status"
    ray(
        "exec",
        "--tmux",
        f"raytraits tune data/demo.yaml {' '.join(DEMO)} >log 2>&1; echo $? >status",
    )
    wait_for(lambda: status.exists() and status.read_text(), seconds=900)
    assert status.read_text().strip() == "0", log.read_text()
    assert (
        f"cluster of 2 nodes:\n  {head}: 1 core and no GPU\n  {worker}: 1 core" in log.read_text()
    )

    assert not (hosts.home(1) / "runs").exists()
    assert (hosts.home(1) / ".ray" / "auth_token").read_text() == (
        laptop / ".ray" / "auth_token"
    ).read_text()
    assert_refuses_strangers(head)

    tunnel = start("exec", "-p", "5000", "raytraits ui")
    assert wait_for(lambda: mlflow_experiment(5000, "demo"))["name"] == "demo"
    assert_closed(head, 5000)
    for process in [*tunnel.children(recursive=True), tunnel]:
        process.kill()
    tunnel.wait()

    fetched = tmp_path / "fetched"
    ray("rsync-down", "~/runs/", f"{fetched}/")
    ray("down", "--yes")
    provenance = json.loads((fetched / "demo" / "provenance.json").read_text())
    both = [f"{head} cpu", f"{worker} cpu"]
    assert sorted(provenance["fits_by_place"]) == both
    stages = [stage for chain in provenance["pretraining"]["cnn"].values() for stage in chain]
    assert [sorted(stage["places"]) for stage in stages] == [both] * 5

    alone = with_photos_of(fetched, tmp_path / "alone")
    run = run_cli("tune", "--cpus", 2, "--out", alone, *DEMO)
    assert run.returncode == 0, run.stderr
    for table in ("predictions", "trials"):
        pd.testing.assert_frame_equal(
            read(fetched, table, "demo"), read(alone, table, "demo"), atol=1e-5
        )
    wait_for(lambda: not any("raylet" in line for host in (0, 1) for line in hosts.commands(host)))


def assert_refuses_strangers(head):
    """From the laptop, the dashboard is closed and Ray's own port wants the token."""
    assert_closed(head, 8265)
    with grpc.insecure_channel(f"{head}:6379") as channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/ray.rpc.NodeInfoGcsService/GetClusterId")(b"", timeout=10)
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def assert_closed(host, port):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((host, port), timeout=5)
