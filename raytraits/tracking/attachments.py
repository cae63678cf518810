"""Attaches the report, its figures and the digests of the data sets to a run."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag

from raytraits.files import digest, file_digest
from raytraits.results.stored import Stored
from raytraits.tracking.records import FILES_TAG, files_at

# None of these shows a face.
FILES = ("report.html", "model-card.md", "scores.csv", "comparisons.csv", "provenance.json")
IF_ANY = ("raters.csv", "explanations.csv")  # these name no rater and no photo


def files(folder: Path) -> list[Path]:
    present = [folder / name for name in IF_ANY if (folder / name).exists()]
    return [*map(folder.joinpath, FILES), *present, *sorted(folder.glob("figures/*.png"))]


def attach_files(client: MlflowClient, run_id: str, folder: Path) -> None:
    """Attach the files. An attachment that may have been edited is first copied to earlier/."""
    run = client.get_run(run_id)
    attached = files_at(client, run.info.artifact_uri)
    logged = json.loads(run.data.tags.get(FILES_TAG, "{}"))
    present = {file.path for place in (None, "figures") for file in attached.list_artifacts(place)}
    with TemporaryDirectory() as scratch:
        for path in files(folder):
            name, new = path.relative_to(folder).as_posix(), file_digest(path)[:8]
            if name in present:
                there = Path(attached.download_artifacts(name, scratch))
                if (old := file_digest(there)[:8]) not in (new, logged.get(name)):
                    attached.log_artifact(str(there), f"earlier/{old}")
            attached.log_artifact(str(path), name.rpartition("/")[0] or None)
            logged[name] = new
    client.set_tag(run_id, FILES_TAG, json.dumps(logged))


def log_datasets(client: MlflowClient, run_id: str, stored: Stored, names: list[str]) -> None:
    for name in names:
        about = json.dumps(stored.provenance["datasets"][name])
        use = "target" if name == stored.study.target else "pretraining"
        dataset = Dataset(name, digest(about)[:16], "raytraits", about)
        client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", use)])])
