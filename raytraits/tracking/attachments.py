"""What goes into MLflow beside the numbers: the write-up, data digests and a model that loads."""

import json
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from raytraits.inference.bundle import copy_for_arm
from raytraits.results.stored import Stored
from raytraits.tracking.run_store import RunStore, save_pyfunc

# None of these shows a face.
FILES = ("report.html", "model-card.md", "scores.csv", "comparisons.csv", "provenance.json")
FIGURES = "figures/*.png"


def files(folder: Path) -> list[Path]:
    return [*map(folder.joinpath, FILES), *sorted(folder.glob(FIGURES))]


def attach(store: RunStore, key: str, stored: Stored, datasets: list[str]) -> None:
    for path in files(stored.folder):
        store.attach(key, path, None if path.parent == stored.folder else path.parent.name)
    for name in datasets:
        about = stored.provenance["datasets"][name]
        use = "target" if name == stored.study.target else "pretraining"
        store.note_dataset(key, name, use, json.dumps(about))


def attach_model(store: RunStore, key: str, results: Path, arm: str) -> None:
    """As a pyfunc, in which nothing is pickled."""
    from raytraits.inference.predictor import Predictor  # brings PyTorch, which a rerun can spare

    with TemporaryDirectory() as scratch:
        models, packed = Path(scratch, "models"), Path(scratch, "model")
        copy_for_arm(results / "models", arm, models)
        requirements = [
            f"{name}=={version(name).partition('+')[0]}" for name in ("raytraits", "torch")
        ]
        save_pyfunc(packed, models, Predictor(models).column_types, requirements)
        store.attach(key, packed, None)
