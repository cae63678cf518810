"""Rates photos with the fold models of one arm, preparing the photos as they were in training."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raytraits.data.faces.decoding import decode
from raytraits.data.faces.inspection import PREPARATION_VERSION, Inspection, inspect_photo
from raytraits.data.faces.landmark_model import VARIABLE, find_landmark_model
from raytraits.data.faces.views import view
from raytraits.data.photos import read_photo
from raytraits.data.units import Scales, Units
from raytraits.errors import RaytraitsError, nearest_hint
from raytraits.files import file_digest
from raytraits.inference.bundle import Entry, read_index, read_model
from raytraits.inference.looks import differ_as_a_whole, is_unlike, measure_looks
from raytraits.inference.training_set import TrainingSet
from raytraits.models.fit import Inputs
from raytraits.models.precision import cpu_precision
from raytraits.models.readings import Crops, Embedding, Reading
from raytraits.progress import Progress
from raytraits.statistics.folds import Floats
from raytraits.study.schema import SELECTED

RATED = ("ok", "cut_off")  # the statuses that come with numbers
PERCEIVED = "perceived_"
NO_INTERVALS_NOTE = "no intervals, because these photos as a whole look unlike the training photos"
NO_INTERVALS = (
    "No intervals are given, because these photos as a whole differ from the training photos in "
    "colour, contrast or sharpness. On such photos, the predicted ratings can all be too high or "
    "too low. To learn how far, have some of them rated and run raytraits evaluate."
)
PHOTOS_AT_ONCE, EMBEDDED_PER_CORE = 1000, 16
# Each process has to load the landmark model first. Threads share it, but take turns in dlib,
# and each may hold a gigabyte for a phone's largest photo.
FEWEST_FOR_PROCESSES, MOST_THREADS = 500, 2
Inspected = tuple[Inspection, dict[Reading, Inputs]]


class Predictor:
    def __init__(self, models: Path, arm: str | None = None, quiet: bool = True) -> None:
        self._about, entries = read_index(models)
        if self._about["preparation"] > PREPARATION_VERSION:
            raise RaytraitsError(f"{models} was made by a newer raytraits. Upgrade raytraits.")
        self.arm = _choose(entries, arm)
        self.entry, self._progress = entries[self.arm], Progress(quiet)
        self._models = [read_model(models, file) for file in self.entry.files]
        self._readings = list(dict.fromkeys(model.shape.reads for model in self._models))
        self._training_set = TrainingSet(models, self.entry.datasets, self._about["preparation"])
        self.traits, self.notice = self._models[0].outputs, str(self._about["notice"])
        self.note: str = self._about["note"]
        is_first_format = self._about["format_version"] == 1  # which put all ratings on 1-7
        self.scales = Scales(dict.fromkeys(self.traits, Units()))
        self.scales |= {} if is_first_format else Scales.load(self._about["scales"])
        if self.entry.task == "classification":
            self.note = f"probability of a rating above the training threshold; {self.note}"
        elif is_first_format:
            self.note += "; scale: 1 to 7, to which the raters' own scale was mapped"
        else:
            self.note += f"; scale: {self.scales}"
        if traits := ", ".join(self.entry.unlearnt):
            self.note += f"; no better than guessing for {traits}"
            self.notice += f" In its study, this model did no better than guessing for {traits}."

    @property
    def column_types(self) -> dict[str, str]:
        numbers = [PERCEIVED + t + end for t in self.traits for end in ("", "_low", "_high")]
        marks = dict.fromkeys(["in_training", "unlike_training"], "bool")
        return {"status": "str"} | dict.fromkeys(numbers, "float64") | marks | {"note": "str"}

    def rate(self, photos: Sequence[Path]) -> pd.DataFrame:
        """Return a row for each photo, with the columns of `column_types` and then its pose."""
        blocks = [self._block(found) for found in self._inspect(photos)]
        table = pd.concat([rows for rows, _ in blocks] or [pd.DataFrame()], ignore_index=True)
        measures = [looks for _, looks in blocks if looks is not None]
        if measures and any(margin is not None for margin in self.entry.margins.values()):
            if differ_as_a_whole(np.concatenate(measures), self._training_set.looks):
                table["note"] += f"; {NO_INTERVALS_NOTE}"
                self._progress.say(NO_INTERVALS)
            else:
                for trait in self.traits:
                    name = PERCEIVED + trait
                    table[f"{name}_low"], table[f"{name}_high"] = self.interval(trait, table[name])
        return table.reindex(columns=[*self.column_types, "pose"]).astype(self.column_types)

    def interval(self, trait: str, predictions: ArrayLike) -> tuple[Floats, Floats]:
        """Return the ends that hold for photos like the training photos, or NaN if none do."""
        values, margin = np.asarray(predictions, float), self.entry.margins[trait]
        margin = np.nan if margin is None else margin
        units = self.scales[trait]
        ends = (units.low, units.high) if units.bounded else (-np.inf, np.inf)
        return (values - margin).clip(*ends), (values + margin).clip(*ends)

    @cached_property
    def _landmark_model(self) -> Path:
        model = find_landmark_model(Progress().say)
        if file_digest(model) != self._about["landmark_model_sha256"]:
            raise RaytraitsError(
                f"{model} is not the landmark model that prepared the training photos, so it "
                f"would frame faces differently. Set {VARIABLE} to that one."
            )
        return model

    def _inspect(self, photos: Sequence[Path]) -> Iterator[list[Inspected]]:
        work = joblib.delayed(partial(_read, self._about, self._landmark_model, self._readings))
        many, cores = len(photos) >= FEWEST_FOR_PROCESSES, joblib.cpu_count()
        jobs, kind = (cores, "processes") if many else (min(cores, MOST_THREADS), "threads")
        with (
            warnings.catch_warnings(),  # threads that decode can leave each other's filters behind
            joblib.Parallel(jobs, prefer=kind, return_as="generator") as parallel,
            self._progress.phase("Rating", len(photos), "photos") as phase,
        ):
            for start in range(0, len(photos), PHOTOS_AT_ONCE):
                found = parallel(map(work, photos[start : start + PHOTOS_AT_ONCE]))
                part: list[Inspected] = []
                while some := list(islice(found, EMBEDDED_PER_CORE * cores)):
                    self._embed([views for _, views in some if views])
                    part += some
                    phase.did(len(some))
                yield part

    def _embed(self, photos: list[dict[Reading, Inputs]]) -> None:
        """Replace the crops that each encoder is shown by their embeddings."""
        from raytraits.models.training.embedding import embed

        for reading in self._readings:
            if isinstance(reading, Embedding) and photos:
                # A CPU that lacks the model's half precision is far faster in float32.
                native = reading.precision == cpu_precision()
                here = reading if native else replace(reading, precision="float32")
                crops, threads = [views[reading] for views in photos], joblib.cpu_count()
                for views, values in zip(photos, embed(here, crops, threads=threads), strict=True):
                    views[reading] = values

    def _block(self, part: list[Inspected]) -> tuple[pd.DataFrame, Floats | None]:
        """Return the photos' rows, and the measures of the looks of those that were rated."""
        # Imported late, since MLflow opens a model without PyTorch to learn its columns.
        from raytraits.models.training.batches import CPU

        found = [one for one, _ in part]
        statuses = ["ok" if one.finding == "one_face" else one.finding for one in found]
        table = pd.DataFrame({"status": statuses, "pose": [one.pose for one in found]})
        table = table.assign(in_training=False, unlike_training=False, note=self.note)
        if seen := [row for row, one in enumerate(found) if one.patches is not None]:
            patches = np.array([found[row].patches for row in seen])
            table.loc[seen, "in_training"] = self._training_set.holds(patches)
        if not (rated := [row for row, (_, read) in enumerate(part) if read]):
            return table, None
        looks = measure_looks(np.array([found[row].crop for row in rated]))
        table.loc[rated, "unlike_training"] = is_unlike(looks, self._training_set.looks)
        inputs = {key: np.array([part[row][1][key] for row in rated]) for key in self._readings}
        outputs = [
            one.shape.predict(one, inputs[one.shape.reads], np.arange(len(rated)), CPU)
            for one in self._models
        ]
        means = np.average(np.array(outputs, float), 0, list(self.entry.files.values()))
        if self.entry.task == "regression":
            means = np.array(
                [self.scales[t].own(own) for t, own in zip(self.traits, means.T, strict=True)]
            ).T
        return table.join(pd.DataFrame(means, rated, [PERCEIVED + t for t in self.traits])), looks


def _read(about: dict[str, Any], model: Path, readings: list[Reading], path: Path) -> Inspected:
    size, preparation = about["crop_size"], about["preparation"]
    photo = decode(read_photo(path), use_profile=preparation > 1)
    found = inspect_photo(photo, size, model, None, preparation)
    if found.finding not in ("one_face", "cut_off"):
        return found, {}
    assert found.frame is not None and found.crop is not None
    others = (reading for reading in readings if reading != Crops(size))
    views = {reading: view(reading, photo, found.frame, found.landmarks) for reading in others}
    return found, {Crops(size): found.crop, **views}


def _choose(entries: dict[str, Entry], arm: str | None) -> str:
    """Find an arm by its full name, model or regime. Regression and `selected` are preferred."""
    if arm in entries:
        return str(arm)
    names = {n: (None, e.model, e.regime, f"{e.model} {e.regime}") for n, e in entries.items()}
    fitting = {name: entry for name, entry in entries.items() if arm in names[name]}
    if not fitting:
        raise RaytraitsError(f"There is no model {arm!r}; {nearest_hint(arm, entries)}.")
    for field, preferred in (("task", "regression"), ("regime", SELECTED)):
        fitting = {n: e for n, e in fitting.items() if getattr(e, field) == preferred} or fitting
    if len(fitting) > 1:
        why = f"{arm} matches several arms" if arm else "The study chose no arm by validation"
        raise RaytraitsError(f"{why}, so name one with --arm: {', '.join(fitting)}.")
    return next(iter(fitting))
