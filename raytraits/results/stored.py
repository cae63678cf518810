"""Reads what a study stored. All scores, figures and MLflow runs can be made again from this."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from raytraits.data.ratings.matching import COUNT, NOISE, VARIANCE
from raytraits.errors import RaytraitsError
from raytraits.results.checksums import require_unchanged
from raytraits.results.csv_files import read_csv
from raytraits.results.format import plain_errors, require_known_format
from raytraits.results.history import History, load_history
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
    raters: pd.DataFrame = field(default_factory=pd.DataFrame)
    rater_group_means: pd.DataFrame = field(default_factory=pd.DataFrame)
    learning_curve: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def target_faces(self) -> pd.DataFrame:
        """The target's photos that were kept, indexed by image."""
        return kept_faces(self.faces, self.study.target)

    @property
    def traits_of_unknown_raters(self) -> list[str]:
        """The traits whose ceiling is a lower bound, because the raters were not identified."""
        faces = self.target_faces
        return [
            trait
            for trait in self.study.traits
            if NOISE + trait not in faces
            and VARIANCE + trait in faces
            and faces[VARIANCE + trait].notna().any()
        ]

    def with_noise(self) -> pd.DataFrame:
        """Return the predictions with each mean rating's squared standard error, if known."""
        faces, noise = self.target_faces, pd.Series(float("nan"), self.predictions.index)
        for trait in self.study.traits:
            if NOISE + trait in faces:
                squared_error = faces[NOISE + trait]
            elif COUNT + trait in faces:
                count, variance = faces[COUNT + trait], faces[VARIANCE + trait]
                # A face with only one rating gets the mean variance of the other faces.
                squared_error = variance.fillna(variance.mean()) / count
            else:
                continue
            rows = self.predictions.trait == trait
            noise[rows] = self.predictions.image[rows].map(squared_error)
        return self.predictions.assign(noise=noise)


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
        name: _read(path, FIT_TEXTS, columns) if path.exists() else pd.DataFrame()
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
    return stored


def _read(path: Path, texts: str, columns: list[str]) -> pd.DataFrame:
    with plain_errors(path):
        table = read_csv(path, texts)
        if missing := [column for column in columns if column not in table]:
            raise ValueError(
                f"it has no column {missing[0]}, or commas do not separate its columns"
            )
    return table
