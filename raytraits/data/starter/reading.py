"""Runs a proposed set of keys through the real reader, and says what it gives."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from raytraits.data.photos import fits
from raytraits.data.ratings.entries import KIND, LABEL, rating_entries
from raytraits.data.ratings.numbers import YES_OR_NO, Numbers
from raytraits.data.ratings.responses import shaped
from raytraits.data.ratings.table import FILE, Table
from raytraits.data.starter.draft import Keys
from raytraits.data.starter.stock import Stock
from raytraits.errors import RaytraitsError
from raytraits.study.dataset import Dataset
from raytraits.study.tables import TableOptions, listed

COLUMNS = ["question", "name", "photo", "rater", "row", "origin", "column", "text", "value"]
MOSTLY = 0.75  # of the ratings; a table of means may list some photos twice


@dataclass(frozen=True)
class Reading:
    ratings: pd.DataFrame  # the entries about a `photo` that hold a number or a word
    in_file: int = 0
    problem: str = ""
    has_nameless: bool = False  # whether any answer is in a row that names no photo

    def of(self, trait: str) -> "Reading":
        return Reading(self.ratings[self.ratings.question == LABEL + trait], 0, self.problem)

    @cached_property
    def are_norms(self) -> bool:
        """Tell whether most photos have several rows, which only repeat the photo's mean."""
        again = self.ratings.duplicated(["question", "photo"])
        same = self.ratings.duplicated(["question", "photo", "text"])
        return bool(2 * again.sum() >= len(again) and again.equals(same))

    @property
    def are_single(self) -> bool:
        several = self.ratings.duplicated(["question", "photo"], keep=False).mean() > MOSTLY
        return not self.are_norms and bool(several or self.ratings.rater.notna().any())

    @cached_property
    def agreement(self) -> float:
        """The reliability of the photos' means, taking each rating as another rater's."""
        photos = self.ratings.groupby(["question", "photo"]).value.agg(["mean", "var", "count"])
        spread = photos["mean"].groupby("question").var().mean()
        noise = (photos["var"] / photos["count"]).mean()
        return max(1 - noise / spread, 0) if self.are_single and spread > 0 else float("nan")

    def __str__(self) -> str:
        if self.problem:
            return f"cannot be read: {self.problem}"
        used = self.ratings.drop_duplicates(["question", "row", "column"])
        raters = self.ratings.rater
        parts = [f"{self.ratings.photo.nunique():,} photos"]
        parts += [f"{raters.nunique():,} raters"] if raters.notna().any() else []
        parts.append(f"{len(used):,}{f' of {self.in_file:,}' if self.in_file else ''} ratings")
        if used.value.notna().any():
            parts.append(f"{self.ratings.value.min():.4g} to {self.ratings.value.max():.4g}")
        if self.are_norms:
            parts.append("the same in all rows of a photo")
        elif pd.notna(self.agreement):
            parts.append(f"agreement {self.agreement:.2f}")
        return ", ".join(parts)


@dataclass(frozen=True)
class Reader:
    """Holds the open table. The scale is not known yet, so no number is refused."""

    table: Table
    stock: Stock
    _done: dict[str, Reading] = field(default_factory=dict)

    def shaped(self, keys: Keys) -> Table:
        dataset = _unchecked(keys | {"traits": {}, "rating_column": None})
        return shaped(self.table, dataset, self.stock.index_by(dataset.image_pattern).knows)

    def read(self, keys: Keys) -> Reading:
        if (key := repr(dataset := _unchecked(keys))) not in self._done:
            self._done[key] = self._read(dataset)
        return self._done[key]

    def _read(self, dataset: Dataset) -> Reading:
        index = self.stock.index_by(dataset.image_pattern)
        try:
            read = rating_entries(dataset, self._files, index.knows)
        except RaytraitsError as problem:
            return Reading(pd.DataFrame(columns=COLUMNS), problem=str(problem))
        cells = read.cells.dropna(subset="value")
        if not dataset.shown:
            cells = read.cells[Numbers.of(dataset, min(dataset.traits)).answered(read.cells.text)]
        nameless = bool((cells["name"] == "").any())
        photo = cells["name"].map(lambda name: min(index.candidates(name), default=None))
        photo = photo.astype(str) + cells[KIND].astype(str) if KIND in cells else photo
        cells = cells.assign(photo=photo).dropna(subset="photo")
        if dataset.reversed_where:
            turned = cells.value.min() + cells.value.max() - cells.value
            cells = cells.assign(value=cells.value.mask(cells.turned == "yes", turned))
        return Reading(cells, read.in_file, has_nameless=nameless)

    def _files(self, dataset: Dataset) -> Table:
        if not (dataset.sheet and self.table.has(FILE)):
            return self.table
        files = self.table.texts(FILE)
        return self.table.only(files.isin([f for f in files.unique() if fits(f, dataset.sheet)]))


def _unchecked(keys: Keys) -> Dataset:
    """Only the keys that say where the ratings are matter, and the rest may not be there yet."""
    options = TableOptions(**{key: keys[key] for key in TableOptions.model_fields if key in keys})
    own = {key: keys[key] for key in Dataset.model_fields if key in keys} | dict(options)
    own |= dict.fromkeys(["scale", "person_column"]) | {"answers": YES_OR_NO | options.answers}
    own |= {"norms": {}, "subgroups": (), "rater_groups": (), "reversed": ()}
    if rules := keys.get("reversed_where"):
        own["reversed_where"] = TableOptions(where=rules).where
    own |= {key: listed(keys[key]) for key in ("leave_out_responses",) if key in keys}
    return Dataset.model_construct(None, **own | {"single_ratings": "image_column" in keys})
