"""Puts a run's model on MLflow's Models page, as a pyfunc in which nothing is pickled."""

import os
import warnings
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, LoggedModelStatus, Metric, Run

from raytraits.files import digest, file_digest
from raytraits.inference.bundle import ENCODERS, copy_for_arm, read_index, read_model
from raytraits.tracking.records import CONTENT_TAG, HEADLINE_METRICS, MODEL, every, files_at
from raytraits.tracking.server import is_server

UPLOAD = "RAYTRAITS_UPLOAD_MODELS"

# A model's input is a path, so no example would work on another machine.
warnings.filterwarnings("ignore", ".*An input example was not provided")


def is_shared(client: MlflowClient, run_id: str) -> bool:
    """Tell whether the run's files go to a server or a bucket, and not to a folder."""
    place = urlsplit(client.get_run(run_id).info.artifact_uri)
    return is_server(client.tracking_uri) or place.scheme not in ("", "file")


def may_share(results: Path, arm: str) -> bool:
    """A model that can give its faces away is shared only on request."""
    if os.environ.get(UPLOAD) == "yes":
        return True
    about, entries = read_index(models := results / "models")
    if about["format_version"] == 1:  # a likeness can be redrawn from its photos' fingerprints
        return False
    return not any(read_model(models, file).shape.mixes_faces for file in entries[arm].files)


def models_of(run: Run) -> list[str]:
    return [one.model_id for one in run.outputs.model_outputs] if run.outputs else []


def pack(results: Path, arm: str, scratch: Path) -> Path:
    """Return a folder in `scratch` that holds the arm's model as a pyfunc."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    from raytraits.inference.predictor import Predictor

    models, packed = scratch / "models", scratch / MODEL
    copy_for_arm(results / "models", arm, models)
    types = {"str": "string", "float64": "double", "bool": "boolean"}
    returned = [ColSpec(types[kind], name) for name, kind in Predictor(models).column_types.items()]
    pyfunc.save_model(
        packed,
        loader_module="raytraits.inference.pyfunc",
        data_path=str(models),
        signature=ModelSignature(Schema([ColSpec("string", "image")]), Schema([*returned])),
        pip_requirements=[f"{n}=={version(n).partition('+')[0]}" for n in ("raytraits", "torch")],
    )
    return packed


def log_model(client: MlflowClient, run_id: str, packed: Path) -> None:
    """Log the model. Doing so again changes nothing."""
    run, models = client.get_run(run_id), packed / "data" / "models"
    own = {p.relative_to(models) for p in models.rglob("*") if p.is_file()}
    files = {p.as_posix(): file_digest(models / p) for p in own if p.parts[0] != ENCODERS}
    tags, experiment = {CONTENT_TAG: digest(files)}, run.info.experiment_id
    # runs:/<id>/model means the run's newest model, which comes first.
    logged = every(client.search_logged_models, [experiment], f"name = '{MODEL}'")
    model = next((model for model in logged if model.source_run_id == run_id), None)
    if model is None or model.tags.get(CONTENT_TAG) != tags[CONTENT_TAG]:
        params = {name: run.data.params[name] for name in ("model", "regime", "task")}
        model = client.create_logged_model(experiment, MODEL, run_id, tags, params)
    if model.status != LoggedModelStatus.READY:
        files_at(client, model.artifact_location).log_artifacts(str(packed))
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    if model.model_id not in models_of(run):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])


def score_models(client: MlflowClient, run_id: str) -> None:
    """Give the run's models its headline score."""
    run = client.get_run(run_id)
    names = [name for name in HEADLINE_METRICS if name in run.data.metrics]
    latest = [max(client.get_metric_history(run_id, n), key=lambda m: m.timestamp) for n in names]
    for model in models_of(run):
        client.log_batch(
            run_id, [Metric(m.key, m.value, m.timestamp, m.step, model) for m in latest]
        )
