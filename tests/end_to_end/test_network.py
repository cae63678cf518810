"""Traces a whole local study on a host of its own, whose outward route leads nowhere."""

import os
import re
import shutil
import subprocess

import pytest

from tests.studies import RAYTRAITS, write_study

HOST = """
hostname localhost && ip link set lo up
ip link add out type veth peer name nowhere && ip link set nowhere up && ip link set out up
ip address add 192.0.2.7/24 dev out && ip route add default via 192.0.2.1
"$@"; exit $?
"""
UNSHARE = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def can_trace():
    tools = all(map(shutil.which, ("unshare", "ip", "strace")))
    return tools and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


@pytest.mark.skipif(not can_trace(), reason="needs root, unshare, ip and strace")
def test_a_local_study_stays_on_loopback_and_out_of_home(tmp_path):
    study = write_study(
        tmp_path, trials=1, regimes={"transfer": ["tags"]}, pretraining={"epochs": 1, "workers": 2}
    )
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    # What an earlier `ray start` leaves behind. A local study has no business with that cluster.
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "ray_current_cluster").write_text("127.0.0.10:6379")
    # Without the variables of CI and pytest, by which MLflow turns its telemetry off itself.
    plain = {
        name: os.environ[name] for name in ("PATH", "RAYTRAITS_LANDMARKS") if name in os.environ
    }
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-yy",
        "-e",
        "trace=connect,listen",
        "-e",
        "signal=none",
        "-o",
        trace,
    ]
    command = [
        *UNSHARE,
        "bash",
        "-ec",
        HOST,
        "host",
        *strace,
        *RAYTRAITS,
        "tune",
        study,
        "--cpus",
        "2",
    ]
    run = subprocess.run(
        command,
        env=plain | {"HOME": home, "RAY_TMPDIR": tmp_path},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, run.stderr

    calls = trace.read_text()
    listening = set(re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?(.*?)\]?:\d+\]>", calls))
    contacted = set(re.findall(r'connect\(.*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert listening and listening <= LOOPBACK
    assert contacted and contacted <= LOOPBACK
    assert {path.name for path in home.glob("*/*")} == {"matplotlib"}  # its list of fonts
    assert all(path.is_dir() for path in home.iterdir())
