import os
from pathlib import Path

import pytest
from hypothesis import settings

from raytraits.data.landmark_model import find_landmark_model

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("RAY_ADDRESS", None)


@pytest.fixture(scope="session")
def real_data():
    if "RAYTRAITS_DATA" not in os.environ:
        pytest.skip("RAYTRAITS_DATA does not name the folder of real data sets")
    return Path(os.environ["RAYTRAITS_DATA"])


@pytest.fixture(scope="session")
def landmark_model():
    return find_landmark_model(print)
