"""Prepares the faces of a study, and plans every stage and cell that it will train."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

from raytraits.errors import RaytraitsError
from raytraits.files import digest
from raytraits.models.base import Shape
from raytraits.models.encoder_files import pin_encoder
from raytraits.models.readings import Embedding, Reading
from raytraits.prepare.study_data import Prepared, prepare
from raytraits.progress import Progress
from raytraits.runtime.compute import Compute
from raytraits.runtime.hardware import Hardware, Placement
from raytraits.runtime.jobs import require_memory
from raytraits.search.cells import Cell, plan_cell, plan_folds
from raytraits.search.pretraining import Chains, PlannedStage, group_size, plan_stages
from raytraits.search.trials import first_trial
from raytraits.statistics.folds import Fold
from raytraits.store.arrays import InputArrays
from raytraits.store.cache import Cache
from raytraits.store.fits import Job, JobFactory
from raytraits.study.schema import Arm, Study
from raytraits.study.space import dump_space


def plan_study(
    name: str, study: Study, cache: Cache, compute: Compute, only_check: bool = False
) -> "Plan":
    """Prepare the photos and cut the folds. A study that cannot run is refused here."""
    compute.hardware.require("workers_per_fit", study.workers_per_fit)
    if study.chains:
        compute.hardware.require("pretraining.workers", study.pretraining.workers or 1)
    # An encoder that this machine lacks is downloaded, which is announced even in a quiet study.
    pin = lru_cache(partial(pin_encoder, say=Progress().say))
    trained = [model for model, entry in study.models.items() if entry.kind.is_trained]
    shapes = {model: study.kind(model).shape(pin, compute.hardware.precision) for model in trained}
    readings = list(dict.fromkeys(shape.reads for shape in shapes.values()))
    if any(s.uses_gpu or isinstance(s.reads, Embedding) for s in shapes.values()):
        compute.check_gpus()
    data = prepare(study, readings, cache, compute)
    folds = plan_folds(study, data.split_groups, data.ratings)
    for model in shapes:
        try:
            study.kind(model).check_faces(len(data.target.kept))
            require_memory(shapes[model], len(data.target.kept), compute)
        except ValueError as error:
            raise RaytraitsError(f"models.{model}: {error}") from None
    if only_check:  # the crops stand in for every reading, since embedding would take too long
        targets = dict.fromkeys(readings, data.target_array)
        sources = dict.fromkeys(readings, data.source_array)
        return Plan(study, data, shapes, folds, targets, sources, "cpu", 1)
    targets = {reading: data.read(reading, [study.target]) for reading in readings}
    sources = _source_arrays(study, shapes, data)
    device = compute.hardware.device if any(s.uses_gpu for s in shapes.values()) else "cpu"
    workers = group_size(name, study, compute.hardware, cache)
    return Plan(study, data, shapes, folds, targets, sources, device, workers)


def _source_arrays(study: Study, shapes: dict[str, Shape], data: Prepared) -> InputArrays:
    """Read only those data sets that some model with that reading is pretrained on."""
    used: dict[Reading, set[str]] = defaultdict(set)
    for arm in study.trained_arms:
        for stage in study.stages(arm):
            used[shapes[arm.model].reads].update(stage.datasets)
    return {reading: data.read(reading, names) for reading, names in used.items()}


@dataclass(frozen=True)
class Plan:
    study: Study
    data: Prepared
    shapes: dict[str, Shape]  # by model; an ensemble has none
    folds: list[Fold]
    targets: InputArrays
    sources: InputArrays
    device: str
    stage_workers: int

    @cached_property
    def stage_jobs(self) -> JobFactory:
        return self._factory(self.sources, self.stage_workers)

    @cached_property
    def fit_jobs(self) -> JobFactory:
        return self._factory(self.targets, self.study.workers_per_fit)

    def _factory(self, arrays: InputArrays, workers: int) -> JobFactory:
        digests = {reading: array.digests for reading, array in arrays.items()}
        return JobFactory(digests, self.device, workers)

    @cached_property
    def chains(self) -> Chains:
        return plan_stages(self.study, self.shapes, self.data, self.sources, self.stage_jobs)

    @property
    def stages(self) -> list[PlannedStage]:
        """The distinct stages, each after the one that it starts from."""
        return [*{stage.job.key: stage for own in self.chains.values() for stage in own}.values()]

    @cached_property
    def cells(self) -> list[Cell]:
        parents = {arm: own[-1].job.key if own else None for arm, own in self.chains.items()}
        groups, ratings = self.data.split_groups, self.data.ratings
        return [
            plan_cell(self.study, arm, fold, groups, ratings, parent)
            for fold in self.folds
            for arm, parent in parents.items()
        ]

    @property
    def trained_cells(self) -> list[Cell]:
        """The cells that train a model, which an ensemble's cells do not."""
        return [cell for cell in self.cells if cell.arm.model in self.shapes]

    def first_job(self, cell: Cell) -> Job:
        fit = first_trial(self.study, cell, self.shapes[cell.arm.model])
        return self.fit_jobs.job(fit, cell.parent, keeps_model=False)

    def placements(self, hardware: Hardware, gpu_bytes: int) -> dict[Shape, Placement]:
        """Return what a trial or refit of each shape reserves."""

        def placement(shape: Shape) -> Placement:
            if not shape.uses_gpu:
                return Placement()
            if self.study.workers_per_fit > 1 or not hardware.gpus:
                return hardware.placement(self.study.workers_per_fit)
            faces = self.targets[shape.reads].values
            needed = shape.gpu_bytes(faces, min(self._largest_batch(shape), len(faces)))
            return hardware.shared(needed, gpu_bytes)

        return {shape: placement(shape) for shape in dict.fromkeys(self.shapes.values())}

    def _largest_batch(self, shape: Shape) -> int:
        sizes: list[Any] = []
        for cell in self.trained_cells:
            if self.shapes[cell.arm.model] == shape:
                sizes.append(self.first_job(cell).fit.loop_settings.batch_size)
                span = self.study.searched(cell.arm).get("batch_size")
                if span and self.study.trials > 1:
                    sizes += span.choices or [span.high]
        return int(max(sizes))

    @cached_property
    def arm_keys(self) -> dict[Arm, str]:
        return {arm: self._arm_key(arm) for arm in self.study.arms}

    def _arm_key(self, arm: Arm) -> str:
        """Hash all that decides an arm's results, and nothing that concerns only other arms."""
        if members := self.study.members(arm):
            return digest(arm, [self._arm_key(member) for member in members])
        first_trials = [self.first_job(cell).key for cell in self.cells if cell.arm == arm]
        search = self.study.model_dump(mode="json", include={"trials", "pruning", "threshold"})
        space, groups = self.study.searched(arm), (self.data.target_groups, self.data.split_groups)
        return digest(arm, first_trials, search, dump_space(space), *groups)
