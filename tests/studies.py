"""Small studies on drawn faces, written to disk as a user's would be."""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import yaml

from raytraits.data.drawn.dataset import draw_dataset
from raytraits.study.dataset import Drawn
from raytraits.study.schema import Study

TRAITS = ["attractiveness", "dominance", "trustworthiness"]
SHIPPED = sorted(path.stem for path in Path(__file__).parents[1].glob("search_spaces/*.yaml"))
TASKS = ["regression", "classification"]
REGIMES = {"baseline": [], "transfer": ["tags"], "serial": ["tags", "rated"]}
PLAIN_CNN = {"third_channels": 0, "kernel_size": 5, "normalise": False, "mirror": False}
SMALL_CNN = {
    "image_size": 16,
    "first_channels": 4,
    "second_channels": 8,
    "hidden_units": 16,
} | PLAIN_CNN
ODD_TRAIT = "=<b>trust</b> $1_|<script>"
# A test run in the background would hand down its deafness to Ctrl-C.
RAYTRAITS = ["env", "--default-signal=INT", sys.executable, "-m", "raytraits"]


def write_study(folder, people=30, **changes):
    """Three photos of each person, and two small sources."""
    draw_dataset(folder / "photos", "main", Drawn(people=people, photos_each=3), (1, 7))
    study = {
        "target": "main",
        "datasets": {
            "main": {
                "images": "photos",
                "ratings": "photos/ratings.csv",
                "image_column": "image",
                "person_column": "person",
                "scale": [1, 7],
                "traits": TRAITS,
            },
            "tags": {
                "drawn": {"people": 20},
                "attributes": {"smiling": {"column": "smile", "above": 0}},
            },
            "rated": {"drawn": {"people": 20}, "scale": [0, 100], "traits": ["dominance"]},
        },
        "regimes": {"baseline": [], "transfer": ["tags"]},
        "folds": 3,
        "trials": 3,
        "cnn": SMALL_CNN,
        "pretraining": {"epochs": 3},
        "training": {"epochs": 4, "learning_rate": 0.003},
    }
    path = folder / "small.yaml"
    path.write_text(yaml.safe_dump(study | changes, sort_keys=False))
    return path


def stored_results(folder, name="small"):
    return shutil.copytree(Path(__file__).parent / "formats" / "small", folder / name)


def edit_ratings(study, change):
    path = study.parent / "photos" / "ratings.csv"
    change(pd.read_csv(path)).to_csv(path, index=False)


def run_cli(*arguments, **options):
    command = [*RAYTRAITS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def with_photos_of(workspace, new_workspace):
    """A workspace that must train everything again, but need not run dlib again."""
    shutil.copytree(workspace / "cache" / "photos", new_workspace / "cache" / "photos")
    return new_workspace


def read(workspace, table, study="small"):
    return pd.read_csv(workspace / study / f"{table}.csv")


def mlflow_runs(workspace, study="small"):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{workspace / 'mlflow.db'}")
    return client, client.search_runs([client.get_experiment_by_name(study).experiment_id])


def run_counts(runs):
    return Counter(run.data.tags["level"] for run in runs)


def plain_study(**changes):
    """A study object for tests that read no photo."""
    target = {"drawn": {"people": 9}, "scale": [1, 7], "traits": ["red", "green"]}
    return Study.model_validate({"target": "toy", "datasets": {"toy": target}} | changes)


def wait_for(condition, seconds=180):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.1)
    return value


def stored(workspace, kind):
    """When each cache entry of a kind was written."""
    return {path.name: path.stat().st_mtime_ns for path in workspace.glob(f"cache/{kind}/*/[!.]*")}


def mlflow_experiment(port, name):
    """What the server on this port says of the experiment, or None while it is not up."""
    url = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name?experiment_name={name}"
    with suppress(OSError):
        return json.load(urlopen(url, timeout=30))["experiment"]
    return None
