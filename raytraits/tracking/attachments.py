"""Attaches the report, its figures and the digests of the data sets to a run."""

import json
from hashlib import sha256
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


def files(stored: Stored) -> dict[str, bytes]:
    folder = stored.folder
    present = [folder / name for name in IF_ANY if (folder / name).exists()]
    paths = [*map(folder.joinpath, FILES), *present, *sorted(folder.glob("figures/*.png"))]
    contents = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    # The file itself may quote the user's table. What was read from it does not.
    return contents | {"provenance.json": f"{json.dumps(stored.provenance, indent=2)}\n".encode()}


def digests(contents: dict[str, bytes]) -> dict[str, str]:
    return {name: sha256(content).hexdigest()[:8] for name, content in contents.items()}


def attach_files(client: MlflowClient, run_id: str, stored: Stored) -> None:
    """Replace our attachments. One that may have been edited stays, or is copied to earlier/."""
    run, contents = client.get_run(run_id), files(stored)
    attached = files_at(client, run.info.artifact_uri)
    logged, new = json.loads(run.data.tags.get(FILES_TAG, "{}")), digests(contents)
    present = {file.path for place in (None, "figures") for file in attached.list_artifacts(place)}
    with TemporaryDirectory() as scratch:
        for name in present & {*logged, *new}:
            there = Path(attached.download_artifacts(name, scratch))
            old = file_digest(there)[:8]
            if name not in new:
                if old == logged[name]:
                    attached.delete_artifacts(name)
            elif old not in (new[name], logged.get(name), file_digest(stored.folder / name)[:8]):
                attached.log_artifact(str(there), f"earlier/{old}")
        for name, content in contents.items():
            (path := Path(scratch, Path(name).name)).write_bytes(content)
            attached.log_artifact(str(path), name.rpartition("/")[0] or None)
    client.set_tag(run_id, FILES_TAG, json.dumps(new))


def log_datasets(client: MlflowClient, run_id: str, stored: Stored, names: list[str]) -> None:
    for name in names:
        about = json.dumps(stored.provenance["datasets"][name])
        use = "target" if name == stored.study.target else "pretraining"
        dataset = Dataset(name, digest(about)[:16], "raytraits", about)
        client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", use)])])
