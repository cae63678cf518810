import os
from pathlib import Path
from urllib.request import urlopen

import boto3
import pytest
from hypothesis import settings

from raytraits.data.faces.landmark_model import find_landmark_model

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["RAY_ADDRESS"] = "local"  # never a cluster that the developer has running


@pytest.fixture(scope="session", autouse=True)
def machine_folder(tmp_path_factory):
    os.environ["RAYTRAITS_HOME"] = str(tmp_path_factory.mktemp("machine"))


@pytest.fixture(scope="session")
def real_data():
    if "RAYTRAITS_DATA" not in os.environ:
        pytest.skip("RAYTRAITS_DATA does not name the folder of real data sets")
    return Path(os.environ["RAYTRAITS_DATA"])


@pytest.fixture(scope="session")
def landmark_model():
    return find_landmark_model(print)


@pytest.fixture(scope="session")
def isolated():
    if "RAYTRAITS_ISOLATED" not in os.environ:
        pytest.fail(
            "this test starts Ray with its own defaults or mounts disks: use tests/isolated"
        )


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Points boto3, here and in child processes, at moto's server on loopback."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-west-2",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "no-config"),
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield boto3.Session()
    urlopen(f"{url}/moto-api/reset", data=b"")
    server.stop()
