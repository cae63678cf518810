"""Prepares a finished study's faces again, and plans what an explanation reads and trains."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from raytraits.data.faces.framing import Frame
from raytraits.data.faces.regions import (
    ALONE,
    HIDDEN,
    VERSIONS,
    Face,
    Mask,
    Shown,
    can_be_masked,
    lay_out,
)
from raytraits.errors import RaytraitsError
from raytraits.explanation import origin
from raytraits.explanation.arms import Shares, shares_of
from raytraits.models.base import Kind, Shape
from raytraits.models.explaining import stand_in
from raytraits.models.fit import Fit, Rows
from raytraits.models.readings import Crops, Embedding, Measures
from raytraits.models.registry import load_shape
from raytraits.prepare.photo_store import Photo
from raytraits.prepare.study_data import Prepared, prepare
from raytraits.results.stored import Stored
from raytraits.runtime.compute import Compute
from raytraits.search.cells import plan_cell
from raytraits.statistics.folds import Floats, Fold, FoldId, Groups
from raytraits.store.cache import Cache
from raytraits.study.schema import FLOOR, Arm, Study

Photos = list[tuple[Path, Photo]]


@dataclass(frozen=True)
class Refitted:
    """How one trained arm is trained again on masked photos."""

    kind: Kind
    shape: Shape
    stands_in: bool

    @property
    def as_tuned(self) -> bool:
        """Whether it keeps its fold's winning settings, and starts from its pretrained weights.

        A network goes on learning from there, and so adapts to a mask. A closed-form stage cannot:
        what it says of a masked face is its surprise, which would be charged to the hidden region.
        """
        return not (self.stands_in or self.shape.closed_form)


@dataclass(frozen=True)
class Plan:
    stored: Stored
    arm: Arm
    shares: Shares
    refitted: dict[Arm, Refitted]
    lender: tuple[Arm, int, str] | None  # the arm that borrows from OMI, that stage, and OMI's name
    pretrained: Study  # the study with only those arms whose stages are needed
    shapes: dict[str, Shape]  # of its models
    data: Prepared

    @cached_property
    def rows(self) -> Rows:
        """The kept photos that a mask fits. All that follows is about these alone."""
        return np.flatnonzero(can_be_masked(self._all_faces))

    @cached_property
    def images(self) -> list[str]:
        return list(self.data.target.kept.image.iloc[self.rows])

    @cached_property
    def groups(self) -> Groups:
        return np.array([face.person for face in self.faces])

    @cached_property
    def folds(self) -> list[Fold]:
        """The folds of predictions.csv, since another release may cut others from the same seed."""
        folds, floor = [], self.stored.predictions[self.stored.predictions.regime == FLOOR]
        for fold in sorted({FoldId(*own) for own in floor[["repeat", "fold"]].to_numpy().tolist()}):
            own = floor.image[(floor["repeat"] == fold.repeat) & (floor.fold == fold.number)]
            tested = pd.Index(self.images).isin(own)
            folds.append(Fold(fold, np.flatnonzero(~tested), np.flatnonzero(tested), np.empty(0)))
        return folds

    @cached_property
    def ratings(self) -> Floats:
        faces = self.stored.target_faces.loc[self.images]
        return self.stored.scales.labels(faces[list(self.stored.study.traits)]).to_numpy(float)

    @cached_property
    def photos(self) -> Photos:
        photos = self.data.target.kept.photo.iloc[self.rows]
        return list(zip(map(self.data.target.path, self.images), photos, strict=True))

    @cached_property
    def faces(self) -> list[Face]:
        return [self._all_faces[row] for row in self.rows]

    @cached_property
    def _all_faces(self) -> list[Face]:
        kept, groups = self.data.target.kept, self.stored.predictions.groupby("image").group.first()
        return [
            Face(one.frame or Frame(), self.data.store.landmarks(one), person)
            for one, person in zip(kept.photo, groups[kept.image], strict=True)
        ]

    @property
    def masks(self) -> bool:
        """Whether any photo is masked. A model of the measures is only given fewer of them."""
        return not all(isinstance(own.shape.reads, Measures) for own in self.refitted.values())

    @property
    def versions(self) -> list[Shown]:
        unmeasured = () if self.masks else (ALONE["surroundings"], HIDDEN["surroundings"])
        return [shown for shown in VERSIONS if shown not in unmeasured]

    @cached_property
    def masked(self) -> Photos:
        """Every version of the photos. The one that hides nothing is framed as the others are."""
        layouts = lay_out(self.faces)
        return [
            (path, replace(photo, frame=frame, mask=Mask(reaches, shown)))
            for shown in self.versions
            for (path, photo), (frame, reaches) in zip(self.photos, layouts, strict=True)
        ]

    @cached_property
    def fits(self) -> list[tuple[Arm, Fold, Fit]]:
        """The fits that are made for each version. Even a classifier's learn the ratings."""
        study, fits = self.stored.study, []
        for fold in (fold for fold in self.folds if len(fold.test)):
            for arm in self.shares[fold.id]:
                own, regressor = self.refitted[arm], replace(arm, task="regression")
                cell = plan_cell(study, regressor, fold, self.groups, self.ratings, None)
                stated = own.kind.settings_type() if own.stands_in else study.settings(arm)
                fit = Fit(own.shape, "regression", study.traits, stated, cell.seed, cell.training)
                if own.as_tuned and (winner := self.stored.history[arm].results[fold.id].winner):
                    settings = replace(stated, **winner.settings)
                    fit = replace(fit, settings=settings, stop_after=winner.best_epoch)
                fits.append((arm, fold, fit))
        return fits

    @cached_property
    def predictions(self) -> Floats:
        """(repeats, faces, traits): what the explained arm predicted in the study."""
        table, arm = self.stored.scales.common(self.stored.predictions), self.arm
        own = (table.model == arm.model) & (table.task == arm.task) & (table.regime == arm.regime)
        images, traits = self.images, list(self.stored.study.traits)
        return np.array(
            [
                rows.set_index(["image", "trait"]).prediction.unstack().loc[images, traits]
                for _, rows in table[own].groupby("repeat")
            ]
        )


def plan_explanation(
    stored: Stored, study: Study, arm: Arm, cache: Cache, compute: Compute
) -> Plan:
    """`study` is the stored one, with its files where they are now."""
    shares, precision = shares_of(stored, arm), compute.hardware.precision
    origin.require_present(_only(study, []))
    refitted = {}
    for one in dict.fromkeys(one for own in shares.values() for one in own):
        cheaper = stand_in(study.kind(one.model), len(stored.target_faces))
        kind = cheaper or study.kind(one.model)
        shape = origin.shape_of(stored, one.model, kind, precision)
        refitted[one] = Refitted(kind, shape, cheaper is not None)
    originals = {
        model: load_shape({key: value for key, value in about.items() if key != "version"})
        for model, about in stored.provenance["models"].items()
    }
    lender = _lender(stored, originals, {one.model for one in refitted})
    needed = [one for one, own in refitted.items() if own.as_tuned and study.stages(one)]
    pretrained = _only(study, [*needed, lender[0]] if lender else needed)
    origin.require_present(pretrained)
    shapes = {m: origin.shape_of(stored, m, study.kind(m), precision) for m in pretrained.models}
    used = [*shapes.values(), *(own.shape for own in refitted.values())]
    if any(shape.uses_gpu or isinstance(shape.reads, Embedding) for shape in used):
        compute.check_gpus()
    # Photos are inspected at the study's own size of crop, under which the cache has them.
    crops = [shape.reads for shape in originals.values() if isinstance(shape.reads, Crops)]
    data = prepare(pretrained, [*crops], cache, compute)
    origin.require_same_files(stored, data)
    plan = Plan(stored, arm, shares, refitted, lender, pretrained, shapes, data)
    for fold, (at, trait) in product(plan.folds, enumerate(study.traits)):
        if len(set(plan.groups[fold.training][~np.isnan(plan.ratings[fold.training, at])])) < 2:
            raise RaytraitsError(
                f"An explanation needs landmarks, and a face was found for too few of the people "
                f"who were rated on {trait}."
            )
    return plan


def _lender(
    stored: Stored, shapes: dict[str, Shape], explained: set[str]
) -> tuple[Arm, int, str] | None:
    """An encoder predicts OMI's attributes best. After that, a model that is being explained."""
    study = stored.study
    found = [
        (arm, number, name)
        for arm in study.trained_arms
        if str(arm) not in stored.provenance["failed_arms"]
        for number, stage in enumerate(study.stages(arm))
        for name in stage.datasets
        if study.datasets[name].layout == "omi"
    ]

    def rank(one: tuple[Arm, int, str]) -> tuple[int, ...]:
        shape, stages = shapes[model := one[0].model], len(study.stages(one[0]))
        embeds = isinstance(shape.reads, Embedding)
        return not embeds, model not in explained, not shape.closed_form, one[1], stages

    return min(found, key=rank, default=None)


def _only(study: Study, arms: list[Arm]) -> Study:
    """Leave out all other arms, so that their data sets need not be at hand."""
    models = {
        model: study.models[model].model_copy(
            update={"regimes": tuple(arm.regime for arm in arms if arm.model == model)}
        )
        for model in dict.fromkeys(arm.model for arm in arms)
    }
    regimes = {arm.regime: study.regimes[arm.regime] for arm in arms}
    return study.model_copy(update={"models": models, "regimes": regimes, "ceiling_from": None})
