"""Trains the explained arm again on each masked version of the photos, in each fold."""

from collections.abc import Generator
from dataclasses import replace
from itertools import product

import numpy as np

from raytraits.data.faces.regions import Shown, measures_in
from raytraits.errors import RaytraitsError
from raytraits.explanation.plan import Plan
from raytraits.explanation.stages import Stages
from raytraits.models.base import Shape
from raytraits.models.fit import Fit, FoldResult, Model, Outcome
from raytraits.models.readings import Measures, Reading
from raytraits.runtime.compute import Compute
from raytraits.runtime.hardware import Placement
from raytraits.runtime.jobs import run_in_driver
from raytraits.search.queue import JobQueue
from raytraits.statistics.folds import Floats
from raytraits.store.arrays import InputArray, InputArrays, row_digest
from raytraits.store.fits import FitStore, Job, JobFactory


def refit_on_masks(
    plan: Plan, stages: Stages, store: FitStore, compute: Compute
) -> dict[Shown, Floats]:
    """Return each version's predictions as (repeats, faces, traits), with NaN if a fit diverged."""
    readings = dict.fromkeys(own.shape.reads for own in plan.refitted.values())
    arrays = {reading: _read(plan, reading) for reading in readings}
    digests = {reading: array.digests for reading, array in arrays.items()}
    factory = JobFactory(digests, compute.hardware.device, workers=1)
    last = {arm: own[-1] for arm, own in stages.items() if arm in plan.refitted}
    last = {arm: stage for arm, stage in last.items() if plan.refitted[arm].as_tuned}
    wanted, jobs = list(product(range(len(plan.versions)), plan.fits)), []
    for version, (arm, fold, fit) in wanted:
        first, parent = version * len(plan.photos), last[arm][0] if arm in last else None
        masked = replace(fit, training=replace(fit.training, rows=fit.training.rows + first))
        jobs.append(factory.job(masked, parent, keeps_model=False, predicts=fold.test + first))

    predictions = np.zeros((len(plan.versions), *plan.predictions.shape))
    outcomes = _run(jobs, arrays, dict(last.values()), store, compute)
    for (version, (arm, fold, _)), outcome in zip(wanted, outcomes, strict=True):
        if outcome.status == "failed":
            raise RaytraitsError(f"Refitting {arm} failed in {fold.id}: {outcome.reason}")
        own = np.nan if outcome.predictions is None else outcome.predictions
        predictions[version, fold.id.repeat, fold.test] += plan.shares[fold.id][arm] * own
    return dict(zip(plan.versions, predictions, strict=True))


def _read(plan: Plan, reading: Reading) -> InputArray:
    """Return all versions in one array, one after the other, so that workers start only once."""
    if not isinstance(reading, Measures):
        return plan.data.store.read(reading, plan.masked)
    whole = plan.data.store.read(reading, plan.photos).values
    values = np.concatenate([np.where(measures_in(shown), whole, 0) for shown in plan.versions])
    return InputArray(values, np.array([list(row_digest(row)) for row in values], np.uint8))


def _run(
    jobs: list[Job],
    arrays: InputArrays,
    parents: dict[str, Model],
    store: FitStore,
    compute: Compute,
) -> list[Outcome]:
    def only(job: Job) -> Generator[list[Job], list[Outcome], FoldResult]:
        (outcome,) = yield [job]
        return FoldResult([], None, outcome)

    results: dict[int, FoldResult] = {}
    with compute.progress.phase("Refitting", len(jobs), "fits") as phase:
        queue = JobQueue([only(job) for job in jobs], store, phase, results.__setitem__)
        run_in_driver(queue, arrays, parents, compute)
        if not queue.done:
            compute.start()
            from raytraits.runtime.tune import run_experiments

            fits = [job.fit for job in jobs]
            placements = {s: _placement(s, fits, arrays, compute) for s in queue.queued_shapes}
            run_experiments(queue, arrays, parents, placements, compute)
    return [results[number].refit for number in range(len(jobs))]


def _placement(shape: Shape, fits: list[Fit], arrays: InputArrays, compute: Compute) -> Placement:
    if not (shape.uses_gpu and compute.hardware.gpus):
        return Placement()
    faces = arrays[shape.reads].values
    batch = max(fit.loop_settings.batch_size for fit in fits if fit.shape == shape)
    needed = shape.gpu_bytes(faces, min(batch, len(faces)))
    return compute.hardware.shared(needed, compute.gpu_bytes)
