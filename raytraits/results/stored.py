"""Reads what a study stored. All scores, figures and MLflow runs can be made again from this."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from raytraits.data.units import Scales
from raytraits.errors import RaytraitsError
from raytraits.files import digest
from raytraits.results.checksums import require_unchanged
from raytraits.results.csv_files import read_csv
from raytraits.results.format import plain_errors, require_known_format
from raytraits.results.history import History, load_history
from raytraits.results.migration import migrated
from raytraits.statistics.panels import Panels
from raytraits.statistics.scores import ARM
from raytraits.study.reading import load_study
from raytraits.study.schema import Study

FACE_TEXTS = r"dataset|image|person|status|reason|pose|note|subgroup:.*"
FIT_TEXTS = (
    r"model|task|regime|image|person|trait|measure|group|status|optimizer|schedule|reason|note"
)
FACE_COLUMNS = ["dataset", "image", "person", "status", "reason"]
PREDICTION_COLUMNS = [
    *(*ARM, "repeat", "fold", "image", "person", "trait"),
    *("rating", "prediction", "threshold", "group", "note"),
]
# The tables that a study has only if they have rows, with the columns that they need.
OPTIONAL = {
    "weights": ARM,
    "raters": ["trait", "group", "measure", "value", "low", "high"],
    "rater_group_means": ["trait", "group", "image", "rating"],
    "learning_curve": [*ARM, "trait", "people", "r2"],
}


@dataclass(frozen=True, eq=False)
class Stored:
    folder: Path
    study: Study
    provenance: dict[str, Any]
    history: History
    faces: pd.DataFrame
    predictions: pd.DataFrame
    trials: pd.DataFrame
    weights: pd.DataFrame  # empty without a model on landmarks
    raters: pd.DataFrame
    rater_group_means: pd.DataFrame
    learning_curve: pd.DataFrame

    @property
    def target_faces(self) -> pd.DataFrame:
        """The target's photos that were kept, indexed by image."""
        return kept_faces(self.faces, self.study.target)

    @property
    def scales(self) -> Scales:
        """The units of the target's ratings, predictions and errors."""
        return Scales.load(self.provenance["scales"])

    @cached_property
    def panels(self) -> Panels:
        return Panels.of(self.target_faces, self.raters)

    def are_its_photos(self, dataset: str, checksum_of: Callable[[str], str | None]) -> bool:
        """Tell whether each photo that was kept has the content that it had in the study."""
        images = kept_faces(self.faces, dataset).index
        then = self.provenance["datasets"][dataset]["photos_sha256"]
        return bool(then == photos_digest(images, map(checksum_of, images)))


def photos_digest(images: Iterable[str], checksums: Iterable[str | None]) -> str:
    return digest(list(images), list(checksums))


def kept_faces(faces: pd.DataFrame, dataset: str) -> pd.DataFrame:
    return faces[(faces.dataset == dataset) & (faces.status == "kept")].set_index("image")


def load_stored(results: str | Path) -> Stored:
    folder = Path(results).expanduser().resolve()
    if not (folder / "provenance.json").is_file():
        raise RaytraitsError(f"{folder} is not a results folder, such as runs/demo.")
    with plain_errors(folder / "provenance.json") as path:
        provenance = json.loads(path.read_bytes())
        require_known_format(provenance, folder)
    with plain_errors(folder / "study.yaml") as path:
        _, study = load_study(path)
    with plain_errors(folder / "history.json") as path:
        history = load_history(json.loads(path.read_bytes())["arms"])
    faces = _read(folder / "faces.csv", FACE_TEXTS, FACE_COLUMNS)
    trials = _read(folder / "trials.csv", FIT_TEXTS, ARM)
    optional = {
        name: _read(path, FIT_TEXTS, columns) if path.exists() else pd.DataFrame(columns=columns)
        for name, columns in OPTIONAL.items()
        for path in [folder / f"{name}.csv"]
    }
    with plain_errors(folder / "predictions.csv") as path:
        # A column that the user has added is left out, so that it can change no score.
        predictions = _read(path, FIT_TEXTS, PREDICTION_COLUMNS)[PREDICTION_COLUMNS]
        stored = Stored(folder, study, provenance, history, faces, predictions, trials, **optional)
        expected = len(stored.target_faces) * len(study.traits) * study.repeats
        counts = predictions.astype({"prediction": float}).groupby(ARM).prediction.count()
        if counts.empty or (counts != expected).any():
            raise ValueError(f"faces.csv calls for {expected:,} predictions from each arm")
        if predictions.note.iloc[-1] == "":
            raise ValueError("its last row is cut off")
    require_unchanged(folder)
    with plain_errors(folder / "provenance.json"):
        return migrated(stored)


def _read(path: Path, texts: str, columns: list[str]) -> pd.DataFrame:
    with plain_errors(path):
        table = read_csv(path, texts)
        if missing := [column for column in columns if column not in table]:
            raise ValueError(
                f"it has no column {missing[0]}, or commas do not separate its columns"
            )
    return table
