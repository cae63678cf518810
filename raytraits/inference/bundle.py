"""The models folder of a study's results, which holds all that is needed to rate a photo."""

import json
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.numpy import save

from raytraits.errors import RaytraitsError
from raytraits.models.fit import Arrays, Model
from raytraits.models.readings import Encoder
from raytraits.models.registry import dump_shape, load_shape
from raytraits.results.format import FORMAT_VERSION, plain_errors, require_known_format

INDEX, TRAINING_SET = "index.json", "training-set.safetensors"
ENCODERS = "encoders"  # the folder for copies of encoders, on a machine that cannot download them


@dataclass(frozen=True)
class Entry:
    """The index's entry for one arm, or for the `selected` of one task."""

    model: str
    task: str
    regime: str
    files: dict[str, float]  # the models of all folds, each with its share of a prediction
    datasets: list[str]  # every data set that it was pretrained or trained on
    margins: dict[str, float | None]  # by trait: half the width of a rating's interval
    unlearnt: list[str]  # the traits that it predicted no better than the floor


def write_index(folder: Path, about: dict[str, Any], entries: dict[str, Entry]) -> None:
    arms = {name: asdict(entry) for name, entry in entries.items()}
    index = {"format_version": FORMAT_VERSION, **about, "arms": arms}
    (folder / INDEX).write_text(json.dumps(index, indent=2) + "\n")


def read_index(folder: Path) -> tuple[dict[str, Any], dict[str, Entry]]:
    if not (folder / INDEX).is_file():
        raise RaytraitsError(f"{folder.parent} holds no models. Name results such as runs/demo.")
    with plain_errors(folder / INDEX):
        about = json.loads((folder / INDEX).read_bytes())
        require_known_format(about, folder)
        return about, {name: Entry(**entry) for name, entry in about.pop("arms").items()}


def write_arrays(path: Path, arrays: Arrays, about: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # There is one key, because safetensors would write several in an order that varies.
    metadata = {"raytraits": json.dumps({"format_version": FORMAT_VERSION, **about})}
    path.write_bytes(save(arrays, metadata=metadata))


def read_arrays(path: Path) -> tuple[Arrays, dict[str, Any]]:
    with plain_errors(path), safe_open(path, "numpy") as file:
        about = json.loads(file.metadata()["raytraits"])
        require_known_format(about, path)
        return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118


def write_model(path: Path, model: Model, thresholds: list[float], notice: str) -> None:
    about = {"notice": notice, "shape": dump_shape(model.shape), "task": model.task}
    classes = thresholds if model.task == "classification" else None
    write_arrays(path, model.weights, about | {"traits": model.outputs, "thresholds": classes})


def read_model(folder: Path, file: str) -> Model:
    def find(encoder: Encoder) -> Encoder:
        copy = (folder / ENCODERS / Path(encoder.name).name).resolve()
        return replace(encoder, name=str(copy), revision=None) if copy.is_dir() else encoder

    weights, about = read_arrays(folder / file)
    with plain_errors(folder / file):
        shape = load_shape(about["shape"], find)
        return Model(shape, about["task"], tuple(about["traits"]), weights)


def copy_for_arm(folder: Path, arm: str, copy: Path) -> None:
    about, entries = read_index(folder)
    for file in [TRAINING_SET, *entries[arm].files]:
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / file, copy / file)
    write_index(copy, about, {arm: entries[arm]})
